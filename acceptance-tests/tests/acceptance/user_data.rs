//! `provider::rke2::user_data`, called from HCL and then run on a stand-in for an instance.

mod addresses;
mod leaving;
mod reboots;
mod tokens;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use acceptance_tests::{
    Cli, Fault, Instance, Kind, Metadata, On, Reply, Rig, Running, Tool, Workspace, eventually,
    scratch_directory,
};
use serde_json::{Value, json};

const CLUSTER: &str = "edge";
const INSTANCE_ID: &str = "i-0123456789abcdef0";
const INSTALLER: &str = "/system-agent-install.sh";
const REGISTRATION: &str = "/v3/connect/agent";
const WORKER: &str = r#"{ edition = 2, roles = ["worker"] }"#;
const INSTANCE_LABEL: &str = "terraform-provider-rke2/instance-id";
const JOINING: &str = "rke2-user-data";
const LEAVING: &str = "rke2-drain";
const RETRY_UNIT: &str = "etc/systemd/system/rke2-user-data.service";

fn rig_with_cluster() -> Rig {
    let rig = Rig::new();
    rig.create_cluster(CLUSTER, "v1.31.1+rke2r1");
    rig
}

fn set_agent_variables(rig: &Rig, variables: &[(&str, &str)]) {
    let entry = |(name, value): &(&str, &str)| json!({"name": name, "value": value});
    let variables: Value = variables.iter().map(entry).collect();
    rig.patch(
        Kind::Cluster,
        CLUSTER,
        json!({"spec": {"agentEnvVars": variables}}),
    );
    rig.settle(CLUSTER);
}

fn node_command(rig: &Rig) -> String {
    let path = format!(
        "/v3/clusterregistrationtokens/{}:default-token",
        rig.management_id(CLUSTER)
    );
    let mut command = String::new();
    eventually("the node command is ready", || {
        command = rig
            .request(&rig.admin().token, "GET", &path, Value::Null)
            .json()["nodeCommand"]
            .as_str()
            .unwrap_or_default()
            .into();
        !command.is_empty()
    });
    command
}

fn node_command_without_token(rig: &Rig) -> String {
    node_command(rig).replace(
        &rig.registration_secret(CLUSTER, "default-token"),
        "{token}",
    )
}

fn calling_the_function(cli: Cli, command: &str, options: &str) -> Workspace {
    let workspace = Workspace::offline(cli);
    workspace.var("command", command).write(format!(
        r#"
        variable "command" {{ sensitive = true }}
        output "script" {{
          value     = provider::rke2::user_data(var.command, {options})
          sensitive = true
        }}
        "#
    ));
    workspace
}

fn user_data(cli: Cli, command: &str, options: &str) -> String {
    let workspace = calling_the_function(cli, command, options);
    workspace.apply().succeeds();
    workspace.output("script").as_str().unwrap().to_owned()
}

/// A worker's script, which passes shellcheck.
fn worker_script(command: &str, mut options: Value) -> String {
    options["edition"] = 2.into();
    options["roles"] = json!(["worker"]);
    let script = user_data(Cli::Terraform, command, &options.to_string());
    assert_passes_shellcheck(&script);
    script
}

fn assert_passes_shellcheck(script: &str) {
    let directory = scratch_directory();
    let file = directory.path().join("user-data.sh");
    std::fs::write(&file, script).unwrap();
    Running::spawn(Command::new(Tool::Shellcheck.path()).arg(file))
        .wait()
        .succeeds();
}

/// The metadata of the one machine with this label.
#[track_caller]
fn machine_with(rig: &Rig, label: &str, value: &str) -> Value {
    let mut machines = rig.machines(CLUSTER);
    machines.retain(|machine| machine["metadata"]["labels"][label] == value);
    assert_eq!(machines.len(), 1, "machines with {label}={value}");
    machines[0]["metadata"].clone()
}

/// The metadata of the one machine that has registered.
#[track_caller]
fn only_machine(rig: &Rig) -> Value {
    let machines = rig.machines(CLUSTER);
    assert_eq!(machines.len(), 1);
    machines[0]["metadata"].clone()
}

