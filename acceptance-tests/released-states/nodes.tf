# Two nodes of a cluster that is managed elsewhere, and a Secret inside it. Released states were
# written for it, so what it means never changes.

resource "rke2_node" "server" {
  cluster_id = "fleet-default/pinned"
  node_name  = "server-1"
}

resource "rke2_node" "worker" {
  cluster_id = "fleet-default/pinned"
  node_name  = "worker-1"
}

resource "rke2_secret_v2" "inside" {
  cluster_id = "pinned"
  namespace  = "default"
  name       = "inside"
  data       = { password = "example-password" }
}
