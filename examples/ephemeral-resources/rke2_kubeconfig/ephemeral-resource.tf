resource "rke2_cluster_sync" "edge" {
  cluster_id = "fleet-default/edge"
}

ephemeral "rke2_kubeconfig" "edge" {
  cluster_id = rke2_cluster_sync.edge.id
}

# The kubernetes and helm providers take these three as they are, as in
# provider "helm" { kubernetes = local.connection }.
locals {
  connection = {
    host                   = ephemeral.rke2_kubeconfig.edge.host
    token                  = ephemeral.rke2_kubeconfig.edge.token
    cluster_ca_certificate = ephemeral.rke2_kubeconfig.edge.cluster_ca_certificate
  }
}
