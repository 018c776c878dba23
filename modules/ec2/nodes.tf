locals {
  launch_hook          = "ready"
  termination_hook     = "drain"
  deregistration_delay = "${var.node_replacement.deregistration_seconds}s"

  # An autoscaling group takes spot capacity, or several types, only through a mixed policy.
  is_mixed = { for name, group in local.groups : name => group.spot || length(group.instance_types) > 1 }
}

# There is no instance_refresh, which knows nothing of etcd: rke2_node_group replaces instances.
# Nor is there a desired_capacity, which is left to whatever scales the group.
resource "aws_autoscaling_group" "nodes" {
  for_each = local.groups

  name_prefix         = "${var.name}-${each.key}-"
  vpc_zone_identifier = coalesce(each.value.subnet_ids, var.subnet_ids)
  min_size            = each.value.min_size
  max_size            = each.value.max_size
  target_group_arns   = each.value.target_group_arns
  capacity_rebalance  = each.value.spot

  # A destroy would otherwise wait in vain for an instance that a stopped roll left on Standby.
  force_delete = true

  # rke2_node_group waits instead. The AWS provider's wait taints the group at one failed launch,
  # and after a change of the limits it waits for the size that the group had before.
  wait_for_capacity_timeout = "0"

  # AWS knows nothing of quorum, and etcd is on the root volume. So it may end no server: not for
  # balance, for a lower count, or because the instance is stopped or impaired.
  suspended_processes   = each.key == "server" ? ["AZRebalance", "InstanceRefresh", "ReplaceUnhealthy"] : []
  protect_from_scale_in = each.key == "server"

  dynamic "launch_template" {
    for_each = local.is_mixed[each.key] ? [] : [aws_launch_template.nodes[each.key]]

    content {
      id      = launch_template.value.id
      version = launch_template.value.latest_version
    }
  }

  dynamic "mixed_instances_policy" {
    for_each = local.is_mixed[each.key] ? [aws_launch_template.nodes[each.key]] : []
    iterator = template

    content {
      instances_distribution {
        on_demand_percentage_above_base_capacity = each.value.spot ? 0 : 100
        spot_allocation_strategy                 = "price-capacity-optimized"
      }

      launch_template {
        launch_template_specification {
          launch_template_id = template.value.id
          version            = template.value.latest_version
        }

        dynamic "override" {
          for_each = each.value.instance_types

          content {
            instance_type = override.value
          }
        }
      }
    }
  }

  dynamic "tag" {
    for_each = merge({ Name = "${var.name}-${each.key}" }, local.all_tags, local.cluster_tags, each.value.tags)

    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }

  dynamic "tag" {
    for_each = lookup(local.cluster_autoscaler_group_tags, each.key, {})

    content {
      key                 = "k8s.io/cluster-autoscaler/${tag.key}"
      value               = tag.value
      propagate_at_launch = false
    }
  }

  # A group that was moved here keeps its name, since another would replace it with all its nodes.
  lifecycle {
    ignore_changes       = [name_prefix, initial_lifecycle_hook]
    replace_triggered_by = [rke2_cluster_v2.this.name]
  }

  # Nodes need these from their first boot to their last.
  depends_on = [
    aws_iam_role_policy.nodes,
    aws_vpc_security_group_egress_rule.anywhere,
    aws_vpc_security_group_ingress_rule.between_nodes,
  ]
}

# Holds a new worker until its node is ready, so that a rebalance ends no old one before that.
# Abandoning it would have AWS launch a bad image again and again.
resource "aws_autoscaling_lifecycle_hook" "ready" {
  for_each = var.worker_groups

  name                   = local.launch_hook
  autoscaling_group_name = aws_autoscaling_group.nodes[each.key].name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_LAUNCHING"
  heartbeat_timeout      = 900
  default_result         = "CONTINUE"
}

# Holds a worker that is being terminated, while it leaves the load balancers and drains itself.
resource "aws_autoscaling_lifecycle_hook" "drain" {
  for_each = var.worker_groups

  name                   = local.termination_hook
  autoscaling_group_name = aws_autoscaling_group.nodes[each.key].name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_TERMINATING"
  heartbeat_timeout      = min(7200, var.node_replacement.deregistration_seconds + each.value.termination_seconds)
  default_result         = "CONTINUE"
}

# These must not depend on each other. A dead worker can hold up a server's removal, and a dead
# server a worker's, so each group has to be at work while the other waits.
resource "rke2_node_group" "this" {
  for_each = local.groups

  cluster_id              = rke2_cluster_v2.this.cluster_v1_id
  account_id              = local.account_id
  region                  = local.region
  autoscaling_group_name  = aws_autoscaling_group.nodes[each.key].name
  launch_template_version = aws_launch_template.nodes[each.key].latest_version
  launch_template_hash    = sha256(jsonencode(local.templates[each.key]))

  deletion_protection        = each.key == "server" ? var.deletion_protection : null
  remove_on_destroy          = var.node_replacement.remove_on_destroy
  roll_servers               = each.key == "server" ? var.roll_servers : null
  paused                     = each.value.paused || var.node_replacement.paused ? true : null
  deregistration_delay       = local.deregistration_delay
  max_surge                  = each.value.max_surge
  join_timeout               = var.node_replacement.join_timeout
  drain_timeout              = var.node_replacement.drain_timeout
  dead_after                 = var.node_replacement.dead_after
  allow_unsafe_changes       = var.node_replacement.allow_unsafe_changes
  ignored_disruption_budgets = var.ignored_disruption_budgets

  dynamic "health_check" {
    for_each = var.health_check[*]
    content {
      namespaces = health_check.value.namespaces
      soak       = health_check.value.soak
      timeout    = health_check.value.timeout
      on_failure = health_check.value.on_failure
    }
  }

  timeouts {
    create = var.timeouts.create
    update = var.node_replacement.timeout
    delete = var.node_replacement.timeout
  }

  # A destroy drains the nodes first. If that fails, the group must still have its hook.
  depends_on = [aws_autoscaling_lifecycle_hook.drain, aws_autoscaling_lifecycle_hook.ready]
}
