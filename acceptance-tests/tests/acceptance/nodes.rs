//! `rke2_nodes` and the ephemeral `rke2_kubeconfig`, for a standard user.

use acceptance_tests::{Behaviour, Cli, Health, Hold, Profile, Rig, Role, User, eventually};
use serde_json::{Value, json};

pub const CLUSTER: &str = "demo";
const VERSION: &str = "v1.31.1+rke2r1";

/// Has a new standard user create [`CLUSTER`], a custom cluster with no nodes.
pub fn owned_cluster(rig: &Rig) -> User {
    let owner = rig.standard_user();
    let cluster = json!({
        "apiVersion": "provisioning.cattle.io/v1", "kind": "Cluster", "metadata": {"name": CLUSTER},
        "spec": {"kubernetesVersion": VERSION, "rkeConfig": {}},
    });
    let path =
        "/k8s/clusters/local/apis/provisioning.cattle.io/v1/namespaces/fleet-default/clusters";
    assert_eq!(rig.request(&owner.token, "POST", path, cluster).status, 201);
    rig.wait_for_cluster(CLUSTER);
    rig.settle(CLUSTER);
    owner
}

const NODES: &str = r#"
variable "management_id" {}

data "rke2_nodes" "all" {
  cluster_id = "fleet-default/demo"
}

data "rke2_nodes" "etcd" {
  cluster_id = var.management_id
  role       = "etcd"
}
"#;

#[test]
fn nodes_are_listed_in_every_condition() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let terraform = rig.terraform();
        terraform.login(&owned_cluster(&rig).token).write(NODES);
        terraform.var("management_id", rig.management_id(CLUSTER));
        let [server, dead] = rig.join_nodes(CLUSTER, 1, 1).try_into().unwrap();
        rig.set_health(CLUSTER, &dead, Health::Dead);
        rig.hold(CLUSTER, Hold::Rollout);
        let joining = rig.join_node(CLUSTER, &[Role::Worker]);

        let mark = rig.mark();
        terraform.apply().succeeds().has_no_warnings();
        rig.assert_no_writes_since(mark);
        let all = terraform.resource("data.rke2_nodes.all");
        let node = |name: &str| -> &Value {
            let mut nodes = all["nodes"].as_array().unwrap().iter();
            nodes.find(|node| node["machine_name"] == name).unwrap()
        };
        let machines = rig.machines(CLUSTER);
        let machine = machines
            .iter()
            .find(|machine| machine["metadata"]["name"] == *server)
            .unwrap();
        let expected = json!([{
            "machine_name": server, "node_name": server, "roles": ["etcd", "control-plane"], "pool": "",
            "internal_addresses": [machine["status"]["addresses"][0]["address"]], "external_addresses": [],
            "version": VERSION, "phase": "Running", "ready": true, "message": "",
        }]);
        assert_eq!(
            terraform.resource("data.rke2_nodes.etcd")["nodes"],
            expected
        );
        assert_eq!(node(&dead)["ready"], false);
        let silent = if profile.has(Behaviour::ClusterApiV1Beta2) {
            "Kubelet stopped posting node status."
        } else {
            "Node condition Ready is Unknown."
        };
        assert!(node(&dead)["message"].to_string().contains(silent), "{all}");
        assert_eq!(
            [&node(&joining)["phase"], &node(&joining)["node_name"]],
            ["Provisioning", ""]
        );

        if profile == Profile::default() {
            rig.hold(CLUSTER, Hold::MachineAccess);
            terraform.plan().fails_with("is incomplete");
        }
    }
}

#[test]
fn bad_arguments_are_refused_at_once() {
    let terraform = acceptance_tests::Workspace::offline(Cli::Terraform);
    terraform.write(
        r#"
        data "rke2_nodes" "this" {
          cluster_id = "a/b/c"
          role       = "controlplane"
        }
        resource "rke2_registration_token" "this" {
          cluster_id = "demo"
          ttl        = "0"
        }
        resource "rke2_cluster_sync" "this" {
          cluster_id       = "demo"
          state_confirm    = 0
          min_worker_nodes = 1.5
        }
        action "rke2_remove_node" "this" {
          config {
            cluster_id = "demo"
            machine    = "custom-0a1b2c3d4e5f"
            timeout    = "15"
          }
        }
        "#,
    );
    let run = terraform.validate();
    for name in [
        "cluster_id",
        "role",
        "ttl",
        "state_confirm",
        "min_worker_nodes",
        "timeout",
    ] {
        run.fails_with(&format!("Invalid {name}"));
    }
}

/// The provisioner stands for a provider that is configured with the credentials.
const KUBECONFIG: &str = r#"
variable "cluster_id" {}
variable "host" {}
variable "seconds" {}

ephemeral "rke2_kubeconfig" "this" {
  cluster_id = var.cluster_id

  lifecycle {
    postcondition {
      condition     = self.host == var.host && yamldecode(self.raw).users[0].user.token == self.token
      error_message = "The outputs do not agree."
    }
  }
}

resource "terraform_data" "user" {
  provisioner "local-exec" {
    command = <<-EOT
      printf %s "$CA" > ca.pem &&
      curl --fail --silent --cacert ca.pem --oauth2-bearer "$TOKEN" "${var.host}/version" &&
      touch used && sleep ${var.seconds}
    EOT
    environment = {
      CA    = ephemeral.rke2_kubeconfig.this.cluster_ca_certificate
      TOKEN = ephemeral.rke2_kubeconfig.this.token
    }
  }
}
"#;

#[test]
fn a_kubeconfig_works_is_never_stored_and_is_revoked_even_after_an_interrupt() {
    let rig = Rig::new();
    let owner = owned_cluster(&rig);
    let id = rig.management_id(CLUSTER);
    rig.join_nodes(CLUSTER, 1, 1);
    let workspace = |cli, cluster_id: &str, seconds: u32| {
        let workspace = rig.workspace(cli);
        workspace
            .login(&owner.token)
            .write(KUBECONFIG)
            .var("cluster_id", cluster_id)
            .var("seconds", seconds);
        workspace.var("host", format!("{}/k8s/clusters/{id}", rig.url()));
        workspace
    };

    let terraform = workspace(Cli::Terraform, "fleet-default/demo", 600);
    let waiting = terraform.spawn_apply();
    eventually("the token is used", || {
        terraform.path().join("used").exists()
    });
    let [token] = rig.kubeconfig_tokens().try_into().unwrap();
    waiting.interrupt().fails().never_says(&token);
    assert_eq!(rig.kubeconfig_tokens(), [""; 0]);

    let tofu = workspace(Cli::OpenTofu, &id, 0);
    tofu.apply().succeeds();
    assert_eq!(rig.kubeconfig_tokens(), [""; 0]);
    assert!(!tofu.state().to_string().contains("token-"));
}
