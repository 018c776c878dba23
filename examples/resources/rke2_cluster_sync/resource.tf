resource "rke2_cluster_sync" "edge" {
  cluster_id              = "fleet-default/edge"
  min_etcd_nodes          = 3
  min_control_plane_nodes = 3
  min_worker_nodes        = 2
  state_confirm           = 7 # Ready for 30 seconds without a break.

  timeouts {
    create = "45m"
  }
}

output "default_project_id" {
  value = rke2_cluster_sync.edge.default_project_id
}
