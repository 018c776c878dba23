//! `rke2_machine_config_v2`: no edit rebuilds a machine unannounced.

use std::time::Duration;

use acceptance_tests::{Cli, Fault, Hold, Kind, On, Profile, Rig, Workspace};
use serde_json::json;

const EC2: Kind = Kind::MachineConfig("Amazonec2Config");
const ADDRESS: &str = "rke2_machine_config_v2.this";

const CONFIG: &str = r#"
variable "ami" { default = "ami-1" }
variable "team" { default = "a" }
variable "limit" { default = "1m" }

resource "rke2_machine_config_v2" "this" {
  generate_name = "web"
  labels        = { team = var.team }

  amazonec2_config {
    ami            = var.ami
    region         = "eu-west-1"
    zone           = ""
    vpc_id         = "vpc-1"
    subnet_id      = ""
    security_group = []
    monitoring     = false
  }

  timeouts { update = var.limit }
}
"#;

fn name_in(workspace: &Workspace) -> String {
    workspace.resource(ADDRESS)["name"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// A cluster that somebody else manages, with three machines from the config and one from another.
fn use_in_cluster(rig: &Rig, config: &str) {
    rig.seed_machine_config("nc-other");
    let pool = |name: &str, role: &str, quantity: u8, config: &str| json!({"name": name, role: true, "quantity": quantity, "machineConfigRef": {"kind": "Amazonec2Config", "name": config}});
    let pools = [
        pool("etcd", "etcdRole", 1, "nc-other"),
        pool("api", "controlPlaneRole", 1, config),
        pool("web", "workerRole", 2, config),
    ];
    let spec = json!({"kubernetesVersion": "v1.31.1+rke2r1", "rkeConfig": {"machinePools": pools}});
    rig.create(
        Kind::Cluster,
        json!({"metadata": {"name": "prod"}, "spec": spec}),
    );
    rig.settle("prod");
}

#[test]
fn an_edit_says_what_it_rebuilds_and_returns_when_that_is_done() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(CONFIG).apply().succeeds();
    let name = name_in(&terraform);
    rig.patch(EC2, &name, json!({"keypairName": "ops", "rootSize": "99"}));
    use_in_cluster(&rig, &name);
    let (before, machines) = (rig.get(EC2, &name), rig.machine_uids("prod"));
    assert_eq!(
        (machines.len(), &before["securityGroup"]),
        (4, &json!(["rancher-nodes"]))
    );

    let conflicts = rig.inject(On::patch(&name).times(2), Fault::Status(409));
    terraform
        .var("team", "b")
        .apply()
        .succeeds()
        .has_no_warnings();
    assert_eq!(terraform.resource(ADDRESS)["change_impact"], "none");
    assert_eq!(
        (conflicts.hits(), rig.machine_uids("prod")),
        (2, machines.clone())
    );

    let plan = terraform.var("ami", "ami-2").plan();
    plan.warns("Changing ami rebuilds 3 machines of cluster fleet-default/prod: 1 in pool api (control-plane) and 2 in pool web (worker)");
    let planned = &plan.change(ADDRESS)["after"];
    assert_eq!(
        [
            &planned["change_impact"],
            &planned["kind"],
            &planned["name"]
        ],
        ["replace", "Amazonec2Config", &name]
    );
    rig.set_timing(|timing| timing.reaction = Duration::from_millis(400));
    plan.apply().succeeds();
    let present = Vec::from_iter(
        rig.machines("prod")
            .iter()
            .map(|machine| machine["metadata"]["uid"].as_str().unwrap().to_owned()),
    );
    assert_eq!(
        (
            present.len(),
            present.iter().filter(|uid| machines.contains(uid)).count()
        ),
        (4, 1)
    );

    let (mut expected, after) = (before.clone(), rig.get(EC2, &name));
    (expected["ami"], expected["metadata"]) = ("ami-2".into(), after["metadata"].clone());
    assert_eq!(after, expected);
    assert_eq!(after["metadata"]["ownerReferences"][0]["name"], "prod");

    rig.hold("prod", Hold::Controllers);
    terraform
        .var("ami", "ami-3")
        .var("limit", "1s")
        .apply()
        .fails_with("still has its old machine template");
    rig.hold("prod", Hold::Rollout);
    rig.release("prod", Hold::Controllers);
    rig.settle("prod");
    terraform
        .apply()
        .fails_with("Cannot finish the rollout")
        .warns("is still rolling out");
    rig.release("prod", Hold::Rollout);
    rig.settle("prod");
    terraform.plan().assert_empty().has_no_warnings();
}

#[test]
fn a_standard_user_waits_for_access_on_an_old_rancher_and_sees_a_collected_config_as_deleted() {
    let rig = Rig::with(Profile::V2_7);
    rig.set_timing(|timing| timing.access = Duration::from_millis(500));
    let (tofu, mark) = (rig.tofu(), rig.mark());
    tofu.login(&rig.standard_user().token)
        .write(CONFIG)
        .apply()
        .succeeds();
    let name = name_in(&tofu);
    let reads = rig.matching_since(mark, &On::get(&name));
    assert_eq!(
        [reads[0].status, reads.last().unwrap().status],
        [Some(403), Some(200)]
    );
    // This driver lacks an option that has a default, and that is no reason for a change either.
    assert!(rig.get(EC2, &name)["ipv6AddressCount"].is_null());
    tofu.assert_empty_plan();

    tofu.write(CONFIG.replace("monitoring     = false", "ipv6_address_count = 1"));
    tofu.apply()
        .fails_with("Rancher does not know ipv6AddressCount");

    let forbidden = rig.inject(On::get(&name), Fault::Status(403));
    tofu.write(CONFIG).plan().fails_with("it exists, but");
    rig.delete(EC2, &name);
    tofu.run(&["destroy", "-auto-approve", "-refresh=false"])
        .succeeds();
    assert!(forbidden.hits() >= 2 && tofu.resource(ADDRESS).is_null());
}

#[test]
fn options_that_upstream_loses_reach_the_driver_even_through_a_lost_reply() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let google = r#"
        resource "terraform_data" "network" { input = "nodes" }

        resource "rke2_machine_config_v2" "this" {
          generate_name = "web"
          google_config {
            project              = "p"
            zone                 = "z"
            machine_type         = "t"
            machine_image        = "i"
            disk_size            = 50
            disk_type            = "d"
            network              = "n"
            sub_network          = terraform_data.network.output
            preemptable          = true
            use_internal_ip      = true
            use_internal_ip_only = true
            user_data            = "data"
            username             = "ops"
          }
        }"#;
    let lost = rig.inject(On::post("googleconfigs").once(), Fault::LoseReply);
    terraform.write(google).apply().succeeds();
    let [stored] = &rig.list(Kind::MachineConfig("GoogleConfig"))[..] else {
        panic!("one config")
    };
    let options = [
        "subnetwork",
        "preemptible",
        "useInternalIp",
        "useInternalIpOnly",
        "userdata",
        "username",
    ];
    assert_eq!(
        json!(options.map(|option| &stored[option])),
        json!(["nodes", true, true, true, "data", "ops"])
    );
    assert_eq!(lost.hits(), 1);

    // Another driver is another kind.
    terraform.write(CONFIG).apply().succeeds();
    assert_eq!(terraform.resource(ADDRESS)["kind"], "Amazonec2Config");
    assert!(rig.list(Kind::MachineConfig("GoogleConfig")).is_empty());
}