fn text(body: &str) -> Fault {
    Fault::Reply(Reply::new(200, "text/plain", body))
}

#[test]
fn every_option_reaches_the_node_and_text_stays_text() {
    let rig = rig_with_cluster();
    let awkward = r#"it's "$(touch expanded)" `touch expanded` ‘$HOME’ \"#;
    let proxy = Metadata::start("i-proxy");
    set_agent_variables(&rig, &[("NOTE", awkward), ("http_proxy", &proxy.url())]);
    let options = r#"{
        edition        = 2
        roles          = toset(["etcd", "control-plane"])
        labels         = { "example.com/tier" = "edge", rack = 7 }
        taints         = ["dedicated=edge:NoSchedule", "spot:NoExecute"]
        node_name      = "private-dns"
        provider_id    = true
        public_address = true
        before         = "test ! -e etc/rancher/agent/cattle-id\nprintf %s \"$NOTE\" >note"
        after          = "[[ -s etc/rancher/agent/cattle-id ]]; echo '$(touch expanded)' >after"
    }"#;
    let command = node_command(&rig);
    let script = user_data(Cli::Terraform, &command, options);
    assert_eq!(user_data(Cli::OpenTofu, &command, options), script);

    let instance = Instance::launch(INSTANCE_ID);
    instance.metadata.set("public-ipv4", "192.0.2.7");
    instance.metadata.set(
        "local-hostname",
        "IP-10-0-1-23.example.com other.example.com",
    );
    let secret = rig.registration_secret(CLUSTER, "default-token");
    instance.boot(&script).succeeds().never_says(&secret);

    let machine = only_machine(&rig);
    for (label, value) in [
        ("rke.cattle.io/etcd-role", json!("true")),
        ("rke.cattle.io/control-plane-role", json!("true")),
        ("rke.cattle.io/worker-role", Value::Null),
        ("rke.cattle.io/node-name", json!("ip-10-0-1-23.example.com")),
        ("example.com/tier", json!("edge")),
        ("rack", json!("7")),
    ] {
        assert_eq!(machine["labels"][label], value, "{label}");
    }
    for (annotation, value) in [
        ("rke.cattle.io/internal-address", "10.0.1.23"),
        ("rke.cattle.io/address", "192.0.2.7"),
        (
            "rke.cattle.io/taints",
            "dedicated=edge:NoSchedule,spot=:NoExecute",
        ),
    ] {
        assert_eq!(machine["annotations"][annotation], value);
    }
    assert_eq!(
        instance.read("etc/rancher/rke2/config.yaml.d/60-provider-id.yaml"),
        format!("kubelet-arg+:\n- provider-id=aws:///eu-west-1a/{INSTANCE_ID}\n")
    );

    let inherited = instance.read("etc/rancher/agent/installer-environment");
    assert!(inherited.contains(&format!("NOTE={awkward}\n")));
    assert!(inherited.contains(&format!("http_proxy={}\n", proxy.url())));
    assert_eq!(instance.read("note"), awkward);
    assert_eq!(instance.read("after"), "$(touch expanded)\n");
    assert!(!instance.path("expanded").exists());
    assert!(proxy.requests().is_empty(), "metadata went by proxy");
    assert!(instance.start_unit(JOINING).is_none());
    assert_passes_shellcheck(&script);
}

