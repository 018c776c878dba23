variable "labels" {
  description = "Labels of the cluster in Rancher."
  type        = map(string)
  default     = {}
}

variable "annotations" {
  description = "Annotations of the cluster in Rancher."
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
  description = "When to snapshot etcd, how many to keep in S3 for all servers together and on each one's disk, whether a destroy deletes them, and a key other than S3's own."
  type = object({
    schedule      = optional(string, "0 */6 * * *")
    retention     = optional(number, 20)
    force_destroy = optional(bool, false)
    kms_key_arn   = optional(string)
  })
  default  = {}
  nullable = false

  validation {
    condition     = var.snapshots.retention >= 1 && floor(var.snapshots.retention) == var.snapshots.retention
    error_message = "Use a retention of 1 or more, as a whole number. Rancher reads 0 as RKE2's default of 5."
  }

  validation {
    condition     = alltrue([for arn in var.snapshots.kms_key_arn[*] : can(regex("^arn:[^:]+:kms:[^:]+:\\d{12}:key/", arn))])
    error_message = "Give kms_key_arn the ARN of a key. An id or an alias does not work in an IAM policy."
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

# These have the names and the shapes of the arguments of rke2_cluster_v2.

variable "operations" {
  description = "Snapshots, restores and rotations. Each runs once whenever its `generation` rises."
  type = object({
    etcd_snapshot_create   = optional(object({ generation = number }))
    etcd_snapshot_restore  = optional(object({ generation = number, name = string, restore_rke_config = optional(string) }))
    rotate_certificates    = optional(object({ generation = number, services = optional(list(string)) }))
    rotate_encryption_keys = optional(object({ generation = number }))
  })
  default  = {}
  nullable = false
}

variable "agent_env_vars" {
  description = "Variables of Rancher's agents and of RKE2, by name. Those of a proxy reach the module's add-ons too. Without this input, nodes get the variables that the cluster has in Rancher."
  type        = map(string)
  default     = null

  validation {
    condition = !anytrue([for name in keys(coalesce(var.agent_env_vars, {})) : contains(["HTTP_PROXY", "HTTPS_PROXY"], upper(name))]) || anytrue([
      for name, value in coalesce(var.agent_env_vars, {}) : upper(name) == "NO_PROXY" && strcontains(value, "169.254.")
    ])
    error_message = "Add 169.254.169.254 to NO_PROXY, with the ranges of the VPC, the pods and the Services. Otherwise RKE2 and the cloud controller ask the proxy for the instance's role."
  }
}

variable "default_pod_security_admission_configuration_template_name" {
  description = "A pod security template, such as rancher-restricted."
  type        = string
  default     = null
}

variable "local_auth_endpoint" {
  description = "The API without Rancher in between, optionally behind a load balancer. `fqdn` is then your own name for that balancer, without a port."
  type = object({
    fqdn     = optional(string)
    ca_certs = optional(string)
    load_balancer = optional(object({
      subnet_ids   = list(string)
      source_cidrs = list(string)
      internal     = optional(bool, true)
    }))
  })
  default = null

  validation {
    condition     = alltrue([for cidr in try(var.local_auth_endpoint.load_balancer.source_cidrs, []) : can(cidrnetmask(cidr))])
    error_message = "Give each of source_cidrs as an IPv4 range, such as 10.0.0.0/8."
  }

  validation {
    condition     = try(var.local_auth_endpoint.load_balancer, null) == null || var.servers.count > 1
    error_message = "A load balancer for the API needs three servers or more, since a roll takes one out of it."
  }

  validation {
    condition     = try(var.local_auth_endpoint.load_balancer, null) == null || !can(regex("[:/]", var.local_auth_endpoint.fqdn))
    error_message = "Give fqdn as a host name alone. The load balancer's port is 6443."
  }
}

variable "registries" {
  description = "Mirrors of image registries, and how to log in to a registry and trust it."
  type = object({
    mirrors = optional(list(object({
      hostname  = string
      endpoints = optional(list(string))
      rewrites  = optional(map(string))
    })), [])
    configs = optional(list(object({
      hostname                = string
      auth_config_secret_name = optional(string)
      tls_secret_name         = optional(string)
      ca_bundle               = optional(string)
      insecure                = optional(bool)
    })), [])
  })
  default = null
}

variable "machine_selector_config" {
  description = "Settings for some nodes, each `config` as YAML. A group's `labels` are on its Machines, so a selector can pick it."
  type = list(object({
    config = string
    machine_label_selector = optional(object({
      match_labels      = optional(map(string))
      match_expressions = optional(list(object({ key = string, operator = string, values = optional(list(string)) })), [])
    }))
  }))
  default  = []
  nullable = false

  validation {
    condition     = alltrue([for entry in var.machine_selector_config : can(keys(yamldecode(entry.config)))])
    error_message = "Give each config as a YAML object, such as the result of yamlencode()."
  }
}

variable "machine_selector_files" {
  description = "Files for some nodes, from Secrets or ConfigMaps in Rancher."
  type = list(object({
    file_sources = list(object({
      secret = optional(object({
        name                = string
        default_permissions = optional(string)
        items               = list(object({ key = string, path = string, permissions = optional(string), dynamic = optional(bool), hash = optional(string) }))
      }))
      configmap = optional(object({
        name                = string
        default_permissions = optional(string)
        items               = list(object({ key = string, path = string, permissions = optional(string), dynamic = optional(bool), hash = optional(string) }))
      }))
    }))
    machine_label_selector = optional(object({
      match_labels      = optional(map(string))
      match_expressions = optional(list(object({ key = string, operator = string, values = optional(list(string)) })), [])
    }))
  }))
  default  = []
  nullable = false
}
