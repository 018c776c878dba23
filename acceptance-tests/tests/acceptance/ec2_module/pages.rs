//! The configurations on the module's pages.

use std::fs;

use acceptance_tests::{Cli, Workspace, shared};

const VARIABLES: &str = r#"
variable "ami_id" {}
variable "arm_ami_id" {}
variable "vpc_id" {}
variable "subnet_ids" {}
"#;

const CALLS: &str = r#"
terraform {
  required_providers {
    aws  = { source = "hashicorp/aws" }
    rke2 = { source = "terraform.local/local/rke2" }
  }
}

module "guide" {
  source     = "./guide"
  ami_id     = var.ami_id
  vpc_id     = var.vpc_id
  subnet_ids = var.subnet_ids
}

module "readme" {
  source     = "./readme"
  ami_id     = var.ami_id
  arm_ami_id = var.arm_ami_id
  vpc_id     = var.vpc_id
  subnet_ids = var.subnet_ids
}
"#;

/// The first configuration on a page, calling the copy of `modules/ec2`.
fn configuration_in(page: &str) -> String {
    let text = fs::read_to_string(shared::checkout().join(page)).unwrap();
    let (_, rest) = text.split_once("```terraform").unwrap();
    let (hcl, _) = rest.split_once("```").unwrap();
    hcl.replace("./modules/ec2", "../ec2")
}

/// `validate` does not configure the AWS provider, so it calls nothing.
#[test]
fn the_module_and_its_pages_are_valid_for_the_aws_provider() {
    let readme = configuration_in("modules/ec2/README.md") + VARIABLES;
    let terraform = Workspace::offline(Cli::Terraform);
    terraform
        .copy_from("modules")
        .write_file("guide/main.tf", configuration_in("docs/guides/ec2.md"))
        .write_file("readme/main.tf", readme)
        .write(format!("{VARIABLES}{CALLS}"));
    terraform.run(&["get"]).succeeds();
    terraform.validate().succeeds().has_no_warnings();
}
