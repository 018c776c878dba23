//! `ignore_changes`: an apply writes the plan's values, which are not always the configuration's.

use acceptance_tests::{Kind, Stage, scenarios};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

scenarios![
    secret_values_that_were_rotated_elsewhere_stay,
    what_is_dropped_while_ignored_is_removed_afterwards,
    a_value_that_outlasts_its_argument_goes_with_its_block,
];

fn secret_values_that_were_rotated_elsewhere_stay(stage: &Stage) {
    let (name, terraform) = (stage.name("rotated"), stage.terraform());
    terraform.write(format!(
        r#"
        variable "round" {{}}
        resource "rke2_secret_v2" "plain" {{
          cluster_id          = "local"
          namespace           = "fleet-default"
          name                = "{name}"
          labels              = {{ round = var.round }}
          data                = {{ password = "filler" }}
          authorized_clusters = ["a"]
          lifecycle {{ ignore_changes = [data, authorized_clusters] }}
        }}
        resource "rke2_secret_v2" "write_only" {{
          cluster_id      = "local"
          namespace       = "fleet-default"
          name            = "wo-{name}"
          labels          = {{ round = var.round }}
          data_wo         = {{ password = "filler" }}
          data_wo_version = var.round
          lifecycle {{ ignore_changes = [data_wo_version] }}
        }}
        resource "rke2_cloud_credential" "this" {{
          name   = "{name}"
          labels = {{ round = var.round }}
          amazonec2_credential_config {{
            access_key = "AKIA"
            secret_key = "filler"
          }}
          lifecycle {{ ignore_changes = [amazonec2_credential_config[0].secret_key] }}
        }}"#
    ));
    terraform.var("round", 1).apply().succeeds();
    let credential = terraform.resource("rke2_cloud_credential.this")["id"].clone();
    let rotated = BASE64_STANDARD.encode("rotated");
    let authorized = json!({
        "rke.cattle.io/object-authorized-for-clusters": "a,b",
        "v2prov-secret-authorized-for-cluster": "a,b",
    });
    let data = json!({"password": rotated, "extra": rotated});
    let edits = [
        (
            name.clone(),
            json!({"data": data, "metadata": {"annotations": authorized}}),
        ),
        (format!("wo-{name}"), json!({"data": data})),
        (
            credential.as_str().unwrap().to_owned(),
            json!({"data": {"amazonec2credentialConfig-secretKey": rotated}}),
        ),
    ];
    let edited = edits.map(|(name, patch)| (stage.patch(Kind::Secret, &name, patch), name));

    terraform
        .var("round", 2)
        .apply()
        .succeeds()
        .says("3 changed");

    for (before, name) in edited {
        let after = stage.get(Kind::Secret, &name);
        assert_eq!(after["metadata"]["labels"]["round"], "2");
        for part in ["/data", "/metadata/annotations"] {
            assert_eq!(after.pointer(part), before.pointer(part), "{name}");
        }
    }
    terraform.assert_empty_plan();
}

fn what_is_dropped_while_ignored_is_removed_afterwards(stage: &Stage) {
    let (name, [_, release]) = (stage.name("ignored"), stage.patch_releases());
    let configuration = |ignored: &str| {
        format!(
            r#"
            variable "round" {{}}
            variable "names" {{ type = set(string) }}
            resource "rke2_machine_config_v2" "this" {{
              generate_name = "{name}"
              annotations   = {{ round = var.round }}
              labels        = {{ for name in var.names : name => "x" }}
              amazonec2_config {{
                ami            = "ami-1"
                region         = "eu-west-1"
                security_group = ["nodes"]
                subnet_id      = "subnet-1"
                vpc_id         = "vpc-1"
                zone           = "a"
              }}
              lifecycle {{ ignore_changes = [{labels}] }}
            }}
            resource "rke2_cluster_v2" "this" {{
              name               = "{name}"
              kubernetes_version = "{release}"
              wait_for_rollout   = false
              annotations        = {{ round = var.round }}
              labels             = {{ for name in var.names : name => "x" }}
              rke_config {{
                dynamic "machine_pools" {{
                  for_each = var.names
                  content {{
                    name        = machine_pools.key
                    quantity    = 0
                    worker_role = true
                    machine_config {{
                      kind = rke2_machine_config_v2.this.kind
                      name = rke2_machine_config_v2.this.name
                    }}
                  }}
                }}
              }}
              lifecycle {{ ignore_changes = [{ignored}] }}
            }}"#,
            labels = ignored.split(',').next().unwrap(),
        )
    };
    let tofu = stage.tofu();
    let holders_of_a = || {
        let config = tofu.resource("rke2_machine_config_v2.this")["name"].clone();
        let config = stage.get(
            Kind::MachineConfig("Amazonec2Config"),
            config.as_str().unwrap(),
        );
        let cluster = stage.cluster(&name);
        let pools = cluster["spec"]["rkeConfig"]["machinePools"]
            .as_array()
            .unwrap();
        let is_labelled = |object: &Value| object["metadata"]["labels"]["a"] == "x";
        [
            is_labelled(&config),
            is_labelled(&cluster),
            pools.iter().any(|pool| pool["name"] == "a"),
        ]
    };
    tofu.write(configuration("labels, rke_config[0].machine_pools"));
    tofu.var("names", json!(["a", "b"]))
        .var("round", 1)
        .apply()
        .succeeds();

    tofu.var("names", json!(["b"]))
        .var("round", 2)
        .apply()
        .succeeds();
    assert_eq!(holders_of_a(), [true; 3]);

    tofu.write(configuration(""))
        .apply()
        .succeeds()
        .never_says("left alone");
    assert_eq!(holders_of_a(), [false; 3]);
}

fn a_value_that_outlasts_its_argument_goes_with_its_block(stage: &Stage) {
    let (name, [_, release]) = (stage.name("sticky"), stage.patch_releases());
    let terraform = stage.terraform();
    let timeout_after = |drain: &str| {
        terraform.write(format!(
            r#"
            resource "rke2_cluster_v2" "this" {{
              name               = "{name}"
              kubernetes_version = "{release}"
              rke_config {{
                upgrade_strategy {{
                  {drain}
                }}
              }}
            }}"#
        ));
        terraform.apply().succeeds().never_says("left alone");
        let strategy = &stage.cluster(&name)["spec"]["rkeConfig"]["upgradeStrategy"];
        strategy["workerDrainOptions"]["timeout"]
            .as_i64()
            .unwrap_or_default()
    };
    assert_eq!(timeout_after("worker_drain_options { timeout = 90 }"), 90);
    assert_eq!(timeout_after("worker_drain_options { force = true }"), 90);
    assert_eq!(timeout_after(""), 0);
}
