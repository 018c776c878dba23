locals {
  # The bundled ingress has no Service by default, so annotations alone would create nothing.
  ingress_values = {
    controller = {
      publishService = { enabled = true }
      service = {
        enabled                  = true
        type                     = "LoadBalancer"
        externalTrafficPolicy    = "Local"
        loadBalancerSourceRanges = var.ingress.source_cidrs
        annotations = {
          for name, value in local.load_balancer :
          "service.beta.kubernetes.io/aws-load-balancer-${name}" => value if value != null
        }
      }
    }
  }

  load_balancer = {
    type                              = "nlb"
    subnets                           = join(",", sort(var.ingress.subnet_ids))
    internal                          = var.ingress.internal ? "true" : null
    cross-zone-load-balancing-enabled = "true"
  }

  kubernetes_minor = regex("^v\\d+\\.\\d+", var.kubernetes_version)

  # Nodes stay tainted until this runs, so it starts before the pod network and tolerates all.
  cloud_controller = yamlencode({
    apiVersion = "helm.cattle.io/v1"
    kind       = "HelmChart"
    metadata   = { name = "aws-cloud-controller-manager", namespace = "kube-system" }
    spec = {
      repo            = "https://kubernetes.github.io/cloud-provider-aws"
      chart           = "aws-cloud-controller-manager"
      targetNamespace = "kube-system"
      bootstrap       = true
      valuesContent = yamlencode({
        image          = { tag = coalesce(var.cloud_controller_version, "${local.kubernetes_minor}.0") }
        hostNetworking = true
        nodeSelector   = { "node-role.kubernetes.io/control-plane" = "true" }
        tolerations    = [{ operator = "Exists" }]
        args = [
          "--cloud-provider=aws",
          "--cluster-name=${var.name}",
          "--configure-cloud-routes=false",
        ]
      })
    }
  })
}
