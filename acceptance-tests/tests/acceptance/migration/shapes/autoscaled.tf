resource "rancher2_cluster_v2" "this" {
  name                         = "autoscaled"
  kubernetes_version           = "v1.32.5+rke2r1"
  cloud_credential_secret_name = "cattle-global-data:cc-shared"

  rke_config {
    machine_pools {
      name               = "servers"
      etcd_role          = true
      control_plane_role = true

      machine_config {
        kind = "Amazonec2Config"
        name = "nc-servers"
      }
    }

    machine_pools {
      name        = "web"
      worker_role = true
      quantity    = 1

      annotations = {
        "cluster.provisioning.cattle.io/autoscaler-min-size" = 1
        "cluster.provisioning.cattle.io/autoscaler-max-size" = 5
      }

      machine_config {
        kind = "Amazonec2Config"
        name = "nc-web"
      }
    }
  }
}
