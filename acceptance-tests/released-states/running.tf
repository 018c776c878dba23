# A cluster with nodes. Each optional block is there while its variable is set. Released states
# were written for it, so what it means with these defaults never changes.

variable "ami" { default = "ami-1" }
variable "max_pods" { default = 100 }
variable "endpoint" { default = null }
variable "snapshot" { default = null }
variable "certificates" { default = null }
variable "keys" { default = null }

resource "rke2_machine_config_v2" "this" {
  generate_name    = "pinned"
  wait_for_rollout = true

  amazonec2_config {
    ami            = var.ami
    region         = "eu-west-1"
    zone           = "a"
    vpc_id         = "vpc-1"
    subnet_id      = "subnet-1"
    security_group = ["nodes"]
  }
}

resource "rke2_cluster_v2" "this" {
  name                         = "pinned"
  kubernetes_version           = "v1.32.5+rke2r1"
  cloud_credential_secret_name = "cattle-global-data:seeded"
  generate_kube_config         = false
  wait_for_rollout             = true

  dynamic "local_auth_endpoint" {
    for_each = var.endpoint[*]
    content { enabled = var.endpoint }
  }

  rke_config {
    machine_global_config = "kubelet-arg: [max-pods=${var.max_pods}]"

    machine_pools {
      name               = "servers"
      etcd_role          = true
      control_plane_role = true
      worker_role        = true

      machine_config {
        kind = rke2_machine_config_v2.this.kind
        name = rke2_machine_config_v2.this.name
      }
    }

    dynamic "etcd_snapshot_create" {
      for_each = var.snapshot[*]
      content { generation = var.snapshot }
    }
    dynamic "rotate_certificates" {
      for_each = var.certificates[*]
      content { generation = var.certificates }
    }
    dynamic "rotate_encryption_keys" {
      for_each = var.keys[*]
      content { generation = var.keys }
    }
  }
}
