//! What the binary does when a person runs it: a file for each subcommand.

mod check;
mod connection;
mod install;
mod outcome;
mod remove_node;

pub use outcome::{Outcome, exit};

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const ABOUT: &str = "\
A Terraform and OpenTofu provider for RKE2 clusters that Rancher manages.

Terraform starts this program by itself. To use it, run `terraform-provider-rke2 install`
once, then require the provider with the source \"terraform.local/local/rke2\".";

#[derive(Parser)]
#[command(version, about = ABOUT)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Install(install::Install),
    Check(check::Check),
    RemoveNode(remove_node::RemoveNode),
}

/// Runs the subcommand that the process's arguments name.
pub fn run() -> ExitCode {
    let Some(command) = Cli::parse().command else {
        let _ = write!(io::stderr(), "{}", Cli::command().render_help());
        return ExitCode::FAILURE;
    };
    exit(match command {
        Command::Install(install) => install.run(),
        Command::Check(check) => check.run(),
        Command::RemoveNode(remove_node) => remove_node.run(),
    })
}
