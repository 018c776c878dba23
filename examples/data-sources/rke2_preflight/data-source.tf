check "prod_can_be_upgraded" {
  data "rke2_preflight" "prod" {
    cluster_id                 = "fleet-default/prod"
    kubernetes_version         = "v1.32.5+rke2r1"
    ignored_disruption_budgets = ["shop/*"]
  }

  assert {
    condition     = length(data.rke2_preflight.prod.findings) == 0
    error_message = join("\n", data.rke2_preflight.prod.findings[*].message)
  }
}