/// Every word of the script is tried as a variable, and a real shell says which ones it loses.
#[test]
fn exactly_the_variables_that_the_script_sets_are_refused() {
    // It sets these only in a subshell or in the drain, where this test cannot look.
    const UNSEEN: [&str; 8] = [
        "answer", "data", "first", "found", "left", "node", "pods", "session",
    ];
    let rig = rig_with_cluster();
    let command = node_command(&rig);
    rig.inject(On::get(INSTALLER), text("#!/bin/sh\nenv >installer"));
    for provider_id in [false, true] {
        let options = format!(
            r#"{{ edition = 2, roles = ["worker"], provider_id = {provider_id}, before = "env >before", after = "env >after" }}"#
        );
        let script = user_data(Cli::Terraform, &command, &options);
        let words = script.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names = BTreeSet::from_iter(words.filter(|word| word.starts_with(char::is_lowercase)));

        let exports: String = (names.iter())
            .map(|name| format!("export {name}=mine\n"))
            .collect();
        let instance = Instance::launch(INSTANCE_ID);
        instance.boot(&(exports + &script)).succeeds();
        let seen = ["before", "installer", "after"].map(|file| instance.read(file));
        let lost = names.iter().filter(|name| {
            let kept = format!("{name}=mine");
            let has_it = |seen: &String| seen.lines().any(|line| line == kept);
            !seen.iter().all(has_it) || UNSEEN.contains(name)
        });

        let workspace = Workspace::offline(Cli::Terraform);
        let variable = r#"${name}=\"mine\""#;
        let command = command.replace("sudo", &format!("sudo {variable}"));
        workspace.write(format!(
            r#"output "refused" {{
              value = [for name in {} : name if !can(provider::rke2::user_data("{variable} {command}", {options}))]
            }}"#,
            json!(names)
        ));
        workspace.apply().succeeds();
        assert_eq!(workspace.output("refused"), json!(Vec::from_iter(lost)));
    }
}

#[test]
fn a_node_joins_although_everything_fails_at_first() {
    let rig = rig_with_cluster();
    let options = r#"{ edition = 2, roles = ["worker"], public_address = true, labels = null }"#;
    let script = user_data(Cli::OpenTofu, &node_command(&rig), options);
    let instance = Instance::launch(INSTANCE_ID);
    instance.metadata.fail_next(2);
    let faults = [
        rig.inject(On::get("/cacerts").once(), Fault::Disconnect),
        rig.inject(On::get("/cacerts").once(), Fault::Html(503)),
        rig.inject(On::get("/cacerts").once(), text("Down for maintenance")),
        rig.inject(On::get(INSTALLER).once(), Fault::Html(502)),
        rig.inject(On::get(INSTALLER).once(), text("")),
        rig.inject(On::get(INSTALLER).once(), text("<html></html>")),
    ];

    instance.boot(&script).succeeds();

    assert!(faults.iter().all(|fault| fault.hits() == 1));
    let machine = only_machine(&rig);
    assert_eq!(machine["labels"]["rke.cattle.io/node-name"], INSTANCE_ID);
    assert_eq!(machine["annotations"]["rke.cattle.io/address"], Value::Null);
}

#[test]
fn failure_is_reported_and_left_to_a_unit_to_retry() {
    let rig = rig_with_cluster();
    let script = user_data(Cli::Terraform, &node_command(&rig), WORKER);
    let instance = Instance::launch(INSTANCE_ID);
    let attempt = |installer: &str| {
        let fault = rig.inject(On::get(INSTALLER), text(installer));
        let run = instance.boot_with_timeout(&script, 1);
        fault.clear();
        run
    };

    attempt("").fails().says("could not download the installer");
    attempt("#!/bin/sh\nexec sleep 600")
        .fails()
        .says("status 124");
    rig.inject(On::get(INSTALLER).once(), text("#!/bin/sh\nexit 7"));
    instance.boot(&script).fails().says("status 7");
    assert!(rig.machines(CLUSTER).is_empty());

    let kept = "etc/rancher/agent/user-data/node.sh";
    let start = format!("ExecStart=/bin/sh \"{}\"", instance.path(kept).display());
    let unit = instance.read(RETRY_UNIT);
    assert!(unit.contains(&start) && unit.contains("Restart=on-failure"));
    assert!(!unit.contains(&rig.registration_secret(CLUSTER, "default-token")));
    assert!(
        instance
            .read("systemctl.log")
            .contains("enable --now --no-block rke2-user-data")
    );
    let mode = instance.path(kept).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    instance.boot(&instance.read(kept)).succeeds();
    only_machine(&rig);
}

