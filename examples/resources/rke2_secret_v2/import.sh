# cluster_id.namespace/name
terraform import rke2_secret_v2.audit_policy local.fleet-default/audit-policy
