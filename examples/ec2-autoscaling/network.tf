# Rules are separate resources because the cloud controller adds its own for the load balancer.
resource "aws_security_group" "nodes" {
  name_prefix = "${var.name}-nodes-"
  description = "Nodes of RKE2 cluster ${var.name}"
  vpc_id      = var.vpc_id
  tags        = local.cluster_tags
}

resource "aws_vpc_security_group_ingress_rule" "between_nodes" {
  for_each = {
    "Kubernetes API"  = { protocol = "tcp", from = 6443, to = 6443 }
    "RKE2 supervisor" = { protocol = "tcp", from = 9345, to = 9345 }
    "etcd"            = { protocol = "tcp", from = 2379, to = 2381 }
    "kubelet"         = { protocol = "tcp", from = 10250, to = 10250 }
    "Node ports"      = { protocol = "tcp", from = 30000, to = 32767 }
    "Canal VXLAN"     = { protocol = "udp", from = 8472, to = 8472 }
  }

  description                  = each.key
  security_group_id            = aws_security_group.nodes.id
  referenced_security_group_id = aws_security_group.nodes.id
  ip_protocol                  = each.value.protocol
  from_port                    = each.value.from
  to_port                      = each.value.to
  tags                         = var.tags
}

resource "aws_vpc_security_group_egress_rule" "anywhere" {
  description       = "Rancher, registries, AWS and whatever workloads call"
  security_group_id = aws_security_group.nodes.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "-1"
  tags              = var.tags
}
