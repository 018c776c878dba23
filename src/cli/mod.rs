//! What the binary does when a person runs it: a file for each subcommand.

mod check;
mod install;
mod remove_node;
mod status;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::hcl::Session;
use crate::provider;
use crate::terraform::{Result, Value};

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
    Status(status::Status),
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
        Command::Status(status) => match status.run() {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Command::RemoveNode(remove_node) => remove_node.run(),
    })
}

/// An error is one sentence for stderr, with the way out.
pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Prints the error, if there is one, and gives the matching exit status.
pub fn exit(outcome: Outcome) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::FAILURE
}

/// Connects to the Rancher that `RANCHER_*` names, and runs `work` to its end.
fn with_session<T>(work: impl AsyncFnOnce(&Session) -> Result<T>) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        let session = Session::default();
        session.connect(provider::endpoint(&Value::Null)?)?;
        work(&session).await
    });
    Ok(result.map_err(|error| format!("{}. {}", error.summary, error.detail))?)
}
