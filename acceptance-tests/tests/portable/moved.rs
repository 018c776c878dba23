//! Switching from upstream costs a rename and `moved` blocks.

use acceptance_tests::{Kind, Role, Stage, scenarios};

scenarios![a_running_cluster_gets_no_write_and_no_restart];

const TYPES: [&str; 5] = [
    "cloud_credential",
    "secret_v2",
    "machine_config_v2",
    "cluster_v2",
    "cluster_sync",
];

fn a_running_cluster_gets_no_write_and_no_restart(stage: &Stage) {
    stage.needs_nodes(1);
    let (name, [_, release]) = (stage.name("moved"), stage.patch_releases());
    let mut upstream = format!(
        r#"
        resource "rancher2_cloud_credential" "this" {{
          name = "{name}"
          s3_credential_config {{
            access_key = "AKIA"
            secret_key = "hidden"
          }}
        }}
        resource "rancher2_secret_v2" "this" {{
          cluster_id = "local"
          namespace  = "fleet-default"
          name       = "login-{name}"
          type       = "kubernetes.io/basic-auth"
          data       = {{ username = "u", password = "hidden" }}
        }}
        resource "rancher2_machine_config_v2" "this" {{
          generate_name = "{name}"
          amazonec2_config {{
            ami            = "ami-1"
            region         = "eu-west-1"
            zone           = "a"
            vpc_id         = "vpc-1"
            subnet_id      = "subnet-1"
            security_group = ["nodes"]
          }}
        }}
        resource "rancher2_cluster_v2" "this" {{
          name               = "{name}"
          kubernetes_version = "{release}"
          labels             = {{ team = "a" }}
          rke_config {{
            machine_global_config = "cni: calico\netcd-expose-metrics: no"
            chart_values          = "rke2-calico: {{}}"
            etcd {{
              s3_config {{
                bucket                = "snapshots"
                endpoint              = "s3.invalid"
                cloud_credential_name = rancher2_cloud_credential.this.id
              }}
            }}
            registries {{
              configs {{
                hostname                = "registry.invalid"
                auth_config_secret_name = rancher2_secret_v2.this.name
              }}
            }}
          }}
        }}
        "#
    );
    let terraform = stage.terraform();
    terraform.write(&upstream).apply().succeeds();
    stage.start_nodes(&name, &[("s1", &Role::ALL)]);
    upstream += r#"
        resource "rancher2_cluster_sync" "this" {
          cluster_id = rancher2_cluster_v2.this.cluster_v1_id
        }
        "#;
    terraform.write(&upstream).apply().succeeds();
    stage.wait_until_ready(&name);
    let outputs = |provider: &str| {
        let state = |kind| terraform.resource(&format!("{provider}_{kind}.this"));
        TYPES.map(|kind| ["id", "kube_config"].map(|output| state(kind)[output].clone()))
    };
    let (before, spec) = (outputs("rancher2"), stage.cluster(&name)["spec"].clone());
    let seen = stage.events(&name).len();

    let moved = TYPES
        .map(|kind| format!("moved {{\nfrom = rancher2_{kind}.this\nto = rke2_{kind}.this\n}}\n"));
    terraform.write(upstream.replace("rancher2_", "rke2_") + &moved.concat());
    let run = terraform.env("TF_LOG_PROVIDER", "debug").apply();

    run.succeeds()
        .says("0 added, 4 changed, 0 destroyed")
        .warns("this update sends nothing")
        .says("GET /");
    for method in ["POST", "PATCH", "PUT", "DELETE"] {
        run.never_says(&format!("{method} /"));
    }
    assert_eq!(outputs("rke2"), before);
    terraform
        .unset_env("TF_LOG_PROVIDER")
        .plan()
        .assert_empty()
        .has_no_warnings();
    stage.settle(&name);
    assert_eq!(stage.nodes_that("restarted", &name, seen), [""; 0]);
    assert_eq!(stage.get(Kind::Cluster, &name)["spec"], spec);

    // That apply has recorded what the configuration sets.
    let ours = upstream.replace("rancher2_", "rke2_");
    let (before, registries) = ours.split_once("registries {").unwrap();
    let after = registries.splitn(3, '}').last().unwrap();
    terraform
        .write(format!("{before}{after}"))
        .apply()
        .succeeds();
    let registries = &stage.cluster(&name)["spec"]["rkeConfig"]["registries"];
    assert!(registries["configs"].is_null(), "{registries}");
}
