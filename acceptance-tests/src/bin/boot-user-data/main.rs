//! `cargo boot-user-data`: boots what `provider::rke2::user_data` writes under real systemd and
//! cloud-init, in a container that has only loopback. It needs root, so it is not a test.

mod aws;
mod cluster;
mod container;
mod host;
mod isolation;
mod scenarios;
mod signature;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use cluster::Cluster;

/// Boots a worker's user data under real systemd and cloud-init
#[derive(Parser)]
#[command(bin_name = "cargo boot-user-data")]
struct Options {
    /// Run only the scenarios whose name contains this
    filter: Option<String>,
    /// The install.sh of rancher/system-agent, to run in place of the stand-in's
    #[arg(long, value_name = "FILE", value_parser = |path: &str| std::fs::read_to_string(path))]
    installer: Option<String>,
    /// Given by this program when it runs itself in the namespaces
    #[arg(long, hide = true)]
    isolated_with_image: Option<PathBuf>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let filter = options.filter.unwrap_or_default();
    let mut chosen = scenarios::ALL.to_vec();
    chosen.retain(|(name, _)| name.contains(&filter));
    let outcome = match options.isolated_with_image {
        _ if chosen.is_empty() => Err(format!("no scenario's name contains {filter:?}")),
        None => isolation::enter(),
        Some(image) => isolation::confirm().map(|()| run(&chosen, &image, options.installer)),
    };
    match outcome {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(reason) => {
            eprintln!("Cannot boot user data: {reason}.");
            ExitCode::from(2)
        }
    }
}

fn run(chosen: &[scenarios::Scenario], image: &Path, installer: Option<String>) -> bool {
    let cluster = Cluster::start(image, installer);
    let mut all_passed = true;
    for (name, scenario) in chosen {
        let started = Instant::now();
        let passed = catch_unwind(AssertUnwindSafe(|| scenario(&cluster))).is_ok();
        let verdict = if passed { "ok" } else { "FAILED" };
        println!(
            "{name:<18} {verdict:<6} {:>3} s",
            started.elapsed().as_secs()
        );
        all_passed &= passed;
    }
    all_passed
}
