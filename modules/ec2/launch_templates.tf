data "aws_ami" "nodes" {
  for_each = local.groups

  include_deprecated = true

  filter {
    name   = "image-id"
    values = [coalesce(each.value.ami_id, var.ami_id)]
  }
}

locals {
  # All that makes an instance what it is. A change here replaces a group's nodes, and by its hash
  # the plan can say so. Tags are not among it.
  templates = {
    for name, group in local.groups : name => {
      image_id           = data.aws_ami.nodes[name].id
      instance_type      = group.instance_types[0]
      security_group_ids = toset(concat([aws_security_group.nodes.id], group.security_group_ids))
      instance_profile   = aws_iam_instance_profile.nodes[name].arn
      volume_size        = group.volume_size
      kms_key_arn        = var.volume_kms_key_arn

      user_data = provider::rke2::user_data(rke2_registration_token.nodes.node_command_without_token, {
        edition              = 2
        will_be_gzipped      = true
        signer               = "openssl"
        token_parameter      = aws_ssm_parameter.token.arn
        launch_hook          = name == "server" ? null : local.launch_hook
        lifecycle_hook       = name == "server" ? null : local.termination_hook
        deregistration_delay = name == "server" ? null : local.deregistration_delay
        node_name            = var.cloud_controller.provider_name == "aws" ? "private-dns" : "instance-id"
        provider_id          = true
        roles                = group.roles
        labels               = group.labels
        taints               = group.taints
        agent_env_vars       = var.agent_env_vars
        before               = name == "server" ? local.before_servers : group.before
        after                = group.after

        # Always, since a new profile restarts RKE2 before any host could be replaced.
        prepare_for_cis = true
      })
    }
  }
}

resource "aws_launch_template" "nodes" {
  for_each = local.groups

  name_prefix            = "${var.name}-${each.key}-"
  image_id               = local.templates[each.key].image_id
  instance_type          = local.templates[each.key].instance_type
  vpc_security_group_ids = local.templates[each.key].security_group_ids
  user_data              = base64gzip(local.templates[each.key].user_data)
  tags                   = var.tags

  iam_instance_profile {
    arn = local.templates[each.key].instance_profile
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
      volume_size           = local.templates[each.key].volume_size
      encrypted             = true
      kms_key_id            = local.templates[each.key].kms_key_arn
      delete_on_termination = true
    }
  }

  dynamic "tag_specifications" {
    for_each = ["network-interface", "volume"]

    content {
      resource_type = tag_specifications.value
      tags          = merge({ Name = "${var.name}-${each.key}" }, local.all_tags, each.value.tags)
    }
  }
}
