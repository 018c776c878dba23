# What moto reads back otherwise than AWS does.

resource "aws_vpc_security_group_ingress_rule" "between_nodes" {
  lifecycle {
    ignore_changes = [description, referenced_security_group_id]
  }
}

resource "aws_autoscaling_lifecycle_hook" "drain" {
  lifecycle {
    ignore_changes = [notification_target_arn, role_arn]
  }
}

resource "aws_autoscaling_lifecycle_hook" "ready" {
  lifecycle {
    ignore_changes = [notification_target_arn, role_arn]
  }
}