#[test]
fn nothing_is_downloaded_from_a_server_that_cannot_be_verified() {
    let rig = rig_with_cluster();
    let impostor = rcgen::generate_simple_self_signed(["127.0.0.1".into()])
        .unwrap()
        .cert
        .pem();
    let downloads = rig.inject(On::get(INSTALLER), text("#!/bin/sh\n"));
    let instance = Instance::launch(INSTANCE_ID);
    let insecure = || node_command(&rig).replace("curl", "curl --insecure");

    let script = user_data(Cli::Terraform, &insecure(), WORKER);
    rig.set_setting("cacerts", &impostor);
    instance
        .boot(&script)
        .fails()
        .says("does not match the checksum");

    // The server shows the expected CA, or none, but holds a certificate from another.
    for ca in [impostor.as_str(), ""] {
        rig.set_setting("cacerts", ca);
        let script = user_data(Cli::Terraform, &insecure(), WORKER);
        instance
            .boot_with_timeout(&script, 1)
            .fails()
            .says("could not download the installer");
    }
    assert_eq!(downloads.hits(), 0);
}

#[test]
fn a_host_registers_once_whatever_becomes_of_its_name() {
    let rig = rig_with_cluster();
    let instance = Instance::launch(INSTANCE_ID);
    let agent_directory = instance.path("opt/agent");
    set_agent_variables(
        &rig,
        &[("CATTLE_AGENT_CONFIG_DIR", agent_directory.to_str().unwrap())],
    );
    let options = r#"{
        edition   = 2
        roles     = ["worker"]
        node_name = "hostname"
        before    = "echo before >>steps"
        after     = "cat ready; echo after >>steps"
    }"#;
    let script = user_data(Cli::OpenTofu, &node_command(&rig), options);

    instance.write("etc/hostname", &"x".repeat(64));
    instance.boot(&script).fails().says("at most 63 characters");
    assert!(rig.machines(CLUSTER).is_empty());

    instance.write("etc/hostname", "First");
    rig.inject(On::get(REGISTRATION).once(), Fault::Status(503));
    instance.boot(&script).fails().says("the installer failed");
    let identity = instance.read("opt/agent/cattle-id");

    instance.write("etc/hostname", "second.example.com");
    instance
        .boot(&script)
        .fails()
        .says("the after snippet failed");

    let registrations = rig.inject(On::get(REGISTRATION), Fault::Status(500));
    instance.write("ready", "");
    instance.boot(&script).succeeds();
    instance.boot(&script).succeeds();

    assert_eq!(registrations.hits(), 0);
    assert_eq!(
        only_machine(&rig)["labels"]["rke.cattle.io/node-name"],
        "first"
    );
    assert!(!identity.is_empty() && instance.read("opt/agent/cattle-id") == identity);
    assert_eq!(instance.read("steps"), "before\nafter\n");
    assert!(!instance.path("etc/rancher").exists());

    instance.metadata.set("instance-id", "i-0fedcba9876543210");
    instance
        .boot(&script)
        .fails()
        .says("another node's identity");
}

#[test]
fn bad_arguments_fail_the_plan_without_showing_the_token() {
    let command = " curl -fL https://127.0.0.1/system-agent-install.sh | sudo  sh -s - \
                   --server https://127.0.0.1 --label 'cattle.io/os=linux' --token s3cr3t";
    calling_the_function(Cli::Terraform, &format!("{command} --worker"), WORKER)
        .run(&["plan"])
        .fails_with("something was appended")
        .never_says("s3cr3t");
    calling_the_function(Cli::Terraform, command, r#"{ roles = ["worker"] }"#)
        .run(&["plan"])
        .fails_with("add `edition = 2`")
        .fails_with("ignore_changes")
        .never_says("s3cr3t");
    calling_the_function(
        Cli::OpenTofu,
        command,
        r#"{ edition = 2, roles = ["worker"], lables = {} }"#,
    )
    .run(&["plan"])
    .fails_with("unknown option \"lables\"")
    .never_says("s3cr3t");
}
