locals {
  # IAM takes a prefix of up to 38 characters.
  iam_prefixes = { for name in keys(local.groups) : name => "${substr("${var.name}-${name}", 0, 37)}-" }

  token_permissions = concat(
    [{ Action = ["ssm:GetParameter"], Resource = aws_ssm_parameter.token.arn }],
    [for key in compact([var.token.kms_key_arn]) : { Action = ["kms:Decrypt"], Resource = key }],
  )

  if_ours           = { StringEquals = { "aws:ResourceTag/${local.cluster_tag}" = "owned" } }
  if_tagged_as_ours = { StringEquals = { "aws:RequestTag/${local.cluster_tag}" = "owned" } }

  # AmazonSSMManagedInstanceCore would also open every parameter of the account, other tokens included.
  session_manager_permissions = [{
    Action = [
      "ssm:UpdateInstanceInformation",
      "ssmmessages:CreateControlChannel",
      "ssmmessages:CreateDataChannel",
      "ssmmessages:OpenControlChannel",
      "ssmmessages:OpenDataChannel",
    ]
    Resource = "*"
  }]

  permissions = {
    worker = [{ Action = ["autoscaling:DescribeAutoScalingInstances"], Resource = "*" }]
    server = concat(
      local.cloud_controller_permissions,
      [for it in local.classic_load_balancer_permissions : it if var.cloud_controller.classic_load_balancers],
      local.snapshot_permissions,
    )
  }

  policies = {
    for kind, own in local.permissions : kind => jsonencode({
      Version = "2012-10-17"
      Statement = [
        for statement in concat(local.token_permissions, own, [for it in local.session_manager_permissions : it if var.iam.session_manager]) :
        merge(statement, { Effect = "Allow" })
      ]
    })
  }
}

resource "aws_iam_role" "nodes" {
  for_each = local.groups

  name_prefix          = local.iam_prefixes[each.key]
  path                 = var.iam.path
  permissions_boundary = var.iam.permissions_boundary
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "ec2.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy" "nodes" {
  for_each = local.groups

  name   = "rke2-${each.key}"
  role   = aws_iam_role.nodes[each.key].id
  policy = local.policies[each.key == "server" ? "server" : "worker"]
}

# A worker ends its group's wait once it is ready, and once it has drained itself.
resource "aws_iam_role_policy" "drain" {
  for_each = var.worker_groups

  name = "rke2-${each.key}-drain"
  role = aws_iam_role.nodes[each.key].id

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = "autoscaling:CompleteLifecycleAction"
      Resource = aws_autoscaling_group.nodes[each.key].arn
    }]
  })
}

resource "aws_iam_instance_profile" "nodes" {
  for_each = local.groups

  name_prefix = local.iam_prefixes[each.key]
  path        = var.iam.path
  role        = aws_iam_role.nodes[each.key].name
  tags        = var.tags
}
