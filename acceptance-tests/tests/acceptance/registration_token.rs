//! `rke2_registration_token`: one token, from its create to its revocation.

use std::fs;
use std::time::{Duration, Instant};

use acceptance_tests::{Fault, Hold, Kind, On, Profile, Rig, Workspace, eventually};
use serde_json::json;

use crate::nodes::{CLUSTER, owned_cluster};

const TOKEN: &str = "rke2_registration_token.this";
const HCL: &str = r#"
variable "cluster_id" { default = "fleet-default/demo" }
variable "ttl" { default = null }

resource "rke2_registration_token" "this" {
  cluster_id = var.cluster_id
  ttl        = var.ttl
}
"#;

fn our_tokens(rig: &Rig) -> Vec<String> {
    let mut names = rig.registration_tokens(CLUSTER);
    names.retain(|name| name != "default-token");
    names
}

#[test]
fn a_token_survives_a_lost_reply_warns_before_it_expires_and_is_revoked() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token).write(HCL);

    let lost = rig.inject(
        On::post("/clusterregistrationtokens").once(),
        Fault::LoseReply,
    );
    terraform.apply().succeeds().has_no_warnings();
    let (token, name) = (terraform.resource(TOKEN), our_tokens(&rig).remove(0));
    assert_eq!((lost.hits(), our_tokens(&rig).len()), (1, 1));
    assert_eq!(token["token"], rig.registration_secret(CLUSTER, &name));
    assert!(
        token["node_command"]
            .as_str()
            .unwrap()
            .contains(token["token"].as_str().unwrap())
    );
    let expires_at: jiff::Timestamp = token["expires_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(
        (expires_at.duration_since(jiff::Timestamp::now()).as_hours() + 1) / 24,
        365
    );

    // Other spellings of the same cluster and lifetime are no change, and nor are blank commands.
    terraform
        .var("cluster_id", rig.management_id(CLUSTER))
        .var("ttl", "525600m");
    rig.hold(CLUSTER, Hold::RegistrationToken);
    terraform.apply().succeeds().says("No changes");
    assert_eq!(terraform.resource(TOKEN), token);
    rig.release(CLUSTER, Hold::RegistrationToken);

    let days = |days: u64| Duration::from_secs(days * 24 * 3600);
    rig.expire_registration_token_in(CLUSTER, &name, days(92));
    terraform.plan().assert_empty().has_no_warnings();
    rig.expire_registration_token_in(CLUSTER, &name, days(8));
    assert_eq!(terraform.plan().actions(TOKEN), ["update"]);
    let never = r#"resource "rke2_registration_token" "this" { renew_before = "0" }"#;
    terraform.write_file("main_override.tf", never);
    terraform.apply().succeeds();
    terraform.plan().assert_empty().has_no_warnings();
    rig.expire_registration_token_in(CLUSTER, &name, days(6));
    terraform.plan().assert_empty().warns("expires soon");

    terraform.var("ttl", "720h").apply().succeeds();
    assert_eq!(
        our_tokens(&rig),
        [terraform.resource(TOKEN)["name"].as_str().unwrap()]
    );
    assert_ne!(our_tokens(&rig), [name]);

    terraform.destroy().succeeds();
    assert_eq!(rig.registration_tokens(CLUSTER), ["default-token"]);
}

#[test]
fn a_secret_that_rancher_replaces_at_once_is_not_stored() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token).write(HCL);
    let second_read = On::get("/clusterregistrationtokens/").after(1).once();
    let replaced = rig.before(second_read, |rancher| {
        let mut names = rancher.registration_tokens(CLUSTER).into_iter();
        let ours = names.find(|name| name != "default-token").unwrap();
        rancher.rotate_registration_token(CLUSTER, &ours);
    });

    terraform.apply().succeeds();
    assert_eq!(replaced.hits(), 1);
    let secret = rig.registration_secret(CLUSTER, &our_tokens(&rig)[0]);
    assert_eq!(terraform.resource(TOKEN)["token"], secret);
}

