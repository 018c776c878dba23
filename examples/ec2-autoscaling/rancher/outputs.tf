output "user_data" {
  description = "The boot scripts, under `server` and `worker`. They hold the registration token."
  value       = local.user_data
  sensitive   = true
}

output "cluster_id" {
  description = "The cluster's `namespace/name`. What uses it waits until the nodes are ready."
  value       = rke2_cluster_v2.this.id
  depends_on  = [rke2_cluster_sync.this]
}
