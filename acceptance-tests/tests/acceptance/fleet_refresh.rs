//! A fleet's refreshes share lists, and nothing else does.

use acceptance_tests::{Fault, Hold, Kind, On, Reply, Request, Rig, Workspace};
use serde_json::json;

const LIST: &str = "/v1/provisioning.cattle.io.clusters";
const FLEET: &str = r#"
variable "size" {}
variable "team" { default = "a" }

resource "rke2_cluster_v2" "this" {
  count              = var.size
  name               = "ours-${count.index}"
  kubernetes_version = "v1.30.5+rke2r1"
  labels             = { team = var.team }
}
"#;

fn fleet(terraform: Workspace, size: usize) -> Workspace {
    terraform.write(FLEET).var("size", size).apply().succeeds();
    terraform
}

fn requests_of(rig: &Rig, run: impl FnOnce()) -> Vec<Request> {
    let mark = rig.mark();
    run();
    rig.requests_since(mark)
}

#[test]
fn a_fleet_is_planned_in_few_requests_and_written_from_fresh_reads() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&rig.standard_user().token);
    let terraform = fleet(terraform, 16);
    (0..16).for_each(|index| rig.settle(&format!("ours-{index}")));
    let asked = requests_of(&rig, || terraform.assert_empty_plan());
    assert!(asked.len() < 15, "{} requests", asked.len());

    rig.patch(
        Kind::Cluster,
        "ours-9",
        json!({"metadata": {"labels": {"team": "other"}}}),
    );
    rig.settle("ours-9");
    let plan = terraform.plan();
    assert_eq!(plan.actions("rke2_cluster_v2.this[9]"), ["update"]);
    let asked = requests_of(&rig, || _ = plan.apply().succeeds());
    let methods = asked
        .iter()
        .filter(|one| one.path.ends_with("/clusters/ours-9"));
    assert_eq!(
        Vec::from_iter(methods.map(|one| one.method.as_str())),
        ["GET", "PATCH"]
    );

    let outage = rig.inject(On::get(LIST), Fault::Status(503));
    terraform.assert_empty_plan();
    assert_eq!(outage.hits(), 1);
}

#[test]
fn a_few_clusters_cost_one_page_of_a_large_rancher_and_none_is_lost_for_being_off_it() {
    let rig = Rig::new();
    let terraform = fleet(rig.terraform(), 4);
    // These come first in a list. They are imported ones, which cost the stand-in least.
    for index in 0..420 {
        let name = format!("another-{index}");
        rig.hold(&name, Hold::Controllers);
        rig.create(
            Kind::Cluster,
            json!({"metadata": {"name": name}, "spec": {}}),
        );
    }
    let asked = requests_of(&rig, || terraform.assert_empty_plan());
    let lists = asked.iter().filter(|one| one.path.ends_with("/clusters"));
    assert_eq!(
        Vec::from_iter(lists.map(|one| one.query.as_str())),
        ["limit=128"]
    );
}

#[test]
fn a_standard_users_second_page_is_read_and_an_old_list_never_takes_state_back() {
    let rig = Rig::new();
    let (owner, terraform) = (rig.standard_user(), rig.terraform());
    terraform.login(&owner.token);
    let terraform = fleet(terraform, 6);
    for index in 0..128 {
        let name = format!("another-{index}");
        rig.hold(&name, Hold::Controllers);
        rig.create(
            Kind::Cluster,
            json!({"metadata": {"name": name}, "spec": {}}),
        );
        rig.grant(&owner, Kind::Cluster, &name);
    }
    let asked = requests_of(&rig, || terraform.assert_empty_plan());
    let lists = asked.iter().filter(|one| one.path == LIST);
    let queries = Vec::from_iter(lists.map(|one| one.query.as_str()));
    assert_eq!(queries, ["pagesize=128", "pagesize=128&page=2"]);

    let names = || (0..6).map(|index| format!("ours-{index}"));
    let old = json!({"data": Vec::from_iter(names().map(|name| rig.cluster(&name)))});
    for name in names() {
        rig.patch(
            Kind::Cluster,
            &name,
            json!({"metadata": {"labels": {"team": "b"}}}),
        );
        rig.settle(&name);
    }
    terraform.var("team", "b");
    terraform
        .run(&["apply", "-refresh-only", "-auto-approve"])
        .succeeds();
    let stale = rig.inject(On::get(LIST), Fault::Reply(Reply::object(200, &old)));
    terraform.assert_empty_plan();
    assert_eq!(stale.hits(), 1);
}
