//! What a portable test holds: the stand-in or a real Rancher, with only what both can do.

mod api;
mod commands;
mod hosts;
mod live;
mod nodes;
mod not_run;
mod objects;
mod owners;
mod simulated;
mod suite;
mod sweep;
mod tokens;
mod users;
mod workload;

use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use self::api::Api;
use self::commands::Commands;
pub use self::hosts::Harm;
use self::hosts::Hosts;
use self::live::LIVE_PATIENCE;
pub use self::live::Variables;
pub use self::not_run::not_run;
use self::simulated::Simulated;
pub use self::suite::{Scenario, run_suite};
use crate::harness::PATIENCE;
use crate::harness::provider::Build;
use crate::harness::run::{Run, Running};
use crate::harness::workspace::{Cli, Workspace};
use crate::rancher::json::{Json, random};
use crate::rancher::profile::Profile;
use crate::rig::Rig;

/// A Rancher that may be shared with others. A test names everything with [`name`](Self::name),
/// and all that is so named is removed when the stage is dropped.
pub struct Stage {
    api: Api,
    hosts: Box<dyn Hosts>,
    profile: Profile,
    id: String,
    /// The cluster of each node that was started.
    joined: Mutex<Vec<String>>,
    stand_in: Option<Rig>,
}

impl Stage {
    pub fn stand_in(profile: Profile) -> Self {
        let rig = Rig::with(profile);
        let variables = rig.environment().map(|(name, value)| (name.into(), value));
        let hosts = Box::new(Simulated::new(&rig));
        Self::new(Api::new(&variables.into()), hosts, Some(rig))
    }

    /// The Rancher that the `RANCHER_*` variables name, with the nodes of the `LIVE_*` ones.
    pub fn live(variables: &Variables) -> Self {
        let hosts = Box::new(Commands::new(variables));
        Self::new(Api::new(variables), hosts, None)
    }

    fn new(api: Api, hosts: Box<dyn Hosts>, stand_in: Option<Rig>) -> Self {
        let setting = api.must("GET", "/v3/settings/server-version", None);
        Self {
            profile: Profile::named(setting["value"].text()).unwrap_or_default(),
            id: format!("t{}", random(7)),
            joined: Mutex::default(),
            api,
            hosts,
            stand_in,
        }
    }

    /// The column of the table of behaviours that holds for this server.
    pub fn profile(&self) -> Profile {
        self.profile
    }

    /// `stem` with this test's random suffix. The same stem gives the same name.
    pub fn name(&self, stem: &str) -> String {
        format!("{stem}-{}", self.id)
    }

    pub fn is_live(&self) -> bool {
        self.stand_in.is_none()
    }

    /// The stand-in, for a test that does more where it can, such as injecting faults.
    pub fn rig(&self) -> Option<&Rig> {
        self.stand_in.as_ref()
    }

    pub fn url(&self) -> &str {
        self.api.url()
    }

    /// A new, empty workspace that is logged in as the administrator.
    pub fn workspace(&self, cli: Cli) -> Workspace {
        let workspace = Workspace::offline(cli);
        for (name, value) in self.api.variables() {
            workspace.env(name, value);
        }
        if self.stand_in.is_none() {
            workspace.use_plugin_tls().allow_runs_of(LIVE_PATIENCE);
        }
        workspace
    }

    pub fn terraform(&self) -> Workspace {
        self.workspace(Cli::Terraform)
    }

    pub fn tofu(&self) -> Workspace {
        self.workspace(Cli::OpenTofu)
    }

    /// Runs the provider's binary as a person would, as the administrator.
    pub fn subcommand(&self, arguments: &[&str]) -> Run {
        let mut command = Command::new(Build::Debug.binary());
        command
            .env_clear()
            .envs(self.api.variables())
            .args(arguments);
        let longest = self.stand_in.is_none().then_some(LIVE_PATIENCE);
        Running::spawn(&mut command).allowing(longest).wait()
    }

    /// For an apply that is meant to time out: long enough for Rancher to get stuck.
    pub fn short_timeout(&self) -> &'static str {
        if self.stand_in.is_some() { "2s" } else { "45s" }
    }

    /// Has the stand-in take as long as a real Rancher can to notice that a node is behind.
    pub fn replan_slowly(&self) {
        if let Some(rig) = &self.stand_in {
            rig.set_timing(|timing| timing.recheck = Duration::from_secs(5));
        }
    }

    /// Ends the test as not run, unless this server's pools get machines without a cloud.
    pub fn needs_pools(&self) {
        if self.stand_in.is_none() {
            not_run("pools need a cloud");
        }
    }

    /// The two newest releases of the newest minor version that has two, oldest first.
    pub fn patch_releases(&self) -> [String; 2] {
        let list = self.api.must("GET", "/v1-rke2-release/releases", None);
        let versions = list["data"].items().iter();
        let versions: Vec<_> = versions.map(|release| release["version"].text()).collect();
        let minor = |version: &str| version.rsplit_once('.').map(|(minor, _)| minor.to_owned());
        let pair = versions
            .windows(2)
            .rfind(|pair| minor(pair[0]) == minor(pair[1]))
            .expect("two releases of one minor version");
        [pair[0].into(), pair[1].into()]
    }

    /// Blocks until `condition` holds, and panics with `what` if it never does.
    #[track_caller]
    pub fn eventually(&self, what: &str, mut condition: impl FnMut() -> bool) {
        let (patience, pause) = match self.stand_in {
            Some(_) => (PATIENCE, Duration::from_millis(30)),
            None => (LIVE_PATIENCE, Duration::from_secs(1)),
        };
        let started = Instant::now();
        while !condition() {
            assert!(started.elapsed() < patience, "gave up waiting until {what}");
            std::thread::sleep(pause);
        }
    }
}

impl Default for Stage {
    /// The stand-in for the latest Rancher.
    fn default() -> Self {
        Self::stand_in(Profile::default())
    }
}
