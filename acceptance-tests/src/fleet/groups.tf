variable "cluster" {}
variable "groups" {}

resource "rke2_node_group" "this" {
  for_each = var.groups

  cluster_id                 = "fleet-default/${try(each.value.cluster, var.cluster)}"
  autoscaling_group_name     = try(each.value.autoscaling_group_name, each.key)
  launch_template_version    = each.value.launch_template_version
  launch_template_hash       = try(each.value.launch_template_hash, null)
  region                     = try(each.value.region, null)
  account_id                 = try(each.value.account_id, null)
  paused                     = try(each.value.paused, null)
  deregistration_delay       = try(each.value.deregistration_delay, null)
  max_surge                  = try(each.value.max_surge, null)
  roll_servers               = try(each.value.roll_servers, null)
  join_timeout               = try(each.value.join_timeout, null)
  drain_timeout              = try(each.value.drain_timeout, null)
  dead_after                 = try(each.value.dead_after, null)
  deletion_protection        = try(each.value.deletion_protection, null)
  remove_on_destroy          = try(each.value.remove_on_destroy, null)
  allow_unsafe_changes       = try(each.value.allow_unsafe_changes, null)
  ignored_disruption_budgets = try(each.value.ignored_disruption_budgets, null)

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
    update = try(each.value.timeout, null)
    delete = try(each.value.timeout, null)
  }
}
