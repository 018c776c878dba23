module "api_load_balancer" {
  source = "./modules/api-load-balancer"
  count  = try(var.local_auth_endpoint.load_balancer, null) == null ? 0 : 1

  name                   = var.name
  vpc_id                 = var.vpc_id
  subnet_ids             = var.local_auth_endpoint.load_balancer.subnet_ids
  source_cidrs           = var.local_auth_endpoint.load_balancer.source_cidrs
  internal               = var.local_auth_endpoint.load_balancer.internal
  node_security_group_id = aws_security_group.nodes.id
  tags                   = var.tags
}

resource "aws_autoscaling_attachment" "api" {
  count = length(module.api_load_balancer)

  autoscaling_group_name = aws_autoscaling_group.nodes["server"].name
  lb_target_group_arn    = module.api_load_balancer[0].target_group_arn
}

locals {
  api_hosts = [for name in module.api_load_balancer[*].dns_name : coalesce(var.local_auth_endpoint.fqdn, name)]
  api_fqdn  = length(local.api_hosts) > 0 ? "${local.api_hosts[0]}:6443" : try(var.local_auth_endpoint.fqdn, null)

  api_settings = {
    for host in local.api_hosts : "tls-san" => concat(flatten([try(var.machine_global_config["tls-san"], [])]), [host])
  }
}
