//! A fleet of custom clusters under one provider, on a Rancher of its own.

use std::time::Duration;

use acceptance_tests::{Build, Provider, Rig, Workspace};

use crate::usage::Usage;

const LATENCY: Duration = Duration::from_millis(25);
const CONFIGURATION: &str = include_str!("fleet.tf");

pub struct Fleet {
    terraform: Workspace,
    rig: Rig,
}

impl Fleet {
    /// Each cluster's manifest has so many ConfigMaps, whose names follow the label.
    pub fn create(provider: Provider, clusters: usize, config_maps: usize) -> (Self, Usage) {
        let rig = Rig::new();
        rig.set_timing(|timing| (timing.latency, timing.settle_steve_creates) = (LATENCY, false));
        let terraform = rig.terraform();
        let configuration = match provider {
            Provider::Ours => CONFIGURATION.to_owned(),
            Provider::Upstream => CONFIGURATION.replace("rke2_cluster_v2", "rancher2_cluster_v2"),
        };
        terraform
            .use_build(Build::Release)
            .write(configuration)
            .var("clusters", clusters)
            .var("config_maps", config_maps);
        let fleet = Self { terraform, rig };
        let usage = fleet.run(&["apply", "-auto-approve"]);
        (0..clusters).for_each(|index| fleet.rig.settle(&format!("fleet-{index}")));
        (fleet, usage)
    }

    /// Fails unless the plan is empty.
    pub fn plan(&self, runs: usize) -> Usage {
        Usage::median((0..runs).map(|_| self.run(&["plan", "-detailed-exitcode"])))
    }

    pub fn plan_without_refresh(&self, runs: usize) -> Usage {
        Usage::median(
            (0..runs).map(|_| self.run(&["plan", "-detailed-exitcode", "-refresh=false"])),
        )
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

    fn run(&self, arguments: &[&str]) -> Usage {
        let mark = self.rig.mark();
        let usage = Usage::of(self.terraform.spawn(arguments));
        Usage {
            requests: self.rig.requests_since(mark).len(),
            ..usage
        }
    }
}
