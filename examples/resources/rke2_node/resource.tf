variable "servers" {
  description = "The node name of each host, by rack. Take it from the host's resource, which is then destroyed after its node."
  type        = map(string)
}

resource "rke2_node" "server" {
  for_each = var.servers

  cluster_id = "fleet-default/prod"
  node_name  = each.value

  labels = { "example.com/rack" = each.key }
  taints = ["CriticalAddonsOnly=true:NoSchedule"]

  # The new server joins before the old one is drained and removed. For a host that keeps its name
  # when it is rebuilt, write replace_triggered_by = [THE_HOST.id] instead.
  lifecycle {
    create_before_destroy = true
  }
}
