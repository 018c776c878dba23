# terraform apply -invoke=action.rke2_etcd_snapshot.now
action "rke2_etcd_snapshot" "now" {
  config {
    cluster_id = "fleet-default/edge"
  }
}
