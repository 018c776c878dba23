variable "kubernetes" { default = "v1.32.5+rke2r1" }
variable "labels" { default = null }
variable "settings" { default = {} }
variable "for_workers" { default = null }
variable "manifest" { default = null }
variable "schedule" { default = null }
variable "allow" { default = null }
variable "restore" { default = null }
variable "is_late" { default = false }

# Unknown in any plan that changes the settings.
resource "terraform_data" "late" {
  input = yamlencode(var.settings)
}

resource "rke2_cluster_v2" "this" {
  name                 = "demo"
  kubernetes_version   = var.kubernetes
  labels               = var.labels
  allow_unsafe_changes = var.allow
  generate_kube_config = false
  wait_for_addons      = false

  rke_config {
    machine_global_config = var.is_late ? terraform_data.late.output : yamlencode(var.settings)
    additional_manifest   = var.manifest

    etcd { snapshot_schedule_cron = var.schedule }

    dynamic "machine_selector_config" {
      for_each = var.for_workers[*]
      content {
        config = yamlencode(var.for_workers)
        machine_label_selector {
          match_labels = { "rke.cattle.io/worker-role" = "true" }
        }
      }
    }

    dynamic "etcd_snapshot_restore" {
      for_each = var.restore[*]
      content {
        name               = var.restore
        generation         = 1
        restore_rke_config = "kubernetesVersion"
      }
    }
  }
}
