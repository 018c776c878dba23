variable "cluster" {}
variable "release" {}
variable "hosts" {}
variable "is_meant_to_go" { default = false }

resource "rke2_cluster_v2" "this" {
  name                 = var.cluster
  kubernetes_version   = var.release
  deletion_protection  = !var.is_meant_to_go
  generate_kube_config = false
}

# Stands for a virtual machine: the rig runs a host for as long as its Secret exists.
resource "rke2_secret_v2" "host" {
  for_each = var.hosts

  cluster_id = "local"
  namespace  = "fleet-default"
  name       = "${each.value.name}.host.${rke2_cluster_v2.this.name}"
  data       = { cluster = rke2_cluster_v2.this.id }
}

resource "rke2_node" "this" {
  for_each = var.hosts

  cluster_id = rke2_cluster_v2.this.id
  # Like an instance's id, it is unknown until the host exists.
  node_name = split(".", basename(rke2_secret_v2.host[each.key].id))[0]

  labels                     = try(each.value.labels, null)
  taints                     = try(each.value.taints, null)
  min_etcd_nodes             = try(each.value.min_etcd_nodes, null)
  allow_unsafe_changes       = try(each.value.allow_unsafe_changes, null)
  ignored_disruption_budgets = try(each.value.ignored_disruption_budgets, null)
  remove_on_destroy          = var.is_meant_to_go ? false : null

  dynamic "health_check" {
    for_each = try([each.value.health_check], [])
    content {
      soak       = health_check.value.soak
      timeout    = health_check.value.timeout
      on_failure = try(health_check.value.on_failure, null)
    }
  }

  timeouts {
    create = try(each.value.timeout, null)
    delete = try(each.value.timeout, null)
  }

  lifecycle {
    create_before_destroy = false
  }
}
