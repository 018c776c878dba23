//! A cluster and hosts that Terraform itself creates and destroys, each with an `rke2_node`.

use std::cell::RefCell;
use std::ops::Deref;

use serde_json::{Value, json};

use super::crew::{Boot, Host, Tier};
use super::run::{Fleet, Platform};
use crate::rancher::json::Json;
use crate::rancher::kind::{DEFAULT_NAMESPACE, Kind};
use crate::stage::Stage;

const HCL: &str = include_str!("rack.tf");

/// A [`Fleet`] of hosts under `for_each`.
///
/// A host's key is the first two letters of its name, so `s1b` replaces `s1a`. One that starts with
/// `s` is a server. One that ends in `-broken` never registers, and one in `-unready` is never
/// ready. No name is used twice.
pub struct Rack<'a> {
    fleet: Fleet<'a>,
    hosts: RefCell<Value>,
}

/// The Secrets that stand for hosts, by the end of their names.
struct Secrets(String);

impl<'a> Rack<'a> {
    /// With no hosts yet, and nothing applied.
    pub fn new(stage: &'a Stage) -> Self {
        let (cluster, [_, release]) = (stage.name("rack"), stage.patch_releases());
        let terraform = stage.terraform();
        terraform.write(HCL).var("cluster", cluster.as_str());
        terraform.var("release", release);
        let secrets = Secrets(format!(".host.{cluster}"));
        Self {
            fleet: Fleet::new(stage, &cluster, terraform, secrets),
            hosts: json!({}).into(),
        }
    }

    pub fn address(node: &str) -> String {
        format!("rke2_node.this[{:?}]", key(node))
    }

    /// Declares exactly these hosts. The keys that stay keep their arguments.
    pub fn declare(&self, nodes: &[&str]) -> &Self {
        let mut hosts = self.hosts.borrow_mut();
        let renamed = |node: &&str| {
            let mut host = hosts[key(node)].clone();
            host["name"] = (*node).into();
            (key(node).to_owned(), host)
        };
        *hosts = nodes.iter().map(renamed).collect();
        self.terraform.var("hosts", hosts.clone());
        self
    }

    /// Sets an argument of a host's `rke2_node`, or `timeout`.
    pub fn set(&self, node: &str, argument: &str, value: impl Into<Value>) -> &Self {
        let mut hosts = self.hosts.borrow_mut();
        hosts[key(node)][argument] = value.into();
        self.terraform.var("hosts", hosts.clone());
        self
    }

    pub fn create_before_destroy(&self) -> &Self {
        let hcl = HCL.replace("before_destroy = false", "before_destroy = true");
        self.terraform.write(hcl);
        self
    }
}

impl<'a> Deref for Rack<'a> {
    type Target = Fleet<'a>;

    fn deref(&self) -> &Fleet<'a> {
        &self.fleet
    }
}

impl Platform for Secrets {
    fn hosts(&self, stage: &Stage) -> Vec<Host> {
        let host = |node: &str| Host {
            node: node.into(),
            tier: match node.starts_with('s') {
                true => Tier::Servers,
                false => Tier::Workers,
            },
            boot: match node.rsplit_once('-') {
                Some((_, "broken")) => Boot::NeverRegisters,
                Some((_, "unready")) => Boot::NeverReady,
                _ => Boot::Joins,
            },
            flags: String::new(),
        };
        let secrets = stage.list(Kind::Secret, DEFAULT_NAMESPACE);
        let names = secrets.iter().map(Json::name);
        let nodes = names.filter_map(|name| name.strip_suffix(self.0.as_str()));
        nodes.map(host).collect()
    }
}

fn key(node: &str) -> &str {
    &node[..2]
}
