variable "name" {
  description = "The cluster's name."
  type        = string
}

variable "roles" {
  description = "The service account that may assume each role, and the role's policies."
  type = map(object({
    namespace   = string
    name        = string
    policy      = optional(string)
    policy_arns = optional(map(string), {})
  }))
}

variable "cloudfront" {
  description = "A distribution that serves the bucket, which then stays private."
  type        = object({ url = string, distribution_arn = string })
  default     = null
}

variable "path" {
  description = "The path of the roles."
  type        = string
  default     = "/"
}

variable "permissions_boundary" {
  description = "The ARN of the roles' permissions boundary."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for what is created."
  type        = map(string)
  default     = {}
}
