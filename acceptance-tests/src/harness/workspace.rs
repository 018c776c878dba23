//! A directory of HCL, and the CLI that runs in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::scratch_directory;
use super::provider::Build;
use super::run::{Run, Running};
use super::shared::{self, Provider};
use super::tools::Tool;
use super::{go, installation, lock};
use crate::aws::fence;

const REQUIREMENTS_FILE: &str = "rig_providers.tf";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    Terraform,
    OpenTofu,
}

impl Cli {
    pub const BOTH: [Self; 2] = [Self::Terraform, Self::OpenTofu];

    pub fn path(self) -> PathBuf {
        match self {
            Self::Terraform => Tool::Terraform.path(),
            Self::OpenTofu => Tool::OpenTofu.path(),
        }
    }
}

#[derive(Default)]
struct Settings {
    environment: BTreeMap<String, String>,
    variables: BTreeMap<String, Value>,
    build: Build,
    longest_run: Option<Duration>,
}

/// A temporary root module with local state. Setters chain, and last until they are set again.
pub struct Workspace {
    cli: Cli,
    home: TempDir,
    directory: PathBuf,
    settings: Mutex<Settings>,
}

impl Workspace {
    /// A workspace that knows no Rancher, for `validate`, schemas and functions.
    pub fn offline(cli: Cli) -> Self {
        let home = scratch_directory();
        let directory = home.path().join("module");
        fs::create_dir(&directory).expect("create the workspace");
        Self {
            cli,
            home,
            directory,
            settings: Mutex::default(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.directory
    }

    pub(crate) fn home(&self) -> &Path {
        self.home.path()
    }

    /// Replaces `main.tf`. Unless some file has `required_providers`, that block is supplied for
    /// the providers in use: `rke2`, `rancher2` or both.
    pub fn write(&self, hcl: impl AsRef<str>) -> &Self {
        self.write_file("main.tf", hcl)
    }

    /// Replaces `main.tf` with the sample configuration whose name starts with `number`.
    pub fn write_sample(&self, number: &str, provider: Provider) -> &Self {
        self.write(shared::sample(number, provider))
    }

    /// Writes a child module into the directory `name`, with the providers that it uses.
    pub fn write_module(&self, name: &str, hcl: &str) -> &Self {
        let requirements = installation::requirements(hcl);
        self.write_file(&format!("{name}/main.tf"), requirements + hcl)
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<str>) -> &Self {
        let path = self.directory.join(name);
        fs::create_dir_all(path.parent().expect("a file name")).expect("create a directory");
        fs::write(path, content.as_ref()).expect("write into the workspace");
        self
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.directory.join(name))
            .unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    /// Copies in a directory of the checkout, such as `examples/custom-cluster`.
    pub fn copy_from(&self, directory: &str) -> &Self {
        let source = shared::checkout().join(directory);
        for file in files_under(&source) {
            let name = file
                .strip_prefix(&source)
                .expect("a file below the directory");
            self.write_file(
                &name.to_string_lossy(),
                fs::read_to_string(&file).expect("read a text file"),
            );
        }
        self
    }

    /// Sets an input variable to a string, a number or any `json!` value, null included.
    pub fn var(&self, name: &str, value: impl Into<Value>) -> &Self {
        lock(&self.settings)
            .variables
            .insert(name.into(), value.into());
        self
    }

    /// Sets an environment variable. Only `PATH` is inherited, and AWS leads to a dead end on
    /// loopback until [`Aws::serve`](crate::Aws::serve).
    pub fn env(&self, name: &str, value: impl Into<String>) -> &Self {
        lock(&self.settings)
            .environment
            .insert(name.into(), value.into());
        self
    }

    pub fn unset_env(&self, name: &str) -> &Self {
        lock(&self.settings).environment.remove(name);
        self
    }

    /// Uses this Rancher API token from now on.
    pub fn login(&self, token: &str) -> &Self {
        self.env("RANCHER_TOKEN_KEY", token)
    }

    /// Has Terraform talk to the provider over mutual TLS, as it does for users.
    pub fn use_plugin_tls(&self) -> &Self {
        self.env("TF_DISABLE_PLUGIN_TLS", "")
    }

    pub fn use_build(&self, build: Build) -> &Self {
        lock(&self.settings).build = build;
        self
    }

    /// For a command that takes longer than any test should.
    pub fn allow_runs_of(&self, longest: Duration) {
        lock(&self.settings).longest_run = Some(longest);
    }

    pub fn validate(&self) -> Run {
        self.run(&["validate"])
    }

    pub fn apply(&self) -> Run {
        self.spawn_apply().wait()
    }

    /// Starts an apply, to interrupt it or to act while it waits.
    pub fn spawn_apply(&self) -> Running {
        self.spawn(&["apply", "-auto-approve"])
    }

    pub fn destroy(&self) -> Run {
        self.run(&["destroy", "-auto-approve"])
    }

    pub fn import(&self, address: &str, id: &str) -> Run {
        self.run(&["import", address, id])
    }

    /// Runs the CLI with any arguments. A configuration with modules needs `get` first.
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.spawn(arguments).wait()
    }

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        let longest = lock(&self.settings).longest_run;
        Running::spawn(self.command().args(arguments)).allowing(longest)
    }

