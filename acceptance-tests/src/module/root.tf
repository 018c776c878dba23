terraform {
  required_providers {
    aws  = { source = "hashicorp/aws" }
    rke2 = { source = "terraform.local/local/rke2" }
  }
}

provider "aws" {
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  max_retries                 = 1
}

output "edge" {
  value = module.edge
}
