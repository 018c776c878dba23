data "rke2_cloud_credential" "aws" {
  name = "aws"
}

output "cloud_credential_secret_name" {
  value = data.rke2_cloud_credential.aws.id
}
