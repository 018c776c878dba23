# The required inputs, and those for all of AWS. The other files of variables have the rest.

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

  validation {
    condition     = startswith(var.vpc_id, "vpc-")
    error_message = "Give the id of a VPC, such as vpc-0123456789abcdef0."
  }
}

variable "subnet_ids" {
  description = "Subnets in three zones, with a route to Rancher and the internet, for groups that name none."
  type        = list(string)

  validation {
    condition     = alltrue([for id in var.subnet_ids : startswith(id, "subnet-")])
    error_message = "Give the ids of subnets, such as subnet-0123456789abcdef0."
  }
}

variable "ami_id" {
  description = "The image of groups that name none. The README says what it needs."
  type        = string

  validation {
    condition     = startswith(var.ami_id, "ami-")
    error_message = "Give the id of an image, such as ami-0123456789abcdef0."
  }
}

variable "token" {
  description = "The registration token's lifetime (by default a year), how long before its end an apply renews it (by default a quarter of that), and a key other than SSM's own."
  type = object({
    ttl          = optional(string)
    renew_before = optional(string)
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

variable "iam" {
  description = "The path and permissions boundary of every role, and whether nodes may use Session Manager, whose agent the image must have."
  type = object({
    path                 = optional(string, "/")
    permissions_boundary = optional(string)
    session_manager      = optional(bool, false)
  })
  default  = {}
  nullable = false

  validation {
    condition     = can(regex("^/(\\S+/)?$", var.iam.path))
    error_message = "Give a path that starts and ends with a slash, such as /kubernetes/."
  }

  validation {
    condition     = alltrue([for arn in var.iam.permissions_boundary[*] : can(regex("^arn:[^:]+:iam::[^:]+:policy/", arn))])
    error_message = "Give permissions_boundary the ARN of a policy, and not its name."
  }
}

variable "volume_kms_key_arn" {
  description = "The key of the nodes' volumes and of the StorageClass. Its policy must admit the role AWSServiceRoleForAutoScaling."
  type        = string
  default     = null

  validation {
    condition     = alltrue([for arn in var.volume_kms_key_arn[*] : can(regex("^arn:[^:]+:kms:[^:]+:\\d{12}:key/", arn))])
    error_message = "Give the ARN of a key. An id or an alias does not work in an IAM policy."
  }
}
