# Blocks that hold nothing, so that upstream's state cannot tell whether they were written.
resource "rancher2_cluster_v2" "this" {
  name               = "empty-blocks"
  kubernetes_version = "v1.32.5+rke2r1"

  local_auth_endpoint {
    enabled = false
  }

  rke_config {
    etcd {
      disable_snapshots = false
    }

    upgrade_strategy {
      worker_concurrency = ""
    }

    etcd_snapshot_create {
      generation = 0
    }
  }
}
