locals {
  # The newest release of each minor that has an image. It may be one minor behind the cluster.
  cloud_controller_tags = {
    "v1.28" = "v1.28.11", "v1.29" = "v1.29.10", "v1.30" = "v1.30.10", "v1.31" = "v1.31.9", "v1.32" = "v1.32.8",
    "v1.33" = "v1.33.4", "v1.34" = "v1.34.3", "v1.35" = "v1.35.2", "v1.36" = "v1.35.2",
  }

  # Nodes stay tainted until this runs, so it starts before the pod network and tolerates all.
  cloud_controller_chart = {
    aws-cloud-controller = {
      repo      = var.cloud_controller.chart_repository
      chart     = "aws-cloud-controller-manager"
      version   = var.cloud_controller.chart_version
      bootstrap = true
      valuesContent = yamlencode({
        image = {
          repository = var.cloud_controller.image
          tag = coalesce(
            var.cloud_controller.image_tag,
            lookup(local.cloud_controller_tags, local.kubernetes_minor, "${local.kubernetes_minor}.0"),
          )
        }
        hostNetworking = true
        nodeSelector   = { "node-role.kubernetes.io/control-plane" = "true" }
        tolerations    = [{ operator = "Exists" }]
        env            = [for name, value in local.proxy_env : { name = name, value = value }]
        args = [
          "--cloud-provider=aws",
          "--cluster-name=${var.name}",
          "--configure-cloud-routes=false",
        ]
      })
    }
  }

  # It runs in the servers' role. AWS cannot limit a Describe, and none of these shows user data.
  cloud_controller_permissions = [
    {
      Action = [
        "ec2:DescribeAvailabilityZones",
        "ec2:DescribeInstances",
        "ec2:DescribeInstanceTopology",
        "ec2:DescribeNetworkInterfaces",
        "ec2:DescribeRouteTables",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSubnets",
        "ec2:DescribeVpcs",
        "elasticloadbalancing:Describe*",
      ]
      Resource = "*"
    },
    {
      # Elastic Load Balancing makes these two in the caller's name, as it creates a balancer.
      Action   = ["ec2:DescribeAccountAttributes", "ec2:DescribeInternetGateways"]
      Resource = "*"
    },
    {
      Action    = ["elasticloadbalancing:CreateLoadBalancer", "elasticloadbalancing:CreateTargetGroup"]
      Resource  = "*"
      Condition = local.if_tagged_as_ours
    },
    {
      Action    = ["elasticloadbalancing:AddTags"]
      Resource  = "*"
      Condition = merge(local.if_tagged_as_ours, { "Null" = { "elasticloadbalancing:CreateAction" = "false" } })
    },
    {
      Action = [
        "ec2:AuthorizeSecurityGroupIngress",
        "ec2:RevokeSecurityGroupIngress",
        "elasticloadbalancing:CreateListener",
        "elasticloadbalancing:DeleteListener",
        "elasticloadbalancing:DeleteLoadBalancer",
        "elasticloadbalancing:DeleteTargetGroup",
        "elasticloadbalancing:DeregisterTargets",
        "elasticloadbalancing:ModifyListener",
        "elasticloadbalancing:ModifyLoadBalancerAttributes",
        "elasticloadbalancing:ModifyTargetGroup",
        "elasticloadbalancing:ModifyTargetGroupAttributes",
        "elasticloadbalancing:RegisterTargets",
      ]
      Resource  = "*"
      Condition = local.if_ours
    },
    {
      Action    = ["iam:CreateServiceLinkedRole"]
      Resource  = "*"
      Condition = { StringEquals = { "iam:AWSServiceName" = "elasticloadbalancing.amazonaws.com" } }
    },
  ]

  classic_load_balancer_permissions = [
    {
      Action   = ["ec2:CreateSecurityGroup"]
      Resource = "arn:${local.partition}:ec2:${local.region}:*:vpc/${var.vpc_id}"
    },
    {
      Action    = ["ec2:CreateSecurityGroup"]
      Resource  = "arn:${local.partition}:ec2:${local.region}:*:security-group/*"
      Condition = local.if_tagged_as_ours
    },
    {
      Action    = ["ec2:CreateTags"]
      Resource  = "*"
      Condition = { StringEquals = { "ec2:CreateAction" = "CreateSecurityGroup" } }
    },
    {
      Action = [
        "ec2:DeleteSecurityGroup",
        "elasticloadbalancing:AddTags",
        "elasticloadbalancing:ApplySecurityGroupsToLoadBalancer",
        "elasticloadbalancing:AttachLoadBalancerToSubnets",
        "elasticloadbalancing:ConfigureHealthCheck",
        "elasticloadbalancing:CreateLoadBalancerListeners",
        "elasticloadbalancing:CreateLoadBalancerPolicy",
        "elasticloadbalancing:DeleteLoadBalancerListeners",
        "elasticloadbalancing:DeregisterInstancesFromLoadBalancer",
        "elasticloadbalancing:DetachLoadBalancerFromSubnets",
        "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
        "elasticloadbalancing:SetLoadBalancerPoliciesForBackendServer",
        "elasticloadbalancing:SetLoadBalancerPoliciesOfListener",
      ]
      Resource  = "*"
      Condition = local.if_ours
    },
  ]
}
