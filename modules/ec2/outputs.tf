output "cluster_id" {
  description = "The cluster's `namespace/name`. What uses it waits until the nodes are ready."
  value       = rke2_cluster_v2.this.id
  depends_on  = [rke2_cluster_sync.this]
}

output "cluster_v1_id" {
  description = "The `c-m-…` id by which the rest of Rancher knows the cluster. It waits likewise."
  value       = rke2_cluster_v2.this.cluster_v1_id
  depends_on  = [rke2_cluster_sync.this]
}

output "node_command_without_token" {
  description = "The command that joins a node, with `{token}` in the token's place, for `provider::rke2::user_data`."
  value       = rke2_registration_token.nodes.node_command_without_token
}

output "token_parameter_arn" {
  description = "The SSM parameter that holds the token."
  value       = aws_ssm_parameter.token.arn
}

output "token_name" {
  description = "The token's name in Rancher, by which the ephemeral `rke2_registration_token` reads the whole command."
  value       = rke2_registration_token.nodes.name
}

output "autoscaling_group_names" {
  description = "The autoscaling groups, under `server` and each worker group's name, for scaling policies."
  value       = { for name, group in aws_autoscaling_group.nodes : name => group.name }
}

output "role_names" {
  description = "The IAM roles, under the same names, for further policies."
  value       = { for name, role in aws_iam_role.nodes : name => role.name }
}

output "security_group_id" {
  description = "The nodes' security group, for further rules."
  value       = aws_security_group.nodes.id
}

output "snapshot_bucket" {
  description = "The bucket that holds the etcd snapshots."
  value       = aws_s3_bucket.snapshots.bucket
}

output "server_policy" {
  description = "The servers' IAM policy, for the old role of servers that were moved into the module."
  value       = local.policies.server
}

output "oidc_issuer" {
  description = "The cluster's issuer, its provider in IAM and its bucket. Null without `service_accounts`."
  value       = one([for it in module.service_accounts : { url = it.issuer_url, provider_arn = it.provider_arn, bucket = it.bucket }])
}

output "service_account_roles" {
  description = "Each role's ARN, and the `env`, `volumeMounts` and `volumes` with which a pod assumes it."
  value       = { for name, settings in local.pod_settings : name => merge(settings, { arn = module.service_accounts[0].role_arns[name] }) }
}

output "ingress_load_balancer" {
  description = "Its name and hosted zone, for DNS records of your own. Null without `ingress`."
  value       = one([for it in data.aws_lb.ingress : { dns_name = it.dns_name, zone_id = it.zone_id, arn = it.arn }])
}

output "api_load_balancer" {
  description = "Likewise for the API's. Null without `local_auth_endpoint.load_balancer`."
  value       = one([for it in module.api_load_balancer : { dns_name = it.dns_name, zone_id = it.zone_id }])
}
