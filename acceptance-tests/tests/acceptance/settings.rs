//! The provider block: what it takes, and what it says when something in it is wrong.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::thread;

use acceptance_tests::{Cli, Kind, Provider, Rig, Workspace};

const CLUSTER: &str = r#"
resource "rke2_cluster_v2" "this" {
  name               = "demo"
  kubernetes_version = "v1.30.5+rke2r1"
  rke_config {
    machine_global_config = "selinux: true"
  }
}
"#;

const OTHER_CA: &str = include_str!("../../configs/11-authorized-endpoint.tf");

#[test]
fn a_wrong_address_ca_or_token_is_named_and_leaves_no_state() {
    let rig = Rig::new();
    let closed_port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for (variable, value, named) in [
        (
            "RANCHER_URL",
            format!("https://{closed_port}"),
            "check api_url",
        ),
        ("RANCHER_URL", format!("{}/console", rig.url()), "api_url"),
        ("RANCHER_CA_CERTS", OTHER_CA.to_owned(), "set ca_certs"),
        (
            "RANCHER_CA_CERTS",
            "/etc/ssl/ca.pem".to_owned(),
            "not a file name",
        ),
        (
            "RANCHER_TOKEN_KEY",
            "token-abcde:hunter2hunter2".to_owned(),
            "token_key",
        ),
    ] {
        let terraform = rig.terraform();
        terraform
            .write(CLUSTER)
            .env("RANCHER_TIMEOUT", "0s")
            .env(variable, value);
        terraform.apply().fails_with(named).never_says("hunter2");
        assert!(
            terraform.resource("rke2_cluster_v2.this").is_null(),
            "{variable}"
        );
    }
}

#[test]
fn settings_that_are_unknown_at_plan_time_still_create_a_cluster() {
    for cli in Cli::BOTH {
        let rig = Rig::new();
        let token = rig.admin().token;
        let (access_key, secret_key) = token.split_once(':').unwrap();
        let workspace = rig.workspace(cli);
        workspace
            .unset_env("RANCHER_URL")
            .unset_env("RANCHER_TOKEN_KEY")
            .unset_env("RANCHER_CA_CERTS");
        workspace.write(format!(
            r#"
            resource "terraform_data" "rancher" {{ input = "{}/v3/" }}
            provider "rke2" {{
              api_url    = terraform_data.rancher.output
              access_key = "{access_key}"
              secret_key = "{secret_key}\n"
              insecure   = true
            }}
            {CLUSTER}"#,
            rig.url()
        ));
        let plan = workspace.plan();
        plan.warns("could not be checked");
        assert!(rig.requests().is_empty());
        plan.apply().succeeds();
        assert!(rig.find(Kind::Cluster, "demo").is_some());
    }
}

#[test]
fn what_the_release_list_lacks_is_warned_of_only_while_it_is_new() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let misspelt = CLUSTER.replace("selinux: true", "disable: [rke2-corednss]");
    terraform
        .write(&misspelt)
        .apply()
        .warns("Did you mean rke2-coredns?");

    let mark = rig.mark();
    terraform.plan().succeeds().has_no_warnings();
    let requests = rig.requests_since(mark);
    assert!(!requests.iter().any(|one| one.path.contains("release")));

    terraform
        .write(misspelt.replace("v1.30.5", "v1.30.55"))
        .plan()
        .warns("Did you mean v1.30.5+rke2r1?")
        .never_says("Did you mean rke2-coredns?");
}

#[test]
fn upstreams_bootstrap_and_retries_get_a_word_on_what_to_do() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    let with = |argument: &str| {
        terraform
            .write(format!("provider \"rke2\" {{ {argument} }}{CLUSTER}"))
            .plan()
    };
    with("bootstrap = true").fails_with("Keep `rancher2_bootstrap`");
    with("bootstrap = false").succeeds();
    with("retries = 5").succeeds().warns("set `timeout`");
}

#[test]
fn validate_needs_neither_settings_nor_network() {
    Workspace::offline(Cli::OpenTofu)
        .write_sample("04", Provider::Ours)
        .validate()
        .succeeds()
        .has_no_warnings();
}

#[test]
fn the_proxy_variables_are_honoured() {
    let rig = Rig::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let terraform = rig.terraform();
    terraform.write(CLUSTER).env("RANCHER_TIMEOUT", "0s").env(
        "HTTPS_PROXY",
        format!("http://{}", proxy.local_addr().unwrap()),
    );
    let first_line = thread::spawn(move || {
        BufReader::new(proxy.accept().unwrap().0)
            .lines()
            .next()
            .unwrap()
            .unwrap()
    });

    terraform.apply().fails_with("the proxy variables");
    assert_eq!(
        first_line.join().unwrap(),
        format!(
            "CONNECT {} HTTP/1.1",
            rig.url().trim_start_matches("https://")
        )
    );
    assert!(rig.requests().is_empty());
    terraform.env("NO_PROXY", "127.0.0.1").apply().succeeds();
}
