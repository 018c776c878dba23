//! The whole lifecycle under per-name RBAC, where a 403 can mean "not yet", "no longer" or "gone".

use acceptance_tests::{Cli, Fault, Hold, Kind, On, Profile, Rig};
use serde_json::{Value, json};

use super::{CLUSTER, DEMO, DEMO_PATH, configured, max_pods, servers, workers};

const API_SERVER: &str = "kube-apiserver-arg: [v=2, audit-log-maxage=7, audit-log-maxsize=9]\n";

#[test]
fn a_standard_user_creates_changes_and_destroys_a_cluster() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let (user, terraform) = (rig.standard_user(), configured(&rig, Cli::Terraform));
        terraform.login(&user.token).var("timeout", "2m");
        terraform.var("pools", json!({"main": servers(1), "web": workers(1)}));
        terraform.var("pod_security", "rancher-restricted");

        rig.inject(On::create_cluster().once(), Fault::LoseReply);
        terraform.var("settings", API_SERVER);
        terraform.apply().succeeds().has_no_warnings();
        assert!(rig.is_rolled_out(DEMO));
        let (state, machines) = (terraform.resource(CLUSTER), rig.machine_uids(DEMO));
        let command = state["cluster_registration_token"][0]["node_command"].to_string();
        assert!(command.contains(&rig.registration_secret(DEMO, "default-token")));
        assert!(state["kube_config"].is_string());

        terraform.var("settings", format!("{API_SERVER}{}", max_pods(200)));
        terraform.var("pools", json!({"main": servers(1), "web": workers(2)}));
        terraform
            .var("protection", false)
            .apply()
            .succeeds()
            .warns("restarts rke2 on 1 server");
        assert!(rig.is_rolled_out(DEMO));
        let now = rig.machine_uids(DEMO);
        assert!(now.len() == 3 && machines.iter().all(|uid| now.contains(uid)));
        terraform.plan().assert_empty().has_no_warnings();

        rig.inject(On::delete(DEMO_PATH).once(), Fault::LoseReply);
        let destroy = terraform.destroy();
        destroy.succeeds().warns("would delete its 3 machines");
        assert_eq!(destroy.warnings().len(), 1);
        assert_eq!(rig.find(Kind::Cluster, DEMO), None);
        assert_eq!(rig.kubeconfig_tokens(), Vec::<String>::new());
    }
}

#[test]
fn what_a_standard_user_cannot_see_is_not_taken_for_gone() {
    for profile in Profile::BOTH {
        let rig = Rig::with(profile);
        let terraform = configured(&rig, Cli::Terraform);
        terraform.login(&rig.standard_user().token);
        terraform.apply().succeeds();
        terraform.plan_with(&["-destroy"]).succeeds();

        rig.hold(DEMO, Hold::MachineAccess);
        rig.join_nodes(DEMO, 1, 1);
        terraform
            .destroy()
            .fails_with("is protected from deletion")
            .fails_with("the token's user sees none");
        terraform
            .var("settings", "cni: cilium")
            .plan()
            .fails_with("\"network_change\"");

        let refresh = || terraform.run(&["apply", "-auto-approve", "-refresh-only"]);
        rig.hold(DEMO, Hold::Access);
        refresh().fails_with("it exists, but");
        assert_eq!(terraform.resource(CLUSTER)["name"], DEMO);

        rig.delete(Kind::Cluster, DEMO);
        rig.settle(DEMO);
        refresh().succeeds();
        assert_eq!(terraform.resource(CLUSTER), Value::Null);
        assert_eq!(
            rig.find(Kind::Cluster, DEMO),
            None,
            "the probe is a dry run"
        );
    }
}
