//! Whose credentials a node group uses.

use acceptance_tests::{Aws, Running, Workspace};

use super::*;

const OTHER_ACCOUNT: &str = "210987654321";

fn configure(terraform: &Workspace, aws: &str) {
    terraform.write_file(
        "provider.tf",
        format!("provider \"rke2\" {{\naws {{\n{aws}\n}}\n}}"),
    );
}

#[test]
fn a_role_or_a_profile_reaches_the_groups_account_and_another_account_fails_the_plan() {
    let stage = Stage::default();
    let groups = Groups::labelled(&stage, 1, 1);
    let (aws, terraform) = (&groups.aws, &groups.terraform);
    groups.set(Workers, "account_id", Aws::ACCOUNT);
    terraform.env("AWS_ACCESS_KEY_ID", OTHER_ACCOUNT);
    terraform
        .plan()
        .fails_with(&format!("credentials are for account {OTHER_ACCOUNT}"));

    let role = format!("arn:aws:iam::{}:role/terraform", Aws::ACCOUNT);
    configure(
        terraform,
        &format!("assume_role {{\nrole_arn = {role:?}\n}}"),
    );
    let seen = aws.calls().len();
    groups.apply().succeeds();
    assert!(
        aws.calls()[seen..]
            .iter()
            .all(|call| call.key.starts_with("ASIA"))
    );

    // It outlasts one attempt of a call, as a process that prompts does.
    let keys = json!({"Version": 1, "AccessKeyId": Aws::ACCOUNT, "SecretAccessKey": "not-real"});
    let directory = terraform.path().display();
    terraform
        .write_file(
            "prompt.sh",
            format!("echo >>{directory}/prompts; sleep 11; echo '{keys}'"),
        )
        .write_file("fails.sh", "echo hunter2 >&2; exit 1")
        .write_file(
            "config",
            format!(
                "[profile slow]\ncredential_process = sh {directory}/prompt.sh\n\
                 [profile broken]\ncredential_process = sh {directory}/fails.sh\n\
                 [profile console]\nlogin_session = arn:aws:iam::{OTHER_ACCOUNT}:user/a\n"
            ),
        )
        .env("AWS_CONFIG_FILE", format!("{directory}/config"));
    configure(terraform, "profile = \"slow\"");
    terraform.plan().assert_empty().has_no_warnings();
    assert_eq!(terraform.read_file("prompts"), "\n");

    for (profile, cause) in [
        ("broken", "external process exited"),
        ("missing", "profile missing does not exist"),
        ("console", "log in again"),
    ] {
        configure(terraform, &format!("profile = {profile:?}"));
        let plan = terraform.plan();
        plan.fails_with(cause)
            .never_says("already taken")
            .never_says("hunter2")
            .never_says("cargo feature");
    }
}

#[test]
fn check_tries_aws_and_trusts_its_ca_bundle() {
    let (stage, aws) = (Stage::default(), Aws::start());
    let (rig, scratch) = (stage.rig().unwrap(), stage.terraform());
    let check = |arguments: &[&str], variables: &[(&str, &str)]| {
        let mut command = std::process::Command::new(acceptance_tests::Build::Debug.binary());
        command
            .env_clear()
            .envs(rig.environment())
            .envs(aws.environment());
        command
            .env("AWS_MAX_ATTEMPTS", "1")
            .envs(variables.iter().copied());
        Running::spawn(command.args(["check", "--verbose"]).args(arguments)).wait()
    };
    check(&[], &[])
        .succeeds()
        .says("ok AWS node groups use account 123456789012 in eu-west-1");
    let role = format!("arn:aws:iam::{OTHER_ACCOUNT}:role/terraform");
    check(&["--aws-role-arn", &role], &[])
        .succeeds()
        .says(OTHER_ACCOUNT);

    // Rancher's stand-in has a certificate from a private authority, as a proxy that inspects TLS has.
    let behind_a_proxy = ("AWS_ENDPOINT_URL", stage.url());
    check(&[], &[behind_a_proxy]).succeeds().says("note AWS");
    check(&["--aws"], &[behind_a_proxy])
        .fails()
        .says("AWS_CA_BUNDLE");
    let (_, authority) = rig
        .environment()
        .into_iter()
        .find(|it| it.0 == "RANCHER_CA_CERTS")
        .unwrap();
    let bundle = scratch.path().join("bundle.pem").display().to_string();
    let with_bundle = |content: String| {
        scratch.write_file("bundle.pem", content);
        check(&["--aws"], &[behind_a_proxy, ("AWS_CA_BUNDLE", &bundle)])
    };
    with_bundle(format!("\u{feff}{}", authority.replace('\n', "\r\n")))
        .says("an unreadable answer");
    with_bundle(authority.replace("MII", "AAA")).says("name a file of PEM certificates");
}
