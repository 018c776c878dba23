resource "rke2_load_balancer_address" "shop" {
  cluster_id = "fleet-default/edge"
  namespace  = "shop"
  service    = "frontend"
}

# The target of a CNAME or an alias record.
output "address" {
  value = rke2_load_balancer_address.shop.address
}
