# terraform apply -invoke=action.rke2_rotate_certificates.servers
action "rke2_rotate_certificates" "servers" {
  config {
    cluster_id = "fleet-default/edge"
    services   = ["api-server", "etcd"]
  }
}
