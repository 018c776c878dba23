terraform {
  required_providers {
    rke2 = { source = "terraform.local/local/rke2" }
  }
}

resource "rke2_cluster_v2" "this" {
  name               = "edge"
  kubernetes_version = "v1.32.5+rke2r1"
}

# The cluster's own token can rotate every 30 days, which would strand a launch template.
resource "rke2_registration_token" "nodes" {
  cluster_id = rke2_cluster_v2.this.cluster_v1_id
  ttl        = "8760h"
}

# For a launch template, wrap this in base64encode().
output "worker_user_data" {
  sensitive = true
  value = provider::rke2::user_data(rke2_registration_token.nodes.node_command, {
    edition     = 2
    roles       = ["worker"]
    labels      = { "example.com/tier" = "edge" }
    taints      = ["dedicated=edge:NoSchedule"]
    provider_id = true
    before      = "sysctl -w vm.max_map_count=262144"
  })
}