#[test]
fn a_token_is_imported_and_forgotten_only_with_its_cluster() {
    let rig = Rig::new();
    let (owner, tofu) = (owned_cluster(&rig), rig.tofu());
    let token = json!({"clusterId": rig.management_id(CLUSTER), "name": "nodes", "ttl": 43200});
    assert_eq!(
        rig.request(&owner.token, "POST", "/v3/clusterregistrationtokens", token)
            .status,
        201
    );
    tofu.login(&owner.token).write(HCL).var("ttl", "720h");

    tofu.import(TOKEN, "demo:default-token")
        .fails_with("Rancher's own token");
    tofu.import(TOKEN, &format!("{}:nodes", rig.management_id(CLUSTER)))
        .succeeds();
    tofu.assert_empty_plan();

    rig.hold(CLUSTER, Hold::Access);
    tofu.plan().fails_with("Cannot read registration token");
    rig.release(CLUSTER, Hold::Access);

    rig.delete(Kind::Cluster, CLUSTER);
    rig.settle(CLUSTER);
    tofu.plan()
        .succeeds()
        .says("rke2_registration_token.this will be created");
}

#[test]
fn a_create_that_is_never_confirmed_leaves_no_orphan() {
    let rig = Rig::with(Profile::V2_7);
    let terraform = rig.terraform();
    terraform
        .login(&owned_cluster(&rig).token)
        .write(HCL)
        .var("ttl", "720h");

    rig.inject(
        On::post("/clusterregistrationtokens"),
        Fault::LoseReplyBehind(504),
    );
    terraform
        .env("RANCHER_TIMEOUT", "2s")
        .apply()
        .fails_with("Cannot create a registration token");
    assert_eq!(our_tokens(&rig).len(), 1);

    rig.clear_faults();
    terraform
        .unset_env("RANCHER_TIMEOUT")
        .apply()
        .succeeds()
        .warns("ttl has no effect");
    assert_eq!(
        our_tokens(&rig),
        [terraform.resource(TOKEN)["name"].as_str().unwrap()]
    );
}

/// `terraform_data.parameter` stands for what hands the token to nodes.
const RENEWING: &str = r#"
variable "renew_before" { default = "240h" }
variable "ttl" { default = "720h" }

resource "rke2_registration_token" "this" {
  cluster_id   = "fleet-default/demo"
  ttl          = var.ttl
  renew_before = var.renew_before
  store_token  = false
}

ephemeral "rke2_registration_token" "this" {
  cluster_id = rke2_registration_token.this.cluster_id
  name       = rke2_registration_token.this.name
}

resource "terraform_data" "parameter" {
  triggers_replace = rke2_registration_token.this.secret_version

  provisioner "local-exec" {
    command     = "test ! -e outage && printf %s \"$TOKEN\" >parameter"
    environment = { TOKEN = ephemeral.rke2_registration_token.this.token }
  }
}

resource "terraform_data" "launch_template" {
  input = rke2_registration_token.this.node_command_without_token
}
"#;

fn current_name(workspace: &Workspace) -> String {
    workspace.resource(TOKEN)["name"].as_str().unwrap().into()
}

#[test]
fn a_renewal_leaves_the_old_token_valid_and_the_secret_out_of_state() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.login(&owned_cluster(&rig).token).write(RENEWING);
    let hours = |hours: u64| Duration::from_secs(hours * 3600);
    let assert_handed_over = || {
        let secret = rig.registration_secret(CLUSTER, &current_name(&terraform));
        assert_eq!(terraform.read_file("parameter"), secret);
        assert!(!terraform.state().to_string().contains(&secret));
    };
    terraform.apply().succeeds().has_no_warnings();
    assert_handed_over();
    let (first, token) = (current_name(&terraform), terraform.resource(TOKEN));
    let command = token["node_command_without_token"].as_str().unwrap();
    assert!(command.contains(" --token {token} "), "{command}");

    // Rancher's own rotation reaches the parameter too.
    rig.rotate_registration_token(CLUSTER, &first);
    terraform.apply().succeeds();
    assert_handed_over();

    // A renewal that is never confirmed changes nothing, and the next one clears up after it.
    rig.expire_registration_token_in(CLUSTER, &first, hours(24));
    let creates = On::post("/clusterregistrationtokens");
    rig.inject(creates.clone().once(), Fault::LoseReplyBehind(504));
    rig.inject(creates, Fault::Status(400));
    terraform.apply().fails_with("Cannot renew");
    assert_eq!(our_tokens(&rig).len(), 2);
    assert_handed_over();
    rig.clear_faults();

    // The parameter cannot be written, so nodes still get the old token.
    terraform.write_file("outage", "");
    let plan = terraform.plan();
    plan.has_no_warnings();
    assert_eq!(plan.actions(TOKEN), ["update"]);
    assert_eq!(plan.actions("terraform_data.launch_template"), ["no-op"]);
    let old_secret = terraform.read_file("parameter");
    assert!(!plan.json().to_string().contains(&old_secret));
    plan.apply().fails_with("local-exec");
    let second = current_name(&terraform);
    assert_eq!(our_tokens(&rig), sorted([&first, &second]));
    fs::remove_file(terraform.path().join("outage")).unwrap();

    // A later renewal deletes only those that have expired.
    rig.expire_registration_token_in(CLUSTER, &second, Duration::ZERO);
    terraform.apply().succeeds();
    let third = current_name(&terraform);
    rig.expire_registration_token_in(CLUSTER, &third, hours(239));
    terraform.apply().succeeds();
    assert_handed_over();
    let fourth = current_name(&terraform);
    assert_eq!(our_tokens(&rig), sorted([&first, &third, &fourth]));
    rig.expire_registration_token_in(CLUSTER, &fourth, hours(241));
    terraform.assert_empty_plan();

    terraform.var("renew_before", "720h");
    for ttl in [json!("720h"), json!(null)] {
        let plan = terraform.var("ttl", ttl).plan();
        plan.fails_with("must be shorter than ttl, which is 720h");
    }
    terraform.var("renew_before", "240h").destroy().succeeds();
    assert_eq!(rig.registration_tokens(CLUSTER), ["default-token"]);
}

