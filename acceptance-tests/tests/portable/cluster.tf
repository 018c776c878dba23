variable "name" {}
variable "release" {}
variable "settings" { default = null }
variable "charts" { default = null }
variable "concurrency" { default = null }
variable "drain" { default = false }
variable "drain_workers" { default = false }
variable "file_secret" { default = null }
variable "snapshot" { default = null }
variable "restore" { default = null }
variable "certificates" { default = null }
variable "keys" { default = null }
variable "allow" { default = null }
variable "snapshot_before_upgrade" { default = null }
variable "manifest" { default = null }
variable "health_timeout" { default = null }
variable "wait" { default = null }
variable "timeout" { default = "10m" }

resource "rke2_cluster_v2" "this" {
  name                    = var.name
  kubernetes_version      = var.release
  allow_unsafe_changes    = var.allow
  snapshot_before_upgrade = var.snapshot_before_upgrade
  generate_kube_config    = false
  wait_for_rollout        = var.wait

  rke_config {
    machine_global_config = var.settings
    chart_values          = var.charts
    additional_manifest   = var.manifest

    upgrade_strategy {
      worker_concurrency = var.concurrency

      control_plane_drain_options {
        enabled = var.drain
        timeout = 5
      }

      dynamic "worker_drain_options" {
        for_each = var.drain_workers ? [1] : []
        content {
          force        = true
          grace_period = 1
          timeout      = 5
        }
      }
    }

    dynamic "machine_selector_files" {
      for_each = var.file_secret[*]
      content {
        file_sources {
          secret {
            name = var.file_secret
            items {
              key  = "policy"
              path = "/etc/policy"
            }
          }
        }
      }
    }

    dynamic "etcd_snapshot_create" {
      for_each = var.snapshot[*]
      content { generation = var.snapshot }
    }

    dynamic "etcd_snapshot_restore" {
      for_each = var.restore[*]
      content {
        name               = var.restore.name
        generation         = var.restore.generation
        restore_rke_config = var.restore.mode
      }
    }

    dynamic "rotate_certificates" {
      for_each = var.certificates[*]
      content { generation = var.certificates }
    }

    dynamic "rotate_encryption_keys" {
      for_each = var.keys[*]
      content { generation = var.keys }
    }
  }

  health_check { timeout = var.health_timeout }

  timeouts { update = var.timeout }
}
