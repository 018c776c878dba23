terraform {
  required_providers {
    aws  = { source = "hashicorp/aws" }
    rke2 = { source = "terraform.local/local/rke2" }
  }
}

provider "aws" {
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  max_retries                 = 1
}

variable "ami_id" {}
variable "vpc_id" {}
variable "subnet_id" {}
variable "kubernetes_version" {}
variable "deletion_protection" { default = true }
variable "team" { default = "platform" }
variable "server_count" { default = 3 }
variable "general_size" { default = [1, 10] }
variable "has_batch" { default = true }

locals {
  worker_groups = {
    general = {
      min_size = var.general_size[0]
      max_size = var.general_size[1]
      labels   = { "example.com/pool" = "general" }
    }
    batch = {
      min_size       = 1
      spot           = true
      instance_types = ["c5.xlarge", "c5.2xlarge"]
      taints         = ["dedicated=batch:NoSchedule"]
    }
  }
}

module "edge" {
  source = "./ec2"

  name                = "edge"
  kubernetes_version  = var.kubernetes_version
  ami_id              = var.ami_id
  vpc_id              = var.vpc_id
  subnet_ids          = [var.subnet_id]
  deletion_protection = var.deletion_protection
  roll_servers        = true
  node_replacement    = { dead_after = "1s" }
  health_check        = { namespaces = ["shop"] }
  labels              = { team = var.team }
  servers             = { count = var.server_count }
  worker_groups       = { for name, group in local.worker_groups : name => group if name != "batch" || var.has_batch }

  ingress = { subnet_ids = [var.subnet_id], source_cidrs = ["10.0.0.0/8"] }
}

output "edge" {
  value = module.edge
}
