data "rke2_versions" "this" {}

# Since August 2025 RKE2 has a separate limit for S3, which in many releases defaults to 5 whatever
# snapshot_retention is. Rancher passes it on from 2.14. Before that, each server gets it in a file,
# which an RKE2 that lacks the setting passes over.
locals {
  # A build without numbers comes from Rancher's main branch.
  rancher_minor              = try(tonumber(regex("^v?2\\.(\\d+)", data.rke2_versions.this.rancher_version)[0]), 99)
  rancher_takes_s3_retention = local.rancher_minor >= 14

  rke2_numbers = [for part in regex("^v\\d+\\.(\\d+)\\.(\\d+)", var.kubernetes_version) : tonumber(part)]
  rke2_takes_s3_retention = local.rke2_numbers[0] >= 34 || (
    local.rke2_numbers[1] >= lookup({ 31 = 12, 32 = 8, 33 = 4 }, local.rke2_numbers[0], 999)
  )

  s3_retention = local.rancher_takes_s3_retention && local.rke2_takes_s3_retention ? var.snapshots.retention : null

  # The name sorts before Rancher's own file, which therefore wins once it has the setting.
  s3_retention_commands = <<-SHELL
    directory=$${RKE2_USER_DATA_ROOT:-}/etc/rancher/rke2/config.yaml.d
    mkdir -p "$directory"
    echo 'etcd-s3-retention: ${var.snapshots.retention}' >"$directory/40-s3-retention.yaml"
  SHELL

  before_servers = local.rancher_takes_s3_retention ? var.servers.before : join("", compact([local.s3_retention_commands, var.servers.before]))

  snapshot_permissions = concat(
    [
      { Action = ["s3:GetBucketLocation", "s3:ListBucket"], Resource = aws_s3_bucket.snapshots.arn },
      {
        Action   = ["s3:AbortMultipartUpload", "s3:DeleteObject", "s3:GetObject", "s3:PutObject"]
        Resource = "${aws_s3_bucket.snapshots.arn}/*"
      },
    ],
    [for key in var.snapshots.kms_key_arn[*] : { Action = ["kms:Decrypt", "kms:GenerateDataKey"], Resource = key }],
  )
}

# Local snapshots vanish with their instances. These hold every Secret of the cluster; a new bucket
# is private and encrypted. Without force_destroy, it outlives a destroy until someone empties it.
resource "aws_s3_bucket" "snapshots" {
  bucket_prefix = "${var.name}-etcd-"
  force_destroy = var.snapshots.force_destroy
  tags          = var.tags
}

resource "aws_s3_bucket_policy" "snapshots" {
  bucket = aws_s3_bucket.snapshots.id

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Deny"
      Principal = "*"
      Action    = "s3:*"
      Resource  = [aws_s3_bucket.snapshots.arn, "${aws_s3_bucket.snapshots.arn}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }]
  })
}

resource "aws_s3_bucket_server_side_encryption_configuration" "snapshots" {
  bucket = aws_s3_bucket.snapshots.id

  rule {
    bucket_key_enabled = var.snapshots.kms_key_arn != null

    apply_server_side_encryption_by_default {
      sse_algorithm     = var.snapshots.kms_key_arn == null ? "AES256" : "aws:kms"
      kms_master_key_id = var.snapshots.kms_key_arn
    }
  }
}

resource "aws_s3_bucket_versioning" "snapshots" {
  bucket = aws_s3_bucket.snapshots.id

  versioning_configuration {
    status = "Enabled"
  }
}

# RKE2 prunes old snapshots. What it deletes can be recovered for two more weeks.
resource "aws_s3_bucket_lifecycle_configuration" "snapshots" {
  bucket = aws_s3_bucket_versioning.snapshots.bucket

  rule {
    id     = "expire-pruned-snapshots"
    status = "Enabled"

    filter {}

    noncurrent_version_expiration {
      noncurrent_days = 14
    }

    expiration {
      expired_object_delete_marker = true
    }

    abort_incomplete_multipart_upload {
      days_after_initiation = 1
    }
  }
}
