//! Cloud credentials and machine configs.

use acceptance_tests::{Kind, Stage, not_run, scenarios};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

scenarios![
    a_credential_is_trimmed_alike_by_a_create_and_an_update,
    an_ec2_config_is_imported_and_edited_beside_its_defaults,
    a_google_config_is_imported_and_edited_beside_its_defaults,
];

fn a_credential_is_trimmed_alike_by_a_create_and_an_update(stage: &Stage) {
    let (name, terraform) = (stage.name("trimmed"), stage.terraform());
    terraform.login(&stage.standard_user().token).write(format!(
        r#"
        variable "text" {{}}
        resource "rke2_cloud_credential" "this" {{
          name        = "{name}"
          description = var.text
          annotations = {{ note = var.text }}
          s3_credential_config {{
            access_key     = "AKIA"
            secret_key     = var.text
            default_folder = var.text
          }}
        }}
        data "rke2_cloud_credential" "this" {{
          name = rke2_cloud_credential.this.name
        }}"#
    ));
    let id = || {
        terraform.resource("rke2_cloud_credential.this")["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    for (text, trimmed) in [("first\n", "first"), (" second\r\n", "second")] {
        terraform.var("text", text).apply().succeeds();
        terraform.assert_empty_plan();
        let stored = stage.get(Kind::Secret, &id());
        for key in ["secretKey", "defaultFolder"] {
            let value = &stored["data"][format!("s3credentialConfig-{key}")];
            assert_eq!(*value, BASE64_STANDARD.encode(trimmed));
        }
        assert_eq!(stored["metadata"]["annotations"]["note"], trimmed);
    }
    let id = id();
    assert_eq!(
        terraform.resource("data.rke2_cloud_credential.this")["id"],
        id
    );

    terraform.destroy().succeeds();
    assert_eq!(stage.find(Kind::Secret, &id), None);
}

fn an_ec2_config_is_imported_and_edited_beside_its_defaults(stage: &Stage) {
    let block = r#"amazonec2_config {
          ami            = "ami-1"
          instance_type  = var.size
          region         = "eu-west-1"
          zone           = "a"
          vpc_id         = "vpc-1"
          subnet_id      = "subnet-1"
          security_group = ["nodes"]
        }"#;
    import_and_edit(stage, "Amazonec2Config", block, "instanceType");
}

fn a_google_config_is_imported_and_edited_beside_its_defaults(stage: &Stage) {
    if stage
        .request("GET", "/v3/nodedrivers/google", Value::Null)
        .json()["active"]
        != true
    {
        not_run("needs the Google node driver to be active");
    }
    let block = r#"google_config {
          project       = "p"
          zone          = "z"
          machine_type  = var.size
          machine_image = "i"
          disk_size     = 50
          disk_type     = "d"
          network       = "n"
        }"#;
    import_and_edit(stage, "GoogleConfig", block, "machineType");
}

/// What the driver fills in is neither drift nor worth a warning. `size` is the member that
/// `var.size` sets.
fn import_and_edit(stage: &Stage, kind_name: &'static str, block: &str, size: &str) {
    const ADDRESS: &str = "rke2_machine_config_v2.this";
    let kind = Kind::MachineConfig(kind_name);
    let (terraform, stem) = (stage.terraform(), stage.name("driver"));
    terraform.write(format!(
        r#"
        variable "size" {{ default = "small" }}
        resource "rke2_machine_config_v2" "this" {{
          generate_name = "{stem}"
          {block}
        }}"#
    ));
    terraform.apply().succeeds();
    let name = terraform.resource(ADDRESS)["name"]
        .as_str()
        .unwrap()
        .to_owned();
    terraform.run(&["state", "rm", ADDRESS]).succeeds();
    terraform
        .import(ADDRESS, &format!("{kind_name}/{name}"))
        .succeeds();
    let mut expected = stage.get(kind, &name);
    terraform.plan().assert_empty().has_no_warnings();

    terraform.var("size", "large").apply().succeeds();
    let stored = stage.get(kind, &name);
    (expected[size], expected["metadata"]) = (json!("large"), stored["metadata"].clone());
    assert_eq!(stored, expected);

    terraform.destroy().succeeds();
    assert_eq!(stage.find(kind, &name), None);
}
