output "issuer_url" {
  description = "The issuer, for the API server's flag service-account-issuer."
  value       = local.issuer
  depends_on  = [aws_iam_openid_connect_provider.this]
}

output "provider_arn" {
  description = "The issuer in IAM, for the trust policies of further roles."
  value       = aws_iam_openid_connect_provider.this.arn
}

output "bucket" {
  description = "The bucket that holds the issuer's documents."
  value       = aws_s3_bucket.issuer.bucket
}

output "jwks_key" {
  description = "The object that must hold the cluster's public keys."
  value       = local.jwks_key
}

output "role_arns" {
  description = "The roles, by the keys of `roles`."
  value = {
    for key, name in local.role_names :
    key => "arn:${data.aws_partition.this.partition}:iam::${data.aws_caller_identity.this.account_id}:role${var.path}${name}"
  }
  depends_on = [aws_iam_role_policy.this, aws_iam_role_policy_attachment.this]
}
