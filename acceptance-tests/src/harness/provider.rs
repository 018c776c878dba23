//! Builds the provider under test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::Value;

use super::process::scratch_directory;
use super::shared::checkout;

const NAME: &str = "terraform-provider-rke2";

/// Which build of our provider to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Build {
    #[default]
    Debug,
    Release,
}

impl Build {
    /// The provider's binary, built once per process. `RIG_PROVIDER` names a ready one instead.
    ///
    /// It is a private copy, so a rebuild does not disturb running tests.
    pub fn binary(self) -> &'static Path {
        static BUILT: [OnceLock<Result<PathBuf, String>>; 2] = [OnceLock::new(), OnceLock::new()];
        let built = BUILT[self as usize].get_or_init(|| match env::var_os("RIG_PROVIDER") {
            Some(ready) => private_copy(Path::new(&ready)),
            None => private_copy(&self.compile()?),
        });
        built
            .as_deref()
            .unwrap_or_else(|error| panic!("cannot build the provider:\n{error}"))
    }

    fn compile(self) -> Result<PathBuf, String> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        // The workspace and `--examples`, of which there are none, bring in every dependency of
        // `cargo test`. Features then match, and nothing that it built is built again.
        cargo
            .current_dir(checkout())
            .args(["build", "--workspace", "--examples", "--bin", NAME]);
        cargo.arg("--message-format=json-render-diagnostics");
        if self == Self::Release {
            cargo.arg("--release");
        }
        // Build scripts watch the variables that cargo set for this process, and would run again.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                cargo.env_remove(&name);
            }
        }
        let output = cargo.output().map_err(|error| error.to_string())?;
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find_map(|message| message["executable"].as_str().map(PathBuf::from))
            .ok_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned())
    }
}

fn private_copy(binary: &Path) -> Result<PathBuf, String> {
    let copy = scratch_directory().keep().join(NAME);
    // Were the file written by this process, a fork on another thread could hold it open, and
    // running it would fail with "text file busy".
    match Command::new("cp").arg(binary).arg(&copy).status() {
        Ok(status) if status.success() => Ok(copy),
        _ => Err(format!("cannot copy {}", binary.display())),
    }
}
