//! Serves the provider when Terraform starts the binary, and runs a subcommand when a person does.

use std::process::ExitCode;
use std::sync::Arc;

use terraform_provider_rke2::provider::Rke2Provider;
use terraform_provider_rke2::{cli, plugin};

fn main() -> ExitCode {
    if plugin::is_launched_by_terraform() {
        cli::exit(plugin::serve(Arc::new(Rke2Provider::default())).map_err(Into::into))
    } else {
        cli::run()
    }
}
