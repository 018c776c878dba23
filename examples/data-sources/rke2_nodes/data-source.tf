data "rke2_nodes" "workers" {
  cluster_id = "fleet-default/edge"
  role       = "worker"
}

output "worker_addresses" {
  value = flatten([for node in data.rke2_nodes.workers.nodes : node.internal_addresses if node.ready])
}

output "workers_in_trouble" {
  value = { for node in data.rke2_nodes.workers.nodes : node.machine_name => node.message if !node.ready }
}
