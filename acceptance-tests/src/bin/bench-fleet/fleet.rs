//! A fleet of custom clusters under one provider, on a Rancher of its own.

use std::time::Duration;

use acceptance_tests::{Build, Kind, Provider, Stage, Workspace};
use serde_json::Value;

use crate::usage::Usage;

const CONFIGURATION: &str = include_str!("fleet.tf");
const LEAN: &str = "store_registration_token = false\ngenerate_kube_config = false\nrke_config {";
const ANY_LIST: &str = "/k8s/clusters/local/api/v1/namespaces?limit=1";
/// In two seconds, with room to spare. They renew leases.
const WRITES_WHEN_IDLE: u64 = 10;

#[derive(Clone, Copy)]
pub enum Server {
    /// With this added to every request.
    StandIn(Duration),
    /// Its requests cannot be counted.
    Live,
}

#[derive(Clone, Copy, Debug)]
pub enum Setup {
    Of(Provider),
    /// This provider, with no token and no kubeconfig in state.
    Lean,
}

pub struct Fleet {
    terraform: Workspace,
    stage: Stage,
}

impl Fleet {
    /// Each cluster's manifest has so many ConfigMaps, whose names follow the label.
    pub fn create(
        server: Server,
        setup: Setup,
        clusters: usize,
        config_maps: usize,
    ) -> (Self, Usage) {
        let stage = match server {
            Server::StandIn(_) => Stage::default(),
            Server::Live => Stage::live(&std::env::vars().collect()),
        };
        if let (Some(rig), Server::StandIn(latency)) = (stage.rig(), server) {
            rig.set_timing(|timing| {
                (timing.latency, timing.settle_steve_creates) = (latency, false)
            });
        }
        let configuration = match setup {
            Setup::Of(Provider::Ours) => CONFIGURATION.to_owned(),
            Setup::Of(Provider::Upstream) => {
                CONFIGURATION.replace("rke2_cluster_v2", "rancher2_cluster_v2")
            }
            Setup::Lean => CONFIGURATION.replace("rke_config {", LEAN),
        };
        let (terraform, name) = (stage.terraform(), stage.name("fleet"));
        terraform
            .use_build(Build::Release)
            .write(configuration)
            .var("name", name.as_str())
            .var("clusters", clusters)
            .var("config_maps", config_maps);
        let fleet = Self { terraform, stage };
        let usage = fleet.run(&["apply", "-auto-approve"]);
        (0..clusters).for_each(|index| fleet.settle(&format!("{name}-{index}")));
        (fleet, usage)
    }

    pub fn set_latency(&self, latency: Duration) {
        self.stage
            .rig()
            .inspect(|rig| rig.set_timing(|timing| timing.latency = latency));
    }

    fn settle(&self, cluster: &str) {
        match self.stage.rig() {
            Some(rig) => rig.settle(cluster),
            None => self
                .stage
                .eventually("Rancher has planned the cluster", || {
                    let plane = self.stage.find(Kind::ControlPlane, cluster);
                    plane.is_some_and(|plane| plane["status"]["conditions"].is_array())
                }),
        }
    }

    /// Fails unless the plan is empty.
    pub fn plan(&self, runs: usize) -> Usage {
        Usage::median((0..runs).map(|_| self.run(&["plan", "-detailed-exitcode"])))
    }

    pub fn plan_without_refresh(&self) -> Usage {
        self.run(&["plan", "-detailed-exitcode", "-refresh=false"])
    }

    pub fn change_label(&self, runs: usize) -> Usage {
        Usage::median((1..=runs).map(|run| {
            self.terraform.var("stamp", format!("run-{run}"));
            self.run(&["apply", "-auto-approve"])
        }))
    }

    /// Terraform's own cost of updating every cluster: the provider sends nothing for this.
    pub fn change_only_state(&self, runs: usize) -> Usage {
        Usage::median((1..=runs).map(|run| {
            self.terraform.var("timeout", format!("{run}h"));
            self.run(&["apply", "-auto-approve", "-refresh=false"])
        }))
    }

    /// A real Rancher goes on working long after an apply, which would slow whatever comes next.
    fn wait_for_quiet(&self) {
        let revision = || {
            let list = self.stage.request("GET", ANY_LIST, Value::Null).json();
            let revision = list["metadata"]["resourceVersion"].as_str().map(str::parse);
            revision.and_then(Result::ok).expect("the store's revision")
        };
        self.stage.eventually("Rancher is quiet", || {
            let before: u64 = revision();
            std::thread::sleep(Duration::from_secs(2));
            revision() < before + WRITES_WHEN_IDLE
        });
    }

    fn run(&self, arguments: &[&str]) -> Usage {
        if self.stage.is_live() {
            self.wait_for_quiet();
        }
        let marked = self.stage.rig().map(|rig| (rig, rig.mark()));
        let usage = Usage::of(self.terraform.spawn(arguments));
        Usage {
            requests: marked.map_or(0, |(rig, mark)| rig.requests_since(mark).len()),
            ..usage
        }
    }
}
