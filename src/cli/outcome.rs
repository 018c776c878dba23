//! How a subcommand ends.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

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
