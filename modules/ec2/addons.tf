locals {
  kubernetes_minor = regex("^v\\d+\\.\\d+", var.kubernetes_version)

  # Not every release of the controller has an image, and it may be one minor behind the cluster.
  cloud_controller_tag = lookup(
    { "v1.28" = "v1.28.1", "v1.36" = "v1.35.0" }, local.kubernetes_minor, "${local.kubernetes_minor}.0"
  )

  # Nodes stay tainted until this runs, so it starts before the pod network and tolerates all.
  cloud_controller = yamlencode({
    apiVersion = "helm.cattle.io/v1"
    kind       = "HelmChart"
    metadata   = { name = "aws-cloud-controller-manager", namespace = "kube-system" }
    spec = {
      repo            = var.cloud_controller.chart_repository
      chart           = "aws-cloud-controller-manager"
      version         = var.cloud_controller.chart_version
      targetNamespace = "kube-system"
      bootstrap       = true
      valuesContent = yamlencode({
        image = {
          repository = var.cloud_controller.image
          tag        = coalesce(var.cloud_controller.image_tag, local.cloud_controller_tag)
        }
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

  # RKE2's default controller depends on the version at which a cluster started, so it is named.
  ingress_settings = var.ingress_controller == null ? {} : { ingress-controller = var.ingress_controller }

  ingress_service = "ingress-load-balancer"
  ingress_controllers = {
    traefik = {
      ports    = { http = "web", https = "websecure" }
      selector = { "app.kubernetes.io/name" = "rke2-traefik" }
      values = {
        providers = { kubernetesIngress = { publishedService = { enabled = true, pathOverride = "kube-system/${local.ingress_service}" } } }
      }
    }
    ingress-nginx = {
      ports    = { http = "http", https = "https" }
      selector = { "app.kubernetes.io/name" = "rke2-ingress-nginx", "app.kubernetes.io/component" = "controller" }
      values = {
        controller = { publishService = { enabled = true, pathOverride = "kube-system/${local.ingress_service}" } }
      }
    }
  }
  exposed = { for name, controller in local.ingress_controllers : name => controller if name == var.ingress_controller && var.ingress != null }

  ingress_values = { for name, controller in local.exposed : "rke2-${name}" => controller.values }

  # A Service of our own, since the charts spell theirs differently from one release to the next.
  ingress_manifests = {
    for controller in local.exposed : local.ingress_service => yamlencode({
      apiVersion = "v1"
      kind       = "Service"
      metadata = {
        name      = local.ingress_service
        namespace = "kube-system"
        annotations = {
          for name, value in {
            type                              = "nlb"
            subnets                           = join(",", sort(var.ingress.subnet_ids))
            internal                          = var.ingress.internal ? "true" : null
            cross-zone-load-balancing-enabled = "true"
          } : "service.beta.kubernetes.io/aws-load-balancer-${name}" => value if value != null
        }
      }
      spec = {
        type                     = "LoadBalancer"
        externalTrafficPolicy    = "Local"
        loadBalancerSourceRanges = var.ingress.source_cidrs
        selector                 = controller.selector
        ports = [
          { name = "http", port = 80, targetPort = controller.ports.http },
          { name = "https", port = 443, targetPort = controller.ports.https },
        ]
      }
    })
  }
}
