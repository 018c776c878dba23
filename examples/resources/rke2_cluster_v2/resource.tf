# A custom cluster: its nodes join by running the node command.
resource "rke2_cluster_v2" "edge" {
  name                    = "edge"
  kubernetes_version      = "v1.32.5+rke2r1"
  labels                  = { environment = "production" }
  snapshot_before_upgrade = true

  rke_config {
    machine_global_config = yamlencode({
      cni     = "cilium"
      tls-san = ["api.edge.example.com"]
    })

    etcd {
      snapshot_schedule_cron = "0 */6 * * *"
      snapshot_retention     = 12

      s3_config {
        bucket   = "cluster-snapshots"
        endpoint = "s3.eu-west-1.amazonaws.com"
        region   = "eu-west-1"
        folder   = "edge"
      }
    }

    upgrade_strategy {
      worker_concurrency = "10%"

      worker_drain_options {
        delete_empty_dir_data = true
        grace_period          = -1
      }
    }
  }
}

output "worker_command" {
  value     = "${rke2_cluster_v2.edge.cluster_registration_token[0].node_command} --worker"
  sensitive = true
}
