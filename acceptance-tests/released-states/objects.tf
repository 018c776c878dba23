# One of each resource that is a Kubernetes object, none depending on another. Upstream takes it
# too. Released states were written for it, so what it means with these defaults never changes.

# False takes a label out of each resource.
variable "all" {
  default = true
}

locals {
  labels = var.all ? { team = "platform", tier = "gold" } : { team = "platform" }
}

resource "rke2_cloud_credential" "this" {
  name   = "pinned"
  labels = local.labels

  s3_credential_config {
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
  name               = "pinned"
  kubernetes_version = "v1.32.5+rke2r1"
  labels             = local.labels
}
