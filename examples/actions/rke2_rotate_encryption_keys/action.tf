# terraform apply -invoke=action.rke2_rotate_encryption_keys.yearly
action "rke2_rotate_encryption_keys" "yearly" {
  config {
    cluster_id = "fleet-default/edge"
  }
}
