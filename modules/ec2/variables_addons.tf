variable "ingress_controller" {
  description = "Which of RKE2's ingress controllers to run: traefik, ingress-nginx or none. Null leaves the choice to RKE2."
  type        = string
  default     = "traefik"

  validation {
    condition     = var.ingress_controller == null ? true : contains(["traefik", "ingress-nginx", "none"], var.ingress_controller)
    error_message = "Use traefik, ingress-nginx, none or null."
  }
}

variable "ingress" {
  description = "A network load balancer for that controller: its subnets, one in each of the nodes' zones, and who may reach it."
  type = object({
    subnet_ids      = list(string)
    source_cidrs    = list(string)
    internal        = optional(bool, true)
    certificate_arn = optional(string) # Of ACM. The balancer then ends TLS on port 443.
    proxy_protocol  = optional(bool, false)
    annotations     = optional(map(string), {})                                   # Of the Service.
    dns             = optional(object({ zone_id = string, names = set(string) })) # Alias records in Route 53.
  })
  default = null

  validation {
    condition     = var.ingress == null ? true : length(var.ingress.source_cidrs) > 0
    error_message = "Name at least one range: to Kubernetes, an empty list means everyone."
  }

  validation {
    condition     = var.ingress == null || (var.ingress_controller != "none" && var.ingress_controller != null)
    error_message = "A load balancer needs to know its controller. Set ingress_controller to traefik or ingress-nginx."
  }

  validation {
    condition     = alltrue([for cidr in try(var.ingress.source_cidrs, []) : can(cidrhost(cidr, 0))])
    error_message = "Give each of source_cidrs as a range, such as 10.0.0.0/8."
  }

  validation {
    condition     = alltrue([for arn in try(var.ingress.certificate_arn[*], []) : can(regex("^arn:[^:]+:(acm|iam):", arn))])
    error_message = "Give certificate_arn the ARN of a certificate in ACM."
  }

  validation {
    condition = !anytrue([
      for name in try(keys(var.ingress.annotations), []) :
      can(regex("/(aws-load-balancer-(internal|scheme|subnets|type|ssl-cert|proxy-protocol)|load-balancer-source-ranges)$", name))
    ])
    error_message = "The module sets that annotation. Use internal, subnet_ids, source_cidrs, certificate_arn or proxy_protocol instead."
  }

  validation {
    condition     = !try(var.ingress.proxy_protocol, false) || var.cloud_controller.image_tag != null || can(regex("^v1\\.(3[2-9]|[4-9]\\d)", var.kubernetes_version))
    error_message = "The cloud controller sets the proxy protocol only from Kubernetes 1.32. Upgrade the cluster, or leave proxy_protocol out."
  }

  validation {
    condition = !try(var.ingress.proxy_protocol, false) || can(regex("proxyProtocol|use-proxy-protocol", try(
      jsonencode(var.chart_values["rke2-${var.ingress_controller}"]), "proxyProtocol"
    )))
    error_message = "Your entry in chart_values replaces the module's values for the ingress controller, which could then read no request. Turn the proxy protocol on in that entry too."
  }
}

variable "cloud_controller" {
  description = "Where the AWS cloud controller comes from. The image's tag follows `kubernetes_version` by default."
  type = object({
    chart_repository = optional(string, "https://kubernetes.github.io/cloud-provider-aws")
    chart_version    = optional(string, "0.0.11")
    image            = optional(string, "registry.k8s.io/provider-aws/cloud-controller-manager")
    image_tag        = optional(string)

    # Whether a Service without the annotation for an NLB gets a balancer, which is then public.
    classic_load_balancers = optional(bool, false)

    # RKE2's cloud-provider-name. Keep aws for a cluster that has it, since it decides nodes' names.
    provider_name = optional(string, "external")
  })
  default  = {}
  nullable = false

  validation {
    condition     = contains(["external", "aws"], var.cloud_controller.provider_name)
    error_message = "Use external or aws as provider_name."
  }
}

