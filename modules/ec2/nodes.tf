locals {
  lifecycle_hook = "drain"

  # An autoscaling group takes spot capacity, or several types, only through a mixed policy.
  is_mixed = { for name, group in local.groups : name => group.spot || length(group.instance_types) > 1 }
}

data "aws_ami" "nodes" {
  for_each = local.groups

  include_deprecated = true

  filter {
    name   = "image-id"
    values = [coalesce(each.value.ami_id, var.ami_id)]
  }
}

resource "aws_launch_template" "nodes" {
  for_each = local.groups

  name_prefix            = "${var.name}-${each.key}-"
  image_id               = data.aws_ami.nodes[each.key].id
  instance_type          = each.value.instance_types[0]
  vpc_security_group_ids = concat([aws_security_group.nodes.id], each.value.security_group_ids)
  tags                   = var.tags

  user_data = base64encode(provider::rke2::user_data(rke2_registration_token.nodes.node_command_without_token, {
    edition         = 2
    token_parameter = aws_ssm_parameter.token.arn
    lifecycle_hook  = each.key == "server" ? null : local.lifecycle_hook
    provider_id     = true
    roles           = each.value.roles
    labels          = each.value.labels
    taints          = each.value.taints
    before          = each.key == "server" ? local.before_servers : each.value.before
    after           = each.value.after
  }))

  iam_instance_profile {
    arn = aws_iam_instance_profile.nodes[each.key].arn
  }

  # One hop keeps pods off the host network away from the role, which can read the token.
  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  block_device_mappings {
    device_name = data.aws_ami.nodes[each.key].root_device_name

    ebs {
      volume_type           = "gp3"
      volume_size           = each.value.volume_size
      encrypted             = true
      delete_on_termination = true
    }
  }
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
    for_each = merge({ Name = "${var.name}-${each.key}" }, local.cluster_tags, each.value.tags)

    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }

  # Nodes need these from their first boot to their last.
  depends_on = [
    aws_iam_role_policy.nodes,
    aws_vpc_security_group_egress_rule.anywhere,
    aws_vpc_security_group_ingress_rule.between_nodes,
  ]
}

# Holds a worker that is being terminated, while its user data drains it.
resource "aws_autoscaling_lifecycle_hook" "drain" {
  for_each = var.worker_groups

  name                   = local.lifecycle_hook
  autoscaling_group_name = aws_autoscaling_group.nodes[each.key].name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_TERMINATING"
  heartbeat_timeout      = each.value.termination_seconds
  default_result         = "CONTINUE"
}

# These must not depend on each other. A dead worker can hold up a server's removal, and a dead
# server a worker's, so each group has to be at work while the other waits.
resource "rke2_node_group" "this" {
  for_each = local.groups

  cluster_id              = rke2_cluster_v2.this.cluster_v1_id
  region                  = aws_autoscaling_group.nodes[each.key].region
  autoscaling_group_name  = aws_autoscaling_group.nodes[each.key].name
  launch_template_version = aws_launch_template.nodes[each.key].latest_version

  deletion_protection        = each.key == "server" ? var.deletion_protection : null
  remove_on_destroy          = var.node_replacement.remove_on_destroy
  roll_servers               = each.key == "server" ? var.roll_servers : null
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
  depends_on = [aws_autoscaling_lifecycle_hook.drain]
}
