terraform {
  required_version = ">= 1.11"

  required_providers {
    aws  = { source = "hashicorp/aws", version = "~> 6.0" }
    rke2 = { source = "terraform.local/local/rke2" }
  }
}

data "aws_caller_identity" "this" {}
data "aws_default_tags" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

locals {
  account_id       = data.aws_caller_identity.this.account_id
  partition        = data.aws_partition.this.partition
  region           = data.aws_region.this.region
  kubernetes_minor = regex("^v\\d+\\.\\d+", var.kubernetes_version)

  # The cloud controller finds the instances and their one security group by this tag, and each
  # role's rights end at it.
  cluster_tag  = "kubernetes.io/cluster/${var.name}"
  cluster_tags = merge(var.tags, { (local.cluster_tag) = "owned" })

  # For what AWS or a controller creates, which the AWS provider's default tags do not reach.
  all_tags = merge(data.aws_default_tags.this.tags, var.tags)

  # The controllers take tags as one text, with no way to escape its separators.
  controller_tags = { for key, value in local.all_tags : key => value if !can(regex("[,=\"]", "${key}${value}")) }

  server_group = merge(var.servers, {
    roles             = ["etcd", "control-plane"]
    min_size          = var.servers.count
    max_size          = var.servers.count
    instance_types    = [var.servers.instance_type]
    spot              = false
    max_surge         = null
    target_group_arns = null
  })

  groups = merge(
    { server = local.server_group },
    { for name, group in var.worker_groups : name => merge(group, { roles = ["worker"] }) },
  )
}
