resource "rke2_registration_token" "nodes" {
  cluster_id = "fleet-default/edge"
  ttl        = "17520h" # Two years.

  # Launch templates get the new token before the old one is revoked.
  lifecycle {
    create_before_destroy = true
  }
}

output "worker_user_data" {
  sensitive = true
  value     = provider::rke2::user_data(rke2_registration_token.nodes.node_command, { roles = ["worker"] })
}
