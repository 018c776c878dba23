//! The cluster that every scenario joins: the rig's Rancher, with a real kube-apiserver inside.

use std::path::{Path, PathBuf};
use std::time::Duration;

use acceptance_tests::{Cli, Fault, On, Reply, Rig, Workload, Workspace, eventually};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::aws::{LAUNCH_HOOK, PARAMETER, TERMINATION_HOOK};

pub const NAME: &str = "edge";
pub const DEREGISTRATION_DELAY: Duration = Duration::from_secs(3);

const INSTALLER: &str = "/system-agent-install.sh";
/// Enough of an agent for Rancher's own installer.
const AGENT: &str = "#!/bin/sh\n[ \"$1\" != sentinel ] || exec sleep infinity\n";

pub struct Cluster {
    pub inside: Workload,
    pub rig: Rig,
    /// What its hosts boot from.
    pub image: PathBuf,
    pub token: String,
    node_command: String,
    installer: String,
}

impl Cluster {
    pub fn start(image: &Path, real_installer: Option<String>) -> Self {
        let rig = Rig::new();
        rig.create_cluster(NAME, "v1.31.1+rke2r1");
        rig.join_nodes(NAME, 1, 1);
        let get = |path: &str| rig.request(&rig.admin().token, "GET", path, Value::Null);
        let id = rig.management_id(NAME);
        let mut command = String::new();
        eventually("the node command is ready", || {
            let token = get(&format!("/v3/clusterregistrationtokens/{id}:default-token")).json();
            command = token["nodeCommand"].as_str().unwrap_or_default().into();
            !command.is_empty()
        });
        let installer = match real_installer {
            // Rancher puts these in front of it too.
            Some(text) => format!(
                "CATTLE_AGENT_BINARY_BASE_URL={}/assets\nSTRICT_VERIFY=true\n{text}",
                rig.url()
            ),
            None => get(INSTALLER).body,
        };
        let token = rig.registration_secret(NAME, "default-token");
        Self {
            inside: rig.attach_workload(NAME),
            image: image.into(),
            node_command: command.replace(&token, "{token}"),
            token,
            installer,
            rig,
        }
    }

    /// Serves the installer, which on its first download only begins with this line of shell.
    pub fn serve_installer(&self, first_line: &str) {
        let text = |body: &str| Fault::Reply(Reply::new(200, "text/plain", body));
        let installer = |line| text(&format!("#!/bin/sh\n{line}\n{}", self.installer));
        self.rig.clear_faults();
        self.rig
            .inject(On::get(INSTALLER).once(), installer(first_line));
        self.rig.inject(On::get(INSTALLER), installer(""));
        self.rig.inject(On::get("/assets/"), text(AGENT));
    }

    /// A worker's user data from real Terraform, compressed, as EC2 hands it to cloud-init.
    pub fn user_data(&self, before: Option<&str>) -> Vec<u8> {
        let options = json!({
            "edition": 2,
            "roles": ["worker"],
            "labels": {"example.com/tier": "edge"},
            "taints": ["dedicated=edge:NoSchedule"],
            "provider_id": true,
            "token_parameter": PARAMETER,
            "lifecycle_hook": TERMINATION_HOOK,
            "launch_hook": LAUNCH_HOOK,
            "deregistration_delay": format!("{}s", DEREGISTRATION_DELAY.as_secs()),
            "signer": "openssl",
            "prepare_for_cis": true,
            "will_be_gzipped": true,
            "before": before,
        });
        let terraform = Workspace::offline(Cli::Terraform);
        terraform.var("command", &*self.node_command).write(format!(
            r#"
            variable "command" {{}}
            output "user_data" {{
              value = base64gzip(provider::rke2::user_data(var.command, {options}))
            }}
            "#
        ));
        terraform.apply().succeeds();
        let encoded = terraform.output("user_data");
        let encoded = encoded.as_str().expect("a string");
        BASE64_STANDARD.decode(encoded).expect("base64")
    }
}
