locals {
  # The newest release of each minor. It simulates the scheduler of its own minor.
  cluster_autoscaler_tags = {
    "v1.28" = "v1.28.7", "v1.29" = "v1.29.5", "v1.30" = "v1.30.7", "v1.31" = "v1.31.5", "v1.32" = "v1.32.7",
    "v1.33" = "v1.33.6", "v1.34" = "v1.34.5", "v1.35" = "v1.35.2", "v1.36" = "v1.36.1",
  }

  cluster_autoscaler_chart = {
    for autoscaler in var.cluster_autoscaler[*] : "cluster-autoscaler" => {
      repo    = autoscaler.chart_repository
      chart   = "cluster-autoscaler"
      version = autoscaler.chart_version
      valuesContent = yamlencode({
        image = {
          repository = autoscaler.image
          tag = coalesce(
            autoscaler.image_tag,
            lookup(local.cluster_autoscaler_tags, local.kubernetes_minor, "${local.kubernetes_minor}.0"),
          )
        }
        fullnameOverride  = "cluster-autoscaler"
        autoDiscovery     = { clusterName = var.name }
        rbac              = { serviceAccount = { name = local.cluster_autoscaler_role["cluster-autoscaler"].name } }
        extraArgs         = { balance-similar-node-groups = true, expander = "least-waste" }
        extraEnv          = { for it in local.pod_settings["cluster-autoscaler"].env : it.name => it.value }
        extraVolumes      = local.pod_settings["cluster-autoscaler"].volumes
        extraVolumeMounts = local.pod_settings["cluster-autoscaler"].volumeMounts
      })
    } if local.signs_for_aws
  }

  cluster_autoscaler_role = {
    for autoscaler in var.cluster_autoscaler[*] : "cluster-autoscaler" => {
      namespace = "kube-system"
      name      = "cluster-autoscaler"
      policy = jsonencode({
        Version = "2012-10-17"
        Statement = [
          {
            Effect = "Allow"
            Action = [
              "autoscaling:DescribeAutoScalingGroups",
              "autoscaling:DescribeScalingActivities",
              "ec2:DescribeImages",
              "ec2:DescribeInstanceTypes",
              "ec2:DescribeLaunchTemplateVersions",
              "ec2:GetInstanceTypesFromInstanceRequirements",
            ]
            Resource = "*"
          },
          {
            # The servers' group lacks this tag.
            Effect    = "Allow"
            Action    = ["autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"]
            Resource  = "*"
            Condition = { StringEquals = { "aws:ResourceTag/k8s.io/cluster-autoscaler/${var.name}" = "owned" } }
          },
        ]
      })
    }
  }

  # From these it finds a group, and knows what a node would be like while the group has none.
  cluster_autoscaler_group_tags = {
    for name, group in var.worker_groups : name => merge(
      { "enabled" = "true", (var.name) = "owned", "node-template/resources/ephemeral-storage" = "${group.volume_size}G" },
      { for key, value in coalesce(group.labels, {}) : "node-template/label/${key}" => value },
      [for taint in coalesce(group.taints, []) : {
        "node-template/taint/${regex("^[^=:]+", taint)}" = regex("^[^=:]+=?(.*)$", taint)[0]
      }]...
    ) if var.cluster_autoscaler != null && group.autoscale
  }
}