#[test]
fn a_config_made_elsewhere_is_imported_without_a_write() {
    let rig = Rig::new();
    let made = json!({"metadata": {"name": "by-hand"}, "ami": "ami-1", "instanceType": "m5.large", "monitoring": true});
    rig.create(EC2, made);
    let (terraform, mark) = (rig.terraform(), rig.mark());
    terraform
        .write(CONFIG)
        .import(ADDRESS, "by-hand")
        .fails_with("was not found. The id is kind/namespace/name");

    terraform.write(format!("provider \"rke2\" {{}}\nimport {{\nto = {ADDRESS}\nidentity = {{ kind = \"Amazonec2Config\", name = \"by-hand\" }}\n}}\n"));
    let by_id = format!(
        "provider \"rke2\" {{}}\nimport {{\nto = {ADDRESS}\nid = \"Amazonec2Config/by-hand\"\n}}\n"
    );
    for workspace in [&terraform, rig.tofu().write(by_id)] {
        workspace
            .run(&["plan", "-generate-config-out=generated.tf"])
            .succeeds();
        assert!(workspace.read_file("generated.tf").contains("m5.large"));
        workspace
            .apply()
            .succeeds()
            .says("1 imported, 0 added, 0 changed");
        workspace.plan().assert_empty().has_no_warnings();
    }
    rig.assert_no_writes_since(mark);
}

#[test]
fn bad_input_is_refused_without_the_network() {
    let hcl = r#"
        resource "rke2_machine_config_v2" "none" { generate_name = "Web" }
        resource "rke2_machine_config_v2" "two" {
          generate_name = "a"
          linode_config {}
          vsphere_config { creation_type = "clone" }
        }
        resource "rke2_machine_config_v2" "harvester" {
          generate_name = "a"
          harvester_config {
            vm_namespace = "n"
            ssh_user     = "u"
            disk_info    = "{}"
            disk_bus     = "sata"
          }
        }
        resource "rke2_cloud_credential" "google" {
          name = "a"
          google_credential_config { auth_encoded_json = "key.json" }
        }
        resource "rke2_secret_v2" "this" {
          cluster_id          = "a/b/c"
          name                = "a"
          data                = { "a/b" = "c" }
          authorized_clusters = ["a,b"]
        }"#;
    let run = Workspace::offline(Cli::Terraform).write(hcl).validate();
    for error in [
        "Missing driver block",
        "\"Web\" cannot be part of a name",
        "vsphere_config conflicts with linode_config",
        "must be one of vm, template, library, legacy",
        "disk_bus conflicts with disk_info",
        "Harvester needs network_info",
        "must be the JSON of a key file",
        "names no cluster",
        "Each key of data must be",
        "\"a,b\" is not a cluster's name",
    ] {
        run.fails_with(error);
    }
}
