output "dns_name" {
  description = "The balancer's own name."
  value       = aws_lb.this.dns_name
}

output "zone_id" {
  description = "The hosted zone of that name, for an alias record."
  value       = aws_lb.this.zone_id
}

output "target_group_arn" {
  description = "The target group for the servers."
  value       = aws_lb_target_group.this.arn
}
