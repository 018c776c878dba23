variable "template_version" {
  description = "The latest_version of the group's aws_launch_template."
  type        = number
}

variable "template_hash" {
  description = "A hash of that template's arguments, apart from its tags."
  type        = string
}

resource "rke2_node_group" "workers" {
  cluster_id              = "fleet-default/prod"
  autoscaling_group_name  = "prod-workers"
  launch_template_version = var.template_version
  launch_template_hash    = var.template_hash
}
