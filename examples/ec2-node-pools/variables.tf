variable "name" {
  description = "The cluster's name, which starts every other name."
  type        = string
  default     = "ec2-pools"
}

variable "kubernetes_version" {
  description = "An RKE2 release that this Rancher offers."
  type        = string
  default     = "v1.31.1+rke2r1"
}

variable "pools" {
  description = "The pools by name. Servers run etcd and the control plane; the others are workers."
  type        = map(object({ instance_type = string, quantity = number, servers = optional(bool, false) }))
  default = {
    servers = { instance_type = "m6i.large", quantity = 3, servers = true }
    workers = { instance_type = "m6i.xlarge", quantity = 2 }
  }
}

variable "ami" {
  description = "An Ubuntu image in the region. Changing it rebuilds every machine."
  type        = string
}

variable "network" {
  description = "Where the machines run. The zone is a letter, and must be the subnet's."
  type        = object({ region = string, zone = string, vpc_id = string, subnet_id = string })
}

variable "security_group" {
  description = "The name of a group in the VPC with the rules that the README lists, or rancher-nodes to have Rancher make one that is open to the internet."
  type        = string
  nullable    = false
}

variable "aws_access_key" {
  description = "The access key id with which Rancher creates instances."
  type        = string
  ephemeral   = true
}

variable "aws_secret_key" {
  description = "The secret of that key."
  type        = string
  ephemeral   = true
  sensitive   = true
}

variable "registry" {
  description = "The host name of a private registry."
  type        = string
}

variable "registry_username" {
  description = "The user with which nodes pull from the registry."
  type        = string
}

variable "registry_password" {
  description = "That user's password."
  type        = string
  ephemeral   = true
  sensitive   = true
}

variable "secrets_version" {
  description = "Raise it to send the AWS key and the registry login again."
  type        = number
  default     = 1
}

variable "deletion_protection" {
  description = "Apply false before destroying the cluster."
  type        = bool
  default     = true
}
