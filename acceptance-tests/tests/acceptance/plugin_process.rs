//! The plugin process survives the signals meant for Terraform, and does not outlive it.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use acceptance_tests::{Build, Cli, Kind, Rig, Running, eventually, scratch_directory};

/// Stands in for Terraform: prints the provider's process id and runs it. Not with `&`, which
/// would make it ignore interrupts by inheritance.
const PARENT: &str = r#"sh -c 'echo "pid $$"; exec "$0"' "$0"; exit"#;

fn signal(name: &str, process: &str) {
    let kill = Command::new("sh")
        .args(["-c", r#"kill -s "$0" "$1""#, name, process])
        .status();
    assert!(kill.unwrap().success(), "process {process} has gone");
}

#[test]
fn the_provider_lives_exactly_as_long_as_terraform() {
    // Too deep for a socket's path, as the temporary directory of a CI job can be.
    let scratch = scratch_directory();
    let deep = scratch.path().join("deep".repeat(30));
    std::fs::create_dir(&deep).unwrap();

    let mut command = Command::new("sh");
    command.args(["-c", PARENT]).arg(Build::Debug.binary());
    command
        .env("TMPDIR", deep)
        .env("PLUGIN_PROTOCOL_VERSIONS", "5,6");
    command.env(
        "TF_PLUGIN_MAGIC_COOKIE",
        "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    );
    let parent = Running::spawn(&mut command);
    eventually("the handshake is printed", || {
        parent.printed().matches('\n').count() == 2
    });
    let printed = parent.printed();
    let after = |prefix| {
        printed
            .lines()
            .find_map(|line| line.strip_prefix(prefix))
            .expect(&printed)
    };
    let socket = PathBuf::from(after("1|6|unix|").strip_suffix("|grpc|").unwrap());

    signal("INT", after("pid "));
    signal("TERM", after("pid "));
    UnixStream::connect(&socket).expect("the provider still listens");

    // Only a provider that ends by its own decision removes the socket.
    signal("KILL", &parent.id().to_string());
    eventually("the provider has cleaned up", || {
        !socket.parent().unwrap().exists()
    });
}

#[test]
fn the_transport_of_windows_works_and_only_with_mutual_tls() {
    let rig = Rig::new();
    for (cli, name) in Cli::BOTH.into_iter().zip(["one", "two"]) {
        let workspace = rig.workspace(cli);
        workspace.write(format!(
            r#"resource "rke2_cluster_v2" "this" {{
              name               = "{name}"
              kubernetes_version = "v1.30.5+rke2r1"
            }}"#
        ));
        workspace.use_plugin_tls().plan().succeeds();
        workspace
            .env("RKE2_PLUGIN_TRANSPORT", "tcp")
            .env("TF_LOG", "debug");
        workspace
            .apply()
            .succeeds()
            .says("listening on tcp 127.0.0.1:");
        assert!(rig.find(Kind::Cluster, name).is_some());

        workspace.env("TF_DISABLE_PLUGIN_TLS", "1");
        workspace.validate().fails().says("only with mutual TLS");
    }
}
