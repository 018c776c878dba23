terraform {
  required_providers {
    rke2 = {
      # Put there by `terraform-provider-rke2 install`.
      source = "terraform.local/local/rke2"
    }
  }
}

# The API token is read from RANCHER_TOKEN_KEY, which keeps it out of the configuration.
provider "rke2" {
  api_url = "https://rancher.example.com"
}