variable "service_accounts" {
  description = "IAM roles for service accounts. For a running cluster, apply `sign = false` first."
  type = object({
    sign = optional(bool, true) # Whether new tokens name the cluster's issuer, which AWS trusts.
    roles = optional(map(object({
      namespace   = string
      name        = string
      policy      = optional(string)          # As JSON.
      policy_arns = optional(map(string), {}) # Managed policies, under names of your choice.
    })), {})
    cloudfront = optional(object({ url = string, distribution_arn = string })) # Where no bucket may be public.
  })
  default = null

  validation {
    condition = alltrue([
      for key in try(keys(var.service_accounts.roles), []) :
      can(regex("^[a-z0-9][a-z0-9-]{0,62}$", key)) && !contains(["ebs-csi-driver", "cluster-autoscaler"], key)
    ])
    error_message = "Name each role with up to 63 lower-case letters, digits and hyphens. The names ebs-csi-driver and cluster-autoscaler are taken."
  }

  validation {
    condition     = alltrue([for role in try(var.service_accounts.roles, {}) : can(regex("^[a-z0-9-]+/[a-z0-9.-]+$", "${role.namespace}/${role.name}"))])
    error_message = "Give each role the namespace and the name of one service account. A wildcard matches nothing."
  }

  validation {
    condition     = alltrue([for role in try(var.service_accounts.roles, {}) : can(jsondecode(coalesce(role.policy, "{}")))])
    error_message = "Give each policy as JSON, such as the result of jsonencode()."
  }

  validation {
    condition     = can(regex("^https://[^/]+$", try(var.service_accounts.cloudfront.url, "https://none")))
    error_message = "Give the distribution's url as https://HOST, with no path and no slash at its end."
  }

  validation {
    condition     = var.service_accounts == null || !strcontains(jsonencode(try(var.machine_global_config["kube-apiserver-arg"], [])), "service-account-issuer")
    error_message = "machine_global_config names an issuer already. Keep your own and leave service_accounts out, or take it out of kube-apiserver-arg."
  }
}

variable "ebs_csi_driver" {
  description = "The EBS CSI driver, and the encrypted StorageClass gp3. `{}` installs them."
  type = object({
    chart_repository      = optional(string, "https://kubernetes-sigs.github.io/aws-ebs-csi-driver")
    chart_version         = optional(string, "2.64.0")
    default_storage_class = optional(bool, true)
  })
  default = null

  validation {
    condition     = var.ebs_csi_driver == null || var.service_accounts != null
    error_message = "The driver needs a role of its own. Add service_accounts = {}."
  }
}

variable "cluster_autoscaler" {
  description = "cluster-autoscaler for the groups of workers. `{}` installs it. The image's tag follows `kubernetes_version` by default."
  type = object({
    chart_repository = optional(string, "https://kubernetes.github.io/autoscaler")
    chart_version    = optional(string, "9.59.0")
    image            = optional(string, "registry.k8s.io/autoscaling/cluster-autoscaler")
    image_tag        = optional(string)
  })
  default = null

  validation {
    condition     = var.cluster_autoscaler == null || var.service_accounts != null
    error_message = "The autoscaler needs a role of its own. Add service_accounts = {}."
  }
}

variable "chart_values" {
  description = "Values by chart. An entry is merged over the module's own for its add-ons, and replaces them for the ingress controller."
  type        = any
  default     = {}
}

variable "additional_manifest" {
  description = "Objects to apply to the cluster, as YAML. One that is taken out is deleted there."
  type        = string
  default     = null
}

variable "manifests" {
  description = "More such YAML, by name, so that a plan shows only the entry that changed."
  type        = map(string)
  default     = {}
}

variable "sensitive_manifest" {
  description = "Whether a plan shows only the kind and name of each of those objects. A Secret's values are hidden in any case."
  type        = bool
  default     = null
}
