# What a module with blank defaults passes on.
resource "rancher2_cluster_v2" "this" {
  name                                                       = "blanks"
  kubernetes_version                                         = "v1.32.5+rke2r1"
  cloud_credential_secret_name                               = ""
  default_cluster_role_for_project_members                   = ""
  default_pod_security_admission_configuration_template_name = ""
  enable_network_policy                                      = false
  labels                                                     = {}
  annotations                                                = { "example.com/ticket" = "" }

  agent_env_vars {
    name  = "NO_PROXY"
    value = ""
  }

  rke_config {
    additional_manifest   = ""
    chart_values          = ""
    machine_global_config = ""

    machine_selector_config {}

    etcd {
      disable_snapshots      = false
      snapshot_schedule_cron = ""
      snapshot_retention     = 5
    }

    upgrade_strategy {
      control_plane_concurrency = ""

      control_plane_drain_options {
        enabled            = false
        ignore_daemon_sets = false
      }

      worker_drain_options {
        enabled = false
      }
    }
  }
}
