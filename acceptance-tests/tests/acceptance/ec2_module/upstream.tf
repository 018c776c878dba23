# A cluster of upstream's, whose autoscaling groups join by the node command in their user data.

terraform {
  required_providers {
    aws      = { source = "hashicorp/aws" }
    rancher2 = { source = "UPSTREAM" }
  }
}

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

resource "rancher2_cluster_v2" "this" {
  name               = "CLUSTER"
  kubernetes_version = "v1.32.5+rke2r1"

  rke_config {
    machine_global_config = yamlencode({ cni = "cilium", cloud-provider-name = "external" })
  }
}

resource "aws_launch_template" "old" {
  for_each = { servers = "--etcd --controlplane", workers = "--worker" }

  image_id      = "IMAGE"
  instance_type = "m5.large"

  user_data = base64encode(<<-SHELL
    #!/bin/sh
    ${rancher2_cluster_v2.this.cluster_registration_token[0].node_command} ${each.value}
  SHELL
  )
}

resource "aws_autoscaling_group" "servers" {
  name                      = "old-servers"
  min_size                  = 1
  max_size                  = 1
  vpc_zone_identifier       = SUBNETS
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = aws_launch_template.old["servers"].id
    version = "$Latest"
  }
}

resource "aws_autoscaling_group" "workers" {
  name_prefix               = "old-workers-"
  min_size                  = 2
  max_size                  = 4
  vpc_zone_identifier       = SUBNETS
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = aws_launch_template.old["workers"].id
    version = "$Latest"
  }
}
