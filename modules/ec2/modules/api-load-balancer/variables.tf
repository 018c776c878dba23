variable "name" {
  description = "The cluster's name."
  type        = string
}

variable "vpc_id" {
  description = "The servers' VPC."
  type        = string
}

variable "subnet_ids" {
  description = "The balancer's subnets, one in each of the servers' zones."
  type        = list(string)
}

variable "internal" {
  description = "Whether it has only private addresses."
  type        = bool
}

variable "source_cidrs" {
  description = "Who may reach it."
  type        = list(string)
}

variable "node_security_group_id" {
  description = "The servers' security group, which gets a rule for the balancer."
  type        = string
}

variable "tags" {
  description = "Tags for what is created."
  type        = map(string)
  default     = {}
}
