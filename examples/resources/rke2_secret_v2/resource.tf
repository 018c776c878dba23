variable "registry_password" {
  type      = string
  ephemeral = true
}

# For a registry's auth_config_secret_name. Terraform never stores the data.
resource "rke2_secret_v2" "registry" {
  cluster_id      = "local"
  namespace       = "fleet-default"
  name            = "registry-login"
  type            = "kubernetes.io/basic-auth"
  data_wo         = { username = "robot", password = var.registry_password }
  data_wo_version = 1
}

# For machine_selector_files, which Rancher allows only to the clusters named here.
resource "rke2_secret_v2" "audit_policy" {
  cluster_id          = "local"
  namespace           = "fleet-default"
  name                = "audit-policy"
  authorized_clusters = ["prod", "staging"]

  data = {
    "policy.yaml" = yamlencode({
      apiVersion = "audit.k8s.io/v1"
      kind       = "Policy"
      rules      = [{ level = "Metadata" }]
    })
  }
}
