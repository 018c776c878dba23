# terraform query -generate-config-out=clusters.tf
list "rke2_cluster_v2" "fleet" {
  provider = rke2

  config {
    fleet_namespace = "fleet-default"
  }
}
