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
    paused             = optional(bool, false)
    tags               = optional(map(string), {})
  })
  default  = {}
  nullable = false

  validation {
    condition     = contains([1, 3, 5, 7], var.servers.count)
    error_message = "Use a count of 1, 3, 5 or 7: an even number of etcd members survives no more failures."
  }

  validation {
    condition     = alltrue([for taint in coalesce(var.servers.taints, []) : can(regex("^[^=:]+(=[^=:]*)?:(NoSchedule|PreferNoSchedule|NoExecute)$", taint))])
    error_message = "Write each taint as key=value:Effect or key:Effect, such as dedicated=batch:NoSchedule."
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
    max_surge           = optional(number)       # How many a roll replaces at once; by default a tenth.
    termination_seconds = optional(number, 300)  # How long a node has to drain on scale-in.
    paused              = optional(bool, false)  # Stops the group's roll.
    autoscale           = optional(bool, true)   # Whether cluster_autoscaler may scale it.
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

  validation {
    condition     = alltrue([for taint in flatten([for group in var.worker_groups : coalesce(group.taints, [])]) : can(regex("^[^=:]+(=[^=:]*)?:(NoSchedule|PreferNoSchedule|NoExecute)$", taint))])
    error_message = "Write each taint as key=value:Effect or key:Effect, such as dedicated=batch:NoSchedule."
  }

  validation {
    condition     = alltrue([for group in var.worker_groups : group.termination_seconds >= 30 && group.termination_seconds <= 7200])
    error_message = "Give a termination_seconds from 30 to 7200, which is what AWS allows a lifecycle hook."
  }
}

variable "roll_servers" {
  description = "Whether an apply replaces outdated servers, one at a time after a snapshot. Otherwise it only warns of them."
  type        = bool
  default     = true
}

variable "node_replacement" {
  description = "Arguments of every `rke2_node_group`, with its defaults. `timeout` limits one group's whole roll, or its destroy."
  type = object({
    join_timeout           = optional(string)
    drain_timeout          = optional(string)
    dead_after             = optional(string)
    timeout                = optional(string)
    remove_on_destroy      = optional(bool)
    allow_unsafe_changes   = optional(set(string))
    paused                 = optional(bool, false)
    deregistration_seconds = optional(number, 180) # How long load balancers get to let go of a node.
  })
  default  = {}
  nullable = false

  validation {
    condition     = can(regex("^\\d+$", var.node_replacement.deregistration_seconds)) && var.node_replacement.deregistration_seconds <= 3600
    error_message = "Give deregistration_seconds as a whole number from 0 to 3600."
  }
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
