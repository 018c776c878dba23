variable "name" { default = "demo" }
variable "kubernetes_version" { default = "v1.30.5+rke2r1" }
variable "labels" { default = null }
variable "settings" { default = null }
variable "manifest" { default = null }
variable "sensitive_manifest" { default = null }
variable "pod_security" { default = null }
variable "concurrency" { default = null }
variable "data_directory" { default = null }
variable "snapshot" { default = null }
variable "snapshot_first" { default = null }
variable "protection" { default = null }
variable "allow" { default = null }
variable "wait" { default = null }
variable "timeout" { default = null }

variable "pools" {
  default = {}
  type = map(object({
    quantity      = number
    etcd          = optional(bool)
    control_plane = optional(bool)
    worker        = optional(bool)
    paused        = optional(bool)
    drain         = optional(bool)
    labels        = optional(map(string))
  }))
}

resource "rke2_cluster_v2" "this" {
  name                 = var.name
  kubernetes_version   = var.kubernetes_version
  labels               = var.labels
  deletion_protection  = var.protection
  allow_unsafe_changes = var.allow
  wait_for_rollout     = var.wait
  sensitive_manifest   = var.sensitive_manifest

  snapshot_before_upgrade = var.snapshot_first

  default_pod_security_admission_configuration_template_name = var.pod_security

  rke_config {
    machine_global_config = var.settings
    additional_manifest   = var.manifest

    dynamic "upgrade_strategy" {
      for_each = var.concurrency[*]
      content {
        worker_concurrency = var.concurrency
      }
    }

    dynamic "data_directories" {
      for_each = var.data_directory[*]
      content {
        k8s_distro = var.data_directory
      }
    }

    dynamic "etcd_snapshot_create" {
      for_each = var.snapshot[*]
      content {
        generation = var.snapshot
      }
    }

    dynamic "machine_pools" {
      for_each = var.pools
      iterator = pool
      content {
        name                = pool.key
        quantity            = pool.value.quantity
        etcd_role           = pool.value.etcd
        control_plane_role  = pool.value.control_plane
        worker_role         = pool.value.worker
        paused              = pool.value.paused
        drain_before_delete = pool.value.drain
        machine_labels      = pool.value.labels

        machine_config {
          kind = "Amazonec2Config"
          name = "nc-demo"
        }
      }
    }
  }

  timeouts {
    create = var.timeout
    update = var.timeout
    delete = var.timeout
  }
}

# Stands for whatever Terraform destroys before the cluster, such as its nodes' autoscaling group.
resource "terraform_data" "dependent" {
  input = rke2_cluster_v2.this.id
}