    /// The CLI, set up for this workspace as it is now, without arguments.
    pub fn command(&self) -> Command {
        let cli_config = self.home.path().join("cli.tfrc");
        let settings = lock(&self.settings);
        let hcl = self.hcl();
        self.write_file(REQUIREMENTS_FILE, installation::requirements(&hcl));
        let state = fs::read_to_string(self.state_file()).unwrap_or_default();
        fs::write(
            &cli_config,
            installation::cli_config(&(hcl + &state), settings.build),
        )
        .expect("write the CLI configuration");
        self.write_file(
            "rig.auto.tfvars.json",
            json!(settings.variables).to_string(),
        );

        let mut command = Command::new(self.cli.path());
        command
            .current_dir(&self.directory)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.home.path())
            .env("TMPDIR", self.home.path())
            .env("TF_CLI_CONFIG_FILE", cli_config)
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_INPUT", "0")
            .env("TF_IN_AUTOMATION", "1")
            .env("CHECKPOINT_DISABLE", "1")
            .envs(fence::environment());
        // A benchmark runs the CLI as users do.
        if settings.build == Build::Debug {
            go::tune_cli(&mut command);
            // Certificates take half of a short run. OpenTofu keeps them.
            if self.cli == Cli::Terraform {
                command.env("TF_DISABLE_PLUGIN_TLS", "1");
            }
        }
        command.envs(&settings.environment);
        command
    }

    pub fn state_file(&self) -> PathBuf {
        self.directory.join("terraform.tfstate")
    }

    /// The state file, or null if there is none. This and the next two do not run the CLI.
    pub fn state(&self) -> Value {
        let bytes = fs::read(self.state_file()).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// An output's value, sensitive or not.
    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        let output = self.state()["outputs"][name]["value"].clone();
        assert!(!output.is_null(), "the state has no output {name:?}");
        output
    }

    /// The attributes in state at an address such as `rke2_cluster_v2.this`,
    /// `data.rke2_nodes.all` or `rke2_secret_v2.each["a"]`; null if it is not in state.
    pub fn resource(&self, address: &str) -> Value {
        let state = self.state();
        for resource in state["resources"].as_array().into_iter().flatten() {
            let data = (resource["mode"] == "data").then_some("data");
            let parts = [
                resource["module"].as_str(),
                data,
                resource["type"].as_str(),
                resource["name"].as_str(),
            ];
            let name = parts.into_iter().flatten().collect::<Vec<_>>().join(".");
            for instance in resource["instances"].as_array().into_iter().flatten() {
                let index = instance.get("index_key").map(|key| format!("[{key}]"));
                if format!("{name}{}", index.unwrap_or_default()) == address {
                    return instance["attributes"].clone();
                }
            }
        }
        Value::Null
    }

    fn hcl(&self) -> String {
        files_under(&self.directory)
            .iter()
            .filter(|file| {
                file.extension()
                    .is_some_and(|extension| extension == "tf" || extension == "hcl")
            })
            .filter(|file| !file.ends_with(REQUIREMENTS_FILE))
            .filter_map(|file| fs::read_to_string(file).ok())
            .collect()
    }
}

/// Every file below a directory, hidden ones aside.
fn files_under(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory)
        .unwrap_or_else(|error| panic!("cannot list {}: {error}", directory.display()));
    entries
        .flatten()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}
