variable "snapshot" {
  description = "A name from the data source rke2_etcd_snapshots."
  type        = string
}

# terraform apply -invoke=action.rke2_etcd_restore.recover -var snapshot=NAME
action "rke2_etcd_restore" "recover" {
  config {
    cluster_id = "fleet-default/edge"
    name       = var.snapshot
    timeout    = "2h"
  }
}
