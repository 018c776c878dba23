output "cluster_id" {
  description = "The cluster's `namespace/name`. What uses it waits until the nodes are ready."
  value       = module.rancher.cluster_id
}

output "worker_group_name" {
  description = "The workers' autoscaling group, for a scaling policy."
  value       = aws_autoscaling_group.nodes["worker"].name
}

output "security_group_id" {
  description = "The nodes' security group, for further rules."
  value       = aws_security_group.nodes.id
}

output "role_names" {
  description = "The IAM roles, under `server` and `worker`, for further policies."
  value       = { for group, role in aws_iam_role.nodes : group => role.name }
}

output "snapshot_bucket" {
  description = "The bucket that holds the etcd snapshots."
  value       = aws_s3_bucket.snapshots.bucket
}
