resource "rke2_registration_token" "nodes" {
  cluster_id   = "fleet-default/edge"
  ttl          = "17520h" # Two years.
  renew_before = "2160h"  # An apply in its last 90 days renews it.

  # For a new ttl or -replace: launch templates get the new token before the old one is revoked.
  lifecycle {
    create_before_destroy = true
  }
}

output "worker_user_data" {
  sensitive = true
  value     = provider::rke2::user_data(rke2_registration_token.nodes.node_command, { edition = 2, roles = ["worker"] })
}
