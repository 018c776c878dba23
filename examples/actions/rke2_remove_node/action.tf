# terraform apply -invoke=action.rke2_remove_node.stale
action "rke2_remove_node" "stale" {
  config {
    cluster_id = "fleet-default/edge"
    machine    = "custom-0a1b2c3d4e5f"
    timeout    = "20m"
  }
}
