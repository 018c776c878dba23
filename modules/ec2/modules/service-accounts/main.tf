# An OpenID Connect issuer in S3 that IAM trusts, and a role for each service account. The caller
# publishes the cluster's keys at jwks_key.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}
data "aws_region" "this" {}

# Every name is worked out here, so that a plan shows the cluster's new flags and manifest.
locals {
  place  = "${data.aws_caller_identity.this.account_id}/${data.aws_region.this.region}/${var.name}"
  bucket = "${var.name}-oidc-${substr(sha256(local.place), 0, 16)}"
  issuer = try(var.cloudfront.url, "https://${local.bucket}.s3.${data.aws_region.this.region}.${data.aws_partition.this.dns_suffix}")

  discovery_key = ".well-known/openid-configuration"
  jwks_key      = "openid/v1/jwks"

  role_names = { for key in keys(var.roles) : key => "${substr("${var.name}-${key}", 0, 55)}-${substr(sha256("${local.place}/${key}"), 0, 8)}" }
}

resource "aws_s3_bucket" "issuer" {
  bucket = local.bucket
  tags   = var.tags
}

resource "aws_s3_bucket_public_access_block" "issuer" {
  bucket                  = aws_s3_bucket.issuer.id
  block_public_acls       = true
  ignore_public_acls      = true
  block_public_policy     = var.cloudfront != null
  restrict_public_buckets = var.cloudfront != null
}

# STS reads the two documents without credentials. They hold only public keys.
resource "aws_s3_bucket_policy" "issuer" {
  bucket = aws_s3_bucket_public_access_block.issuer.bucket

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      merge(
        {
          Effect    = "Allow"
          Principal = "*"
          Action    = "s3:GetObject"
          Resource  = [for key in [local.discovery_key, local.jwks_key] : "${aws_s3_bucket.issuer.arn}/${key}"]
        },
        [for cloudfront in var.cloudfront[*] : {
          Principal = { Service = "cloudfront.amazonaws.com" }
          Condition = { StringEquals = { "aws:SourceArn" = cloudfront.distribution_arn } }
        }]...
      ),
      {
        Effect    = "Deny"
        Principal = "*"
        Action    = "s3:*"
        Resource  = [aws_s3_bucket.issuer.arn, "${aws_s3_bucket.issuer.arn}/*"]
        Condition = { Bool = { "aws:SecureTransport" = "false" } }
      },
    ]
  })
}

resource "aws_s3_object" "discovery" {
  bucket       = aws_s3_bucket_policy.issuer.bucket
  key          = local.discovery_key
  content_type = "application/json"

  content = jsonencode({
    issuer                                = local.issuer
    jwks_uri                              = "${local.issuer}/${local.jwks_key}"
    response_types_supported              = ["id_token"]
    subject_types_supported               = ["public"]
    id_token_signing_alg_values_supported = ["RS256"]
    claims_supported                      = ["aud", "exp", "iat", "iss", "sub"]
  })
}

resource "aws_iam_openid_connect_provider" "this" {
  url            = local.issuer
  client_id_list = ["sts.amazonaws.com"]
  tags           = var.tags

  depends_on = [aws_s3_object.discovery]
}

resource "aws_iam_role" "this" {
  for_each = var.roles

  name                 = local.role_names[each.key]
  path                 = var.path
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = aws_iam_openid_connect_provider.this.arn }
      Condition = {
        StringEquals = {
          "${trimprefix(local.issuer, "https://")}:aud" = "sts.amazonaws.com"
          "${trimprefix(local.issuer, "https://")}:sub" = "system:serviceaccount:${each.value.namespace}:${each.value.name}"
        }
      }
    }]
  })
}

# It exists for every role, since a policy may not be known before the apply.
resource "aws_iam_role_policy" "this" {
  for_each = var.roles

  name = each.key
  role = aws_iam_role.this[each.key].id

  policy = coalesce(each.value.policy, jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:GetCallerIdentity", Resource = "*" }]
  }))
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each = merge([
    for key, role in var.roles : { for name, arn in role.policy_arns : "${key}/${name}" => { role = key, arn = arn } }
  ]...)

  role       = aws_iam_role.this[each.value.role].name
  policy_arn = each.value.arn
}