fn sorted<const N: usize>(names: [&String; N]) -> [&str; N] {
    let mut names = names.map(String::as_str);
    names.sort_unstable();
    names
}

#[test]
fn a_plan_saved_before_the_window_applies_inside_it() {
    let rig = Rig::new();
    let tofu = rig.tofu();
    tofu.login(&owned_cluster(&rig).token).write(RENEWING);
    tofu.apply().succeeds();
    let name = current_name(&tofu);

    // Under load the plan itself may be late, and is then made again with more time.
    let (plan, opens) = (1..)
        .map(|attempt| {
            let margin = Duration::from_secs(3 * attempt);
            rig.expire_registration_token_in(CLUSTER, &name, Duration::from_secs(3600) + margin);
            let opens = Instant::now() + margin + Duration::from_secs(1);
            (tofu.var("renew_before", "1h").plan(), opens)
        })
        .find(|(plan, _)| plan.change(TOKEN)["after"]["name"] == name)
        .unwrap();
    eventually("the window is open", || Instant::now() > opens);
    plan.apply().succeeds();
    assert_eq!(our_tokens(&rig), [name.as_str()]);

    tofu.apply().succeeds();
    let secret = rig.registration_secret(CLUSTER, &current_name(&tofu));
    assert_ne!(current_name(&tofu), name);
    assert_eq!(tofu.read_file("parameter"), secret);

    // After a leak, a replacement revokes the retired token with the current one.
    let replace = ["apply", "-auto-approve", "-replace", TOKEN];
    tofu.run(&replace).succeeds();
    assert_eq!(our_tokens(&rig), [current_name(&tofu)]);
}

#[test]
fn the_switches_take_both_tokens_out_of_state_and_bring_them_back() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(
        r#"
        variable "store" { type = bool }
        variable "token" { default = null }

        resource "rke2_cluster_v2" "this" {
          name                     = "demo"
          kubernetes_version       = "v1.31.1+rke2r1"
          store_registration_token = var.store
        }
        resource "rke2_registration_token" "this" {
          cluster_id  = rke2_cluster_v2.this.cluster_v1_id
          store_token = var.store
        }
        ephemeral "rke2_registration_token" "own" {
          cluster_id = rke2_cluster_v2.this.id
          name       = var.token
          lifecycle {
            postcondition {
              condition     = endswith(self.id, ":default-token") && length(self.token) == 54
              error_message = "It is not the cluster's own token."
            }
          }
        }"#,
    );
    for store in [false, true, false] {
        let applied = terraform.var("store", store).apply();
        applied.succeeds().has_no_warnings().says("0 destroyed");
        let plan = terraform.plan();
        let texts = [&terraform.state(), plan.assert_empty().json()].map(|json| json.to_string());
        let names = rig.registration_tokens(CLUSTER);
        assert_eq!(names.len(), 2);
        for name in names {
            let secret = rig.registration_secret(CLUSTER, &name);
            let held = texts.each_ref().map(|text| text.contains(&secret));
            assert_eq!(held, [store; 2], "{name}");
        }
    }
    let plan = terraform.var("token", "missing").plan();
    plan.fails_with("Cannot read registration token");
}
