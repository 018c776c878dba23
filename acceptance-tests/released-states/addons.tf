# A cluster with a manifest in three parts, and values for a chart. Released states were written for
# it, so what it means with these defaults never changes.

variable "revision" { default = "one" }

locals {
  config_maps = {
    for name in ["lead", "routes", "settings"] : name => <<-YAML
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${name}
        namespace: default
      data:
        revision: ${name == "settings" ? var.revision : "fixed"}
    YAML
  }
}

resource "rke2_cluster_v2" "this" {
  name                 = "pinned"
  kubernetes_version   = "v1.31.1+rke2r1"
  generate_kube_config = false

  rke_config {
    additional_manifest = local.config_maps.lead
    manifests           = { routes = local.config_maps.routes, settings = local.config_maps.settings }
    chart_values        = "rke2-ingress-nginx: {revision: ${var.revision}}"
  }
}
