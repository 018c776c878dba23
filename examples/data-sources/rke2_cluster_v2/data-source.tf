data "rke2_cluster_v2" "edge" {
  name = "edge"

  lifecycle {
    postcondition {
      condition     = self.ready
      error_message = "The cluster is not ready: ${self.message}"
    }
  }
}

output "kubernetes_version" {
  value = data.rke2_cluster_v2.edge.kubernetes_version
}
