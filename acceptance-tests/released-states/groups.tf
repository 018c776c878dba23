# The two node groups of a cluster that is managed elsewhere. Released states were written for it,
# so what it means with these defaults never changes.

variable "workers_version" { default = 1 }

resource "rke2_node_group" "servers" {
  cluster_id              = "fleet-default/pinned"
  autoscaling_group_name  = "servers"
  launch_template_version = 1
}

resource "rke2_node_group" "workers" {
  cluster_id              = "fleet-default/pinned"
  autoscaling_group_name  = "workers"
  launch_template_version = var.workers_version
}
