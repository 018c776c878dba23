variable "name" {
  description = "The cluster's name, and the start of each AWS name."
  type        = string

  validation {
    condition     = can(regex("^[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?$", var.name))
    error_message = "Use up to 30 lower-case letters, digits and hyphens, so that the bucket's name fits."
  }
}

variable "kubernetes_version" {
  description = "An RKE2 release that Rancher offers, such as v1.34.3+rke2r1."
  type        = string

  validation {
    condition     = can(regex("^v\\d+\\.\\d+\\.\\d+\\+rke2r\\d+$", var.kubernetes_version))
    error_message = "Name an RKE2 release in full, such as v1.34.3+rke2r1."
  }
}

variable "vpc_id" {
  description = "The VPC for the nodes."
  type        = string
}

variable "subnet_ids" {
  description = "Subnets in three zones, with a route to Rancher and the internet, for groups that name none."
  type        = list(string)
}

variable "ami_id" {
  description = "The image of groups that name none. The README says what it needs."
  type        = string
}

# Nodes

variable "servers" {
  description = "The nodes that run etcd and the control plane. The attributes are as in `worker_groups`."
  type = object({
    count              = optional(number, 3)
    instance_type      = optional(string, "m6i.large")
    ami_id             = optional(string)
    subnet_ids         = optional(list(string))
    security_group_ids = optional(list(string), [])
    volume_size        = optional(number, 80)
    labels             = optional(map(string))
    taints             = optional(list(string))
    before             = optional(string)
    after              = optional(string)
    tags               = optional(map(string), {})
  })
  default  = {}
  nullable = false

  validation {
    condition     = contains([1, 3, 5, 7], var.servers.count)
    error_message = "Use a count of 1, 3, 5 or 7: an even number of etcd members survives no more failures."
  }
}

variable "worker_groups" {
  description = "The groups of workers, by name."
  type = map(object({
    min_size            = optional(number, 2)
    max_size            = optional(number, 10)
    instance_types      = optional(list(string), ["m6i.xlarge"]) # In order of preference, unless spot.
    spot                = optional(bool, false)
    ami_id              = optional(string)
    subnet_ids          = optional(list(string))
    security_group_ids  = optional(list(string), []) # Beside the module's own.
    target_group_arns   = optional(set(string))
    volume_size         = optional(number, 80) # GiB.
    labels              = optional(map(string))
    taints              = optional(list(string)) # key=value:Effect or key:Effect.
    before              = optional(string)       # Commands to run before the node registers,
    after               = optional(string)       # and after.
    max_surge           = optional(number)       # How many a roll replaces at once; by default 1.
    termination_seconds = optional(number, 300)  # How long a node has to drain on scale-in.
    tags                = optional(map(string), {})
  }))
  default  = { worker = {} }
  nullable = false

  validation {
    condition     = alltrue([for name in keys(var.worker_groups) : name != "server" && can(regex("^[a-z0-9][a-z0-9-]{0,29}$", name))])
    error_message = "Name each group with up to 30 lower-case letters, digits and hyphens. The name server is taken."
  }

  validation {
    condition     = anytrue([for group in var.worker_groups : group.min_size >= 1])
    error_message = "Give some group a min_size of 1 or more: Rancher provisions nothing until there is a worker."
  }

  validation {
    condition     = alltrue([for group in var.worker_groups : group.min_size <= group.max_size && length(group.instance_types) > 0])
    error_message = "Each group needs an instance type, and a max_size (by default 10) that is not below its min_size."
  }
}

variable "roll_servers" {
  description = "Whether an apply replaces outdated servers, one at a time after a snapshot. Otherwise it only warns of them."
  type        = bool
  default     = false
}

variable "node_replacement" {
  description = "Arguments of every `rke2_node_group`, with its defaults. `timeout` limits one group's whole roll, or its destroy."
  type = object({
    join_timeout         = optional(string)
    drain_timeout        = optional(string)
    dead_after           = optional(string)
    timeout              = optional(string)
    remove_on_destroy    = optional(bool)
    allow_unsafe_changes = optional(set(string))
  })
  default  = {}
  nullable = false
}

