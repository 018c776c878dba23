//! Switching from the real upstream provider sends a cluster no write, and so does switching back.

mod history;
mod samples;
mod shapes;

use std::collections::BTreeMap;
use std::fs;

use acceptance_tests::{Cli, Mark, Plan, Rig, Workspace, shared};
use serde_json::Value;

const MOVED: &str = "
moved {
  from = rancher2_cluster_v2.this
  to   = rke2_cluster_v2.this
}
";

const REQUIREMENTS: &str = r#"
terraform {
  required_providers {
    rke2 = { source = "terraform.local/local/rke2" }
  }
}
"#;

/// Configurations for upstream by the name of their cluster, each of which is called `this`.
/// They run side by side as modules, since every run of upstream costs seconds.
#[derive(Clone)]
struct Fleet(BTreeMap<String, String>);

impl Fleet {
    fn of_samples(rig: &Rig, samples: &[String]) -> Self {
        let module = |sample: &String| {
            rig.seed_sample(sample);
            let hcl = shared::sample(sample, acceptance_tests::Provider::Upstream);
            (shared::cluster_name(sample), hcl)
        };
        Self(samples.iter().map(module).collect())
    }

    #[track_caller]
    fn replace(&mut self, cluster: &str, old: &str, new: &str) {
        let hcl = self.0.get_mut(cluster).unwrap();
        assert!(hcl.contains(old), "{cluster} has no {old:?}");
        *hcl = hcl.replace(old, new);
    }

    fn write(&self, workspace: &Workspace, edit: impl Fn(&str) -> String) {
        let mut root = String::new();
        for (name, hcl) in &self.0 {
            workspace.write_file(&format!("{name}/main.tf"), edit(hcl));
            root += &format!(
                "module \"{name}\" {{ source = \"./{name}\" }}\n\
                 output \"{name}\" {{\n  value = module.{name}\n  sensitive = true\n}}\n"
            );
        }
        workspace.write(root);
        if !workspace.path().join(".terraform").exists() {
            workspace.run(&["get"]).succeeds();
        }
    }

    fn write_renamed(&self, workspace: &Workspace, more: &str) {
        self.write(workspace, |hcl| {
            hcl.replace("rancher2_", "rke2_") + REQUIREMENTS + more
        });
    }

    /// A workspace for upstream, with nothing applied yet.
    fn with_upstream(&self, rig: &Rig) -> Workspace {
        let workspace = rig.terraform();
        self.write(&workspace, str::to_owned);
        workspace.env("TF_CLI_ARGS_apply", "-parallelism=20");
        workspace
    }

    /// A workspace with upstream's state, renamed resources and `moved` blocks.
    fn moving(&self, rig: &Rig, cli: Cli, state: &Value) -> Workspace {
        let workspace = rig.workspace(cli);
        fs::write(workspace.state_file(), state.to_string()).unwrap();
        self.write_renamed(&workspace, MOVED);
        workspace
    }

    /// A workspace with renamed resources and `import` blocks, whose state has no cluster.
    fn importing(&self, rig: &Rig, cli: Cli, state: &Value) -> Workspace {
        let (workspace, mut state) = (rig.workspace(cli), state.clone());
        let resources = state["resources"].as_array_mut().unwrap();
        resources.retain(|resource| resource["type"] != "rancher2_cluster_v2");
        fs::write(workspace.state_file(), state.to_string()).unwrap();
        self.write_renamed(&workspace, "");
        let import = |name: &String| {
            let to = address(name);
            format!("import {{\n  to = {to}\n  id = \"fleet-default/{name}\"\n}}\n")
        };
        let imports: String = self.0.keys().map(import).collect();
        workspace.write_file("imports.tf", imports + REQUIREMENTS);
        workspace
    }

    /// For each cluster whose arguments the plan changes, the paths that differ.
    fn changes(&self, plan: &Plan) -> BTreeMap<&str, Vec<String>> {
        const OUTPUTS: [&str; 5] = [
            "/awaiting_rollout",
            "/change_",
            "/kube_config",
            "/manifest_objects",
            "/resource_version",
        ];
        let changed = self.0.keys().filter_map(|name| {
            let change = plan.change(&address(name));
            let mut paths = shared::differences(&change["before"], &change["after"]);
            paths.retain(|path| !OUTPUTS.iter().any(|output| path.starts_with(output)));
            (!paths.is_empty()).then_some((name.as_str(), paths))
        });
        changed.collect()
    }

    /// Fails unless the plan leaves every cluster's nodes alone, but for those named.
    #[track_caller]
    fn assert_no_impact(&self, plan: &Plan, except: &[&str]) {
        for name in self
            .0
            .keys()
            .filter(|name| !except.contains(&name.as_str()))
        {
            let impact = &plan.change(&address(name))["after"]["change_impact"];
            assert_eq!(impact, "none", "{name}: {}", **plan);
        }
    }
}

fn address(cluster: &str) -> String {
    format!("module.{cluster}.rke2_cluster_v2.this")
}

/// The name of the object in each write since `mark`, sorted. An import has to mint a kubeconfig,
/// which does not count.
fn written_since(rig: &Rig, mark: Mark) -> Vec<String> {
    let mut writes = rig.writes_since(mark);
    writes.retain(|write| !write.is_for_a_kubeconfig());
    let mut names: Vec<_> = writes
        .iter()
        .map(|write| write.path.rsplit('/').next().unwrap().to_owned())
        .collect();
    names.sort();
    names
}
