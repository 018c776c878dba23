data "aws_ami" "nodes" {
  include_deprecated = true

  filter {
    name   = "image-id"
    values = [var.ami_id]
  }
}

resource "aws_launch_template" "nodes" {
  for_each = local.groups

  name_prefix            = "${var.name}-${each.key}-"
  image_id               = data.aws_ami.nodes.id
  instance_type          = each.value.instance_type
  vpc_security_group_ids = [aws_security_group.nodes.id]
  user_data              = base64encode(module.rancher.user_data[each.key])
  tags                   = var.tags

  iam_instance_profile {
    arn = aws_iam_instance_profile.nodes[each.key].arn
  }

  # One hop keeps pods off the host network away from the role and from the token in the user data.
  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  block_device_mappings {
    device_name = data.aws_ami.nodes.root_device_name

    ebs {
      volume_type           = "gp3"
      volume_size           = var.volume_size
      encrypted             = true
      delete_on_termination = true
    }
  }
}

# There is no instance_refresh: it would end instances without draining them or minding etcd's
# quorum. A new template applies to new instances, and Rancher upgrades the others in place.
resource "aws_autoscaling_group" "nodes" {
  for_each = local.groups

  name_prefix         = "${var.name}-${each.key}-"
  vpc_zone_identifier = var.subnet_ids
  min_size            = each.value.min_size
  max_size            = each.value.max_size

  # Neither rebalancing nor a lower server_count may take an etcd member away.
  suspended_processes   = ["AZRebalance"]
  protect_from_scale_in = each.key == "server"

  launch_template {
    id      = aws_launch_template.nodes[each.key].id
    version = aws_launch_template.nodes[each.key].latest_version
  }

  dynamic "tag" {
    for_each = merge(local.cluster_tags, { Name = "${var.name}-${each.key}" })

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
