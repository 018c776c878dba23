locals {
  # RKE2's default controller depends on the version at which a cluster started, so it is named.
  ingress_settings = var.ingress_controller == null ? {} : { ingress-controller = var.ingress_controller }

  annotation_prefix = "service.beta.kubernetes.io/aws-load-balancer-"

  # The cloud controller reads these only as it creates a balancer, and cannot turn a listener
  # between TCP and TLS. So a Service with other values gets another name, and a balancer of its own.
  load_balancer_hash = sha256(jsonencode([
    for ingress in var.ingress[*] : [
      ingress.internal,
      sort(ingress.subnet_ids),
      ingress.certificate_arn != null,
      [for name in ["eip-allocations", "private-ipv4-addresses"] : lookup(ingress.annotations, "${local.annotation_prefix}${name}", "")],
    ]
  ]))
  is_first_load_balancer = alltrue([for first in terraform_data.first_load_balancer : first.input == local.load_balancer_hash])
  ingress_service        = "ingress-load-balancer${local.is_first_load_balancer ? "" : "-${substr(local.load_balancer_hash, 0, 8)}"}"

  has_proxy_protocol = try(var.ingress.proxy_protocol, false)

  ingress_controllers = {
    traefik = {
      ports    = { http = "web", https = "websecure" }
      selector = { "app.kubernetes.io/name" = "rke2-traefik" }
      values = merge(
        { providers = { kubernetesIngress = { publishedService = { enabled = true, pathOverride = "kube-system/${local.ingress_service}" } } } },
        # Packets keep the client's address, so the clients are who must be trusted.
        [for ingress in var.ingress[*] : {
          ports = { for port in ["web", "websecure"] : port => { proxyProtocol = { trustedIPs = ingress.source_cidrs } } }
        } if ingress.proxy_protocol]...
      )
    }
    ingress-nginx = {
      ports    = { http = "http", https = "https" }
      selector = { "app.kubernetes.io/name" = "rke2-ingress-nginx", "app.kubernetes.io/component" = "controller" }
      values = {
        controller = merge(
          # The chart passes over publishService while it has no Service of its own.
          { extraArgs = { publish-service = "kube-system/${local.ingress_service}" } },
          local.has_proxy_protocol ? { config = { use-proxy-protocol = "true" } } : {},
        )
      }
    }
  }
  exposed = { for name, controller in local.ingress_controllers : name => controller if name == var.ingress_controller && var.ingress != null }

  ingress_values = { for name, controller in local.exposed : "rke2-${name}" => controller.values }

  ingress_annotations = merge([for ingress in var.ingress[*] : merge(
    {
      type                              = "nlb"
      subnets                           = join(",", sort(ingress.subnet_ids))
      cross-zone-load-balancing-enabled = "true"

      # Always given, since taking it away would leave it on.
      target-group-attributes = "proxy_protocol_v2.enabled=${ingress.proxy_protocol}"
    },
    ingress.internal ? { internal = "true" } : {},
    length(local.controller_tags) == 0 ? {} : {
      additional-resource-tags = join(",", [for key, value in local.controller_tags : "${key}=${value}"])
    },
    # kube-proxy's own health check does not understand the proxy protocol.
    ingress.proxy_protocol ? { healthcheck-protocol = "TCP", healthcheck-port = "traffic-port" } : {},
    # The balancer encrypts again, so that the controller still sees HTTPS.
    ingress.certificate_arn == null ? {} : {
      ssl-cert               = ingress.certificate_arn
      ssl-ports              = "443"
      ssl-negotiation-policy = "ELBSecurityPolicy-TLS13-1-2-2021-06"
      backend-protocol       = "ssl"
    },
  )]...)

  # A Service of our own, since the charts spell theirs differently from one release to the next.
  ingress_manifests = {
    for controller in local.exposed : "ingress-load-balancer" => yamlencode({
      apiVersion = "v1"
      kind       = "Service"
      metadata = {
        name      = local.ingress_service
        namespace = "kube-system"
        annotations = merge(
          { for name, value in local.ingress_annotations : "${local.annotation_prefix}${name}" => value },
          var.ingress.annotations,
        )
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

# Remembers the settings under which the Service has its plain name.
resource "terraform_data" "first_load_balancer" {
  count = length(var.ingress[*])
  input = local.load_balancer_hash

  lifecycle {
    ignore_changes = [input]
  }
}

resource "rke2_load_balancer_address" "ingress" {
  count = length(var.ingress[*])

  cluster_id = rke2_cluster_v2.this.cluster_v1_id
  namespace  = "kube-system"
  service    = local.ingress_service

  depends_on = [rke2_cluster_sync.this]
}

# The cloud controller's names have no hyphen, and an address starts with the name.
data "aws_lb" "ingress" {
  count = length(var.ingress[*])
  name  = split("-", rke2_load_balancer_address.ingress[0].address)[0]
}

# On the data source, this would put off its reading, and the records, whenever the cluster changes.
resource "terraform_data" "load_balancer_scheme" {
  count = length(var.ingress[*])

  lifecycle {
    precondition {
      condition     = data.aws_lb.ingress[0].internal == var.ingress.internal
      error_message = "The load balancer is ${var.ingress.internal ? "public" : "internal"}, against ingress.internal, and AWS cannot change that. Apply ingress = null, and then your settings again. The address changes."
    }
  }
}

resource "aws_route53_record" "ingress" {
  for_each = try(var.ingress.dns.names, toset([]))

  zone_id = var.ingress.dns.zone_id
  name    = each.key
  type    = "A"

  alias {
    name                   = data.aws_lb.ingress[0].dns_name
    zone_id                = data.aws_lb.ingress[0].zone_id
    evaluate_target_health = false
  }
}
