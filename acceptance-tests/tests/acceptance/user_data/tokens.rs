//! The script fetches the token at each attempt, and leaves it nowhere.

use acceptance_tests::{Aws, Run};

use super::*;

const PARAMETER: &str = "/edge/token";

fn put(aws: &Aws, value: &str) {
    let input =
        json!({"Name": PARAMETER, "Type": "SecureString", "Value": value, "Overwrite": true});
    aws.call_ssm("PutParameter", &input);
}

/// Has the instance log the command lines of the programs that get near a secret.
fn record_arguments(instance: &Instance) {
    for program in ["bash", "curl", "grep", "sed", "timeout"] {
        // What the installer does with the token is Rancher's business.
        let body = format!(
            r#"case $* in
  */v3/connect/agent) ;;
  *) echo "$*" >>"$RKE2_USER_DATA_ROOT/arguments.log" ;;
esac
exec "$(PATH=${{PATH#*:}} && command -v {program})" "$@""#
        );
        instance.install(&format!("sbin/{program}"), &body);
    }
}

#[track_caller]
fn assert_kept_secret(instance: &Instance, runs: &[Run], secrets: &[&str]) {
    assert!(instance.read("arguments.log").contains("install.sh"));
    for secret in secrets {
        for run in runs {
            run.never_says(secret);
        }
        let mut grep = Command::new("grep");
        // That file is the stand-in's own record.
        grep.args(["-rlF", "--exclude=installer-environment", secret]);
        let found = Running::spawn(grep.arg(instance.path(""))).wait();
        assert_eq!((found.stdout.as_str(), found.code), ("", Some(1)));
    }
}

#[test]
fn the_token_is_read_from_a_parameter_at_each_attempt() {
    let aws = Aws::start();
    let rig = rig_with_cluster();
    let command = node_command_without_token(&rig);
    let secret = rig.registration_secret(CLUSTER, "default-token");
    let options = json!({"token_parameter": PARAMETER, "after": "env >environment"});
    let script = worker_script(&command, options);

    let instance = Instance::launch_in(&aws, INSTANCE_ID);
    instance.use_bash();
    record_arguments(&instance);

    instance.metadata.remove("iam/security-credentials/");
    let no_role = instance.boot_with_timeout(&script, 1);
    no_role.fails().says("needs an instance profile");
    instance.metadata.set("iam/security-credentials/", "nodes");

    // One attempt outlasts a missing parameter and one that holds something else.
    let waiting = instance.start_unit(JOINING).unwrap();
    let wait_for = |text| eventually(text, || waiting.printed().contains(text));
    wait_for("ssm answered 400 ParameterNotFound");
    put(&aws, &node_command(&rig));
    wait_for("not a bare registration token");
    put(&aws, "revoked-token");
    let refused = waiting.wait();
    refused.fails().says("the installer failed");
    assert!(rig.machines(CLUSTER).is_empty());

    put(&aws, &secret);
    let joined = instance.start_unit(JOINING).unwrap().wait();
    joined.succeeds();
    only_machine(&rig);
    let [key, session] = Instance::ROLE_SECRETS;
    let secrets = [secret.as_str(), "revoked-token", key, session];
    assert_kept_secret(&instance, &[no_role, refused, joined], &secrets);

    // An ARN names the region, which need not be the instance's.
    let (region, account) = (Aws::REGION, Aws::ACCOUNT);
    let arn = format!("arn:aws:ssm:{region}:{account}:parameter{PARAMETER}");
    let abroad = Instance::launch_in(&aws.elsewhere(account, "us-east-2"), "i-0a");
    let script = worker_script(&command, json!({"token_parameter": arn}));
    abroad.boot(&script).succeeds();
    machine_with(&rig, INSTANCE_LABEL, "i-0a");
}

#[test]
fn the_token_is_printed_by_a_command_at_each_attempt() {
    let rig = rig_with_cluster();
    let secret = rig.registration_secret(CLUSTER, "default-token");
    let vault = scratch_directory();
    let file = vault.path().join("it's $(touch expanded)");
    let store = |text: &str| std::fs::write(&file, text).unwrap();
    let options = json!({
        "platform": "none",
        "token_command": format!("cat {}/'it'\\''s $(touch expanded)' | cat; test ! -e sealed", vault.path().display()),
        "after": "env >environment",
    });
    let script = worker_script(&node_command_without_token(&rig), options);
    let host = Instance::launch(INSTANCE_ID);
    record_arguments(&host);

    // What a command prints does not count if it then fails.
    store(&format!("{secret}\n"));
    host.write("sealed", "");
    let failed = host.boot_with_timeout(&script, 1);
    failed.fails().says("could not fetch the token");
    std::fs::remove_file(host.path("sealed")).unwrap();

    store("revoked-token");
    let refused = host.start_unit(JOINING).unwrap().wait();
    refused.fails().says("the installer failed");
    assert!(rig.machines(CLUSTER).is_empty());

    store(&format!("{secret}\n"));
    let joined = host.start_unit(JOINING).unwrap().wait();
    joined.succeeds();
    only_machine(&rig);
    assert!(!host.path("expanded").exists());
    assert_kept_secret(
        &host,
        &[failed, refused, joined],
        &[&secret, "revoked-token"],
    );
}
