variable "access_key" {
  type = string
}

variable "secret_key" {
  type      = string
  ephemeral = true
}

resource "rke2_cloud_credential" "aws" {
  name = "aws"

  amazonec2_credential_config {
    access_key = var.access_key

    # Never stored by Terraform. To rotate it, raise the version.
    secret_key_wo         = var.secret_key
    secret_key_wo_version = 1
  }
}
