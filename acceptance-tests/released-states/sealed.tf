# A cluster and a credential whose secrets another writer changes. Released states were written for
# it, so what it means with these defaults never changes.

variable "secret_key" { default = "example-secret-key" }
variable "proxy" { default = null }

resource "rke2_cloud_credential" "this" {
  name = "pinned"

  amazonec2_credential_config {
    access_key = "example-access-key"
    secret_key = var.secret_key
  }
}

resource "rke2_cluster_v2" "this" {
  name                 = "pinned"
  kubernetes_version   = "v1.31.1+rke2r1"
  generate_kube_config = false

  dynamic "agent_env_vars" {
    for_each = var.proxy[*]

    content {
      name  = "HTTPS_PROXY"
      value = var.proxy
    }
  }
}
