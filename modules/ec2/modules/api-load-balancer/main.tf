# A network load balancer that passes TLS through to the API servers. The caller attaches the
# servers' autoscaling group to its target group.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

locals {
  port = 6443
}

resource "aws_lb" "this" {
  name_prefix                      = "api-"
  load_balancer_type               = "network"
  internal                         = var.internal
  subnets                          = var.subnet_ids
  security_groups                  = [aws_security_group.this.id]
  enable_cross_zone_load_balancing = true
  tags                             = var.tags
}

resource "aws_lb_target_group" "this" {
  name_prefix = "api-"
  vpc_id      = var.vpc_id
  port        = local.port
  protocol    = "TCP"
  tags        = var.tags

  # Otherwise a server could not reach itself through the balancer.
  preserve_client_ip = false

  # Watches never end by themselves, and their clients connect again.
  deregistration_delay   = 30
  connection_termination = true

  # RKE2 refuses anonymous requests, /readyz included.
  health_check {
    protocol = "TCP"
    interval = 10
  }
}

resource "aws_lb_listener" "this" {
  load_balancer_arn = aws_lb.this.arn
  port              = local.port
  protocol          = "TCP"
  tags              = var.tags

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.this.arn
  }
}

resource "aws_security_group" "this" {
  name_prefix = "${var.name}-api-"
  description = "API of RKE2 cluster ${var.name}"
  vpc_id      = var.vpc_id
  tags        = var.tags
}

resource "aws_vpc_security_group_ingress_rule" "clients" {
  count = length(var.source_cidrs)

  security_group_id = aws_security_group.this.id
  cidr_ipv4         = var.source_cidrs[count.index]
  ip_protocol       = "tcp"
  from_port         = local.port
  to_port           = local.port
  tags              = var.tags
}

resource "aws_vpc_security_group_egress_rule" "servers" {
  security_group_id            = aws_security_group.this.id
  referenced_security_group_id = var.node_security_group_id
  ip_protocol                  = "tcp"
  from_port                    = local.port
  to_port                      = local.port
  tags                         = var.tags
}

resource "aws_vpc_security_group_ingress_rule" "servers" {
  security_group_id            = var.node_security_group_id
  referenced_security_group_id = aws_security_group.this.id
  ip_protocol                  = "tcp"
  from_port                    = local.port
  to_port                      = local.port
  tags                         = var.tags
}
