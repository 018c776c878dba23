module "service_accounts" {
  source = "./modules/service-accounts"
  count  = var.service_accounts == null ? 0 : 1

  name                 = var.name
  roles                = merge(var.service_accounts.roles, local.ebs_csi_driver_role, local.cluster_autoscaler_role)
  cloudfront           = var.service_accounts.cloudfront
  path                 = var.iam.path
  permissions_boundary = var.iam.permissions_boundary
  tags                 = var.tags
}

# The cluster signs with RKE2's own key, which never leaves its servers.
resource "rke2_service_account_keys" "this" {
  count = length(module.service_accounts)

  cluster_id = rke2_cluster_v2.this.cluster_v1_id
  depends_on = [rke2_cluster_sync.this]
}

resource "aws_s3_object" "service_account_keys" {
  count = length(module.service_accounts)

  bucket       = module.service_accounts[0].bucket
  key          = module.service_accounts[0].jwks_key
  content      = rke2_service_account_keys.this[0].jwks
  content_type = "application/json"
}

locals {
  signs_for_aws = try(var.service_accounts.sign, false)

  # The first issuer signs, and the tokens of both are accepted.
  own_issuer = "https://kubernetes.default.svc.${try(var.machine_global_config["cluster-domain"], "cluster.local")}"
  issuer_settings = {
    for issuer in module.service_accounts[*].issuer_url : "kube-apiserver-arg" => concat(
      flatten([try(var.machine_global_config["kube-apiserver-arg"], [])]),
      formatlist("service-account-issuer=%s", local.signs_for_aws ? [issuer, local.own_issuer] : [local.own_issuer, issuer]),
    )
  }

  # With these, every AWS SDK in a pod assumes the role.
  pod_settings = {
    for name, arn in try(module.service_accounts[0].role_arns, {}) : name => {
      env = [
        for name, value in merge(local.proxy_env, {
          AWS_REGION                  = local.region
          AWS_ROLE_ARN                = arn
          AWS_STS_REGIONAL_ENDPOINTS  = "regional"
          AWS_WEB_IDENTITY_TOKEN_FILE = "/var/run/secrets/aws/token"
        }) : { name = name, value = value }
      ]
      volumeMounts = [{ name = "aws-token", mountPath = "/var/run/secrets/aws", readOnly = true }]
      volumes = [{
        name      = "aws-token"
        projected = { sources = [{ serviceAccountToken = { audience = "sts.amazonaws.com", path = "token" } }] }
      }]
    }
  }
}