variable "health_check" {
  description = "The block `health_check` of the cluster and of every node group. The check runs without it too."
  type = object({
    namespaces = optional(set(string))
    soak       = optional(string)
    timeout    = optional(string)
    on_failure = optional(string)
  })
  default = null
}

variable "token" {
  description = "The registration token's lifetime (by default a year), how long before its end an apply renews it, and a key other than SSM's own."
  type = object({
    ttl          = optional(string)
    renew_before = optional(string, "2160h")
    kms_key_arn  = optional(string)
  })
  default  = {}
  nullable = false
}

variable "tags" {
  description = "Tags for what is created in AWS."
  type        = map(string)
  default     = {}
}

# The cluster

variable "labels" {
  description = "Labels of the cluster in Rancher."
  type        = map(string)
  default     = {}
}

variable "machine_global_config" {
  description = "RKE2's settings, as an object. The module sets those of the cloud provider; `cni` defaults to canal."
  type        = any
  default     = {}
}

variable "upgrade_strategy" {
  description = "How Rancher restarts nodes in place. Servers go one at a time. The last four are drain options."
  type = object({
    worker_concurrency    = optional(string, "1")
    drain_servers         = optional(bool, true)
    drain_workers         = optional(bool, true)
    delete_empty_dir_data = optional(bool, true) # Rancher's own pods have such volumes.
    force                 = optional(bool, false)
    grace_period          = optional(number, -1)
    timeout               = optional(number, 600)
  })
  default  = {}
  nullable = false
}

variable "snapshot_before_upgrade" {
  description = "Whether a change of `kubernetes_version` takes a snapshot first."
  type        = bool
  default     = true
  nullable    = false
}

variable "snapshots" {
  description = "When to snapshot etcd, how many to keep in S3 for all servers together and on each one's disk, and whether a destroy deletes them."
  type = object({
    schedule      = optional(string, "0 */6 * * *")
    retention     = optional(number, 20)
    force_destroy = optional(bool, false)
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.snapshots.retention >= 1 && floor(var.snapshots.retention) == var.snapshots.retention
    error_message = "Use a retention of 1 or more, as a whole number. Rancher reads 0 as RKE2's default of 5."
  }
}

variable "wait_for_rollout" {
  description = "Whether an apply waits until a change has reached the nodes. By default it does once the cluster has run."
  type        = bool
  default     = null
}

variable "timeouts" {
  description = "How long to wait for the cluster and its first nodes, for a change, and for its deletion."
  type = object({
    create = optional(string)
    update = optional(string, "2h")
    delete = optional(string)
  })
  default  = {}
  nullable = false
}

variable "deletion_protection" {
  description = "Refuses a plan that would destroy or replace the cluster or its servers' group. Apply false before destroying the cluster."
  type        = bool
  default     = true
}

variable "allow_unsafe_changes" {
  description = "Changes of the cluster to allow that are otherwise refused, as on `rke2_cluster_v2`."
  type        = set(string)
  default     = null
}

variable "ignored_disruption_budgets" {
  description = "Budgets that the pre-flight check of upgrades and rolls passes over, such as `longhorn-system/*`."
  type        = set(string)
  default     = null
}

# Add-ons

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
    subnet_ids   = list(string)
    source_cidrs = list(string)
    internal     = optional(bool, true)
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
}

variable "cloud_controller" {
  description = "Where the AWS cloud controller comes from. The image's tag follows `kubernetes_version` by default."
  type = object({
    chart_repository = optional(string, "https://kubernetes.github.io/cloud-provider-aws")
    chart_version    = optional(string, "0.0.11")
    image            = optional(string, "registry.k8s.io/provider-aws/cloud-controller-manager")
    image_tag        = optional(string)
  })
  default  = {}
  nullable = false
}

variable "chart_values" {
  description = "Values for RKE2's bundled charts, as an object keyed by chart. An entry replaces the module's own for that chart."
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
