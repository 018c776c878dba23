# The configuration of every state in this directory. Released states are never rewritten, so
# neither is what this file means with the defaults below.

variable "snapshot" {
  default = 2
}

# False takes one thing that it owns out of each resource.
variable "all" {
  default = true
}

locals {
  labels = var.all ? { team = "platform", tier = "gold" } : { team = "platform" }
}

resource "rke2_cloud_credential" "this" {
  name   = "pinned"
  labels = local.labels

  amazonec2_credential_config {
    access_key = "example-access-key"
    secret_key = "example-secret-key"
  }
}

resource "rke2_machine_config_v2" "this" {
  generate_name = "pinned"
  labels        = local.labels

  amazonec2_config {
    ami            = "ami-0123456789abcdef0"
    region         = "eu-west-1"
    zone           = "a"
    vpc_id         = "vpc-1"
    subnet_id      = "subnet-1"
    security_group = ["nodes"]
  }
}

resource "rke2_secret_v2" "this" {
  cluster_id = "local"
  namespace  = "fleet-default"
  name       = "pinned"
  labels     = local.labels
  data       = { password = "example-password" }
}

resource "rke2_cluster_v2" "this" {
  name                         = "pinned"
  kubernetes_version           = "v1.32.5+rke2r1"
  cloud_credential_secret_name = rke2_cloud_credential.this.id
  labels                       = local.labels

  rke_config {
    machine_global_config = "cni: calico"

    etcd {
      snapshot_retention = var.all ? 7 : null
    }

    etcd_snapshot_create {
      generation = var.snapshot
    }

    dynamic "machine_pools" {
      for_each = var.all ? ["servers", "spare"] : ["servers"]

      content {
        name               = machine_pools.value
        etcd_role          = machine_pools.value == "servers"
        control_plane_role = machine_pools.value == "servers"
        worker_role        = true

        machine_config {
          kind = rke2_machine_config_v2.this.kind
          name = rke2_machine_config_v2.this.name
        }
      }
    }
  }
}

resource "rke2_registration_token" "this" {
  cluster_id = rke2_cluster_v2.this.id
  ttl        = "17520h"
}

resource "rke2_cluster_sync" "this" {
  cluster_id = rke2_cluster_v2.this.id
}
