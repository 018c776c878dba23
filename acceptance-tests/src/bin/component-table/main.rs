//! `cargo component-table`: asks Kubernetes' own programs which flags, feature gates and admission
//! plugins they take, and writes the provider's table of them.

mod build;
mod generate;
mod table;
mod verify;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use acceptance_tests::shared::checkout;
use build::Build;
use clap::Parser;
use table::Table;

const TABLE: &str = "src/cluster/spec/components/table.txt";

/// The newest of each minor that conda-forge has.
const FROM_CONDA_FORGE: [&str; 9] = [
    "1.23.6", "1.24.3", "1.25.3", "1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3",
];
/// These get no column. Their help names the gates that were stable, and so unlisted, by 1.23.
const FOR_NAMES: [&str; 3] = ["1.18.8", "1.20.3", "1.22.4"];
const FIRST_VERIFIED_MINOR: u32 = 29;

/// Rewrites the table of component flags, feature gates and admission plugins
#[derive(Parser)]
#[command(bin_name = "cargo component-table")]
struct Options {
    /// A folder with kube-apiserver, kube-controller-manager, kube-scheduler, kube-proxy and kubelet
    /// of a minor that conda-forge lacks. A minor without one keeps its column
    folders: Vec<PathBuf>,
    /// Write nothing, and hold the provider's plans against the programs, from 1.29
    #[arg(long)]
    verify: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let path = checkout().join(TABLE);
    let mut table = Table::parse(&fs::read_to_string(&path).expect("read the table"));
    let given = options.folders.into_iter().map(Build::in_folder);
    let installed = FROM_CONDA_FORGE.into_iter().map(Build::from_conda_forge);
    let mut builds = Vec::from_iter(installed.chain(given));
    if options.verify {
        builds.retain(|build| build.minor >= FIRST_VERIFIED_MINOR);
        let disagreements: usize = builds.iter().map(|build| verify::run(build, &table)).sum();
        return ExitCode::from(u8::from(disagreements > 0));
    }
    generate::run(&mut table, &builds, &FOR_NAMES.map(Build::from_conda_forge));
    fs::write(path, table.to_string()).expect("write the table");
    ExitCode::SUCCESS
}
