terraform {
  required_version = ">= 1.11"

  required_providers {
    rke2 = {
      source = "terraform.local/local/rke2"
    }
  }
}

# Reads RANCHER_URL, RANCHER_TOKEN_KEY and, for a private CA, RANCHER_CA_CERTS.
provider "rke2" {}

resource "rke2_cloud_credential" "aws" {
  name = var.name

  amazonec2_credential_config {
    access_key_wo         = var.aws_access_key
    access_key_wo_version = var.secrets_version
    secret_key_wo         = var.aws_secret_key
    secret_key_wo_version = var.secrets_version
  }
}

resource "rke2_secret_v2" "registry" {
  cluster_id      = "local"
  namespace       = "fleet-default"
  name            = "${var.name}-registry"
  type            = "kubernetes.io/basic-auth"
  data_wo         = { username = var.registry_username, password = var.registry_password }
  data_wo_version = var.secrets_version
}

resource "rke2_machine_config_v2" "pool" {
  for_each      = var.pools
  generate_name = "${var.name}-${each.key}"

  amazonec2_config {
    ami                = var.ami
    instance_type      = each.value.instance_type
    root_size          = 80
    volume_type        = "gp3"
    encrypt_ebs_volume = true
    http_tokens        = "required"
    region             = var.network.region
    zone               = var.network.zone
    vpc_id             = var.network.vpc_id
    subnet_id          = var.network.subnet_id
    security_group     = [var.security_group]
  }

  # A pool is taken out of the cluster before its config is deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "rke2_cluster_v2" "this" {
  name                         = var.name
  kubernetes_version           = var.kubernetes_version
  cloud_credential_secret_name = rke2_cloud_credential.aws.id
  deletion_protection          = var.deletion_protection

  rke_config {
    registries {
      configs {
        hostname                = var.registry
        auth_config_secret_name = rke2_secret_v2.registry.name
      }
    }

    dynamic "machine_pools" {
      for_each = var.pools
      iterator = pool

      content {
        name                = pool.key
        quantity            = pool.value.quantity
        etcd_role           = pool.value.servers
        control_plane_role  = pool.value.servers
        worker_role         = !pool.value.servers
        drain_before_delete = true

        machine_config {
          kind = rke2_machine_config_v2.pool[pool.key].kind
          name = rke2_machine_config_v2.pool[pool.key].name
        }
      }
    }
  }
}

output "kube_config" {
  description = "A kubeconfig that reaches the cluster through Rancher."
  value       = rke2_cluster_v2.this.kube_config
  sensitive   = true
}
