resource "rke2_service_account_keys" "edge" {
  cluster_id = "fleet-default/edge"
}

# Publish this at the jwks_uri of the cluster's issuer.
output "jwks" {
  value = rke2_service_account_keys.edge.jwks
}
