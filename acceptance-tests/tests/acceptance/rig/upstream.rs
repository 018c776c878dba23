//! The real upstream provider takes the stand-in for Rancher.

use acceptance_tests::{Kind, Provider, Rig, shared};
use serde_json::json;

#[test]
fn it_stores_what_the_samples_record() {
    let rig = Rig::new();
    let mut samples = shared::samples();
    samples.retain(|sample| shared::stored(sample).is_some());
    // One apply for all, as each run of upstream costs seconds.
    let terraform = rig.terraform();
    let mut modules = String::from("provider \"rancher2\" {}\n");
    for sample in &samples {
        rig.seed_sample(sample);
        terraform.write_file(
            &format!("{sample}/main.tf"),
            shared::sample(sample, Provider::Upstream),
        );
        modules += &format!("module \"m{sample}\" {{ source = \"./{sample}\" }}\n");
    }
    terraform.write(modules).run(&["get"]).succeeds();
    terraform.apply().succeeds();

    assert_eq!(samples.len(), 10);
    for sample in &samples {
        let differences =
            shared::differences_from_stored(sample, &rig.cluster(&shared::cluster_name(sample)));
        assert!(differences.is_empty(), "{sample}: {differences:#?}");
    }
}

#[test]
fn it_manages_credentials_machine_configs_and_secrets() {
    let rig = Rig::new();
    let terraform = rig.terraform();
    terraform.write(
        r#"
        resource "rancher2_cloud_credential" "this" {
          name = "aws"
          amazonec2_credential_config {
            access_key = "example"
            secret_key = "hidden"
          }
        }

        resource "rancher2_machine_config_v2" "this" {
          generate_name = "all"
          amazonec2_config {
            ami            = "ami-1"
            region         = "eu-west-1"
            zone           = "a"
            security_group = ["nodes"]
            subnet_id      = "subnet-1"
            vpc_id         = "vpc-1"
          }
        }

        resource "rancher2_secret_v2" "this" {
          cluster_id = "local"
          namespace  = "fleet-default"
          name       = "registry"
          type       = "kubernetes.io/basic-auth"
          data       = { username = "robot", password = "hidden" }
        }
        "#,
    );
    terraform.apply().succeeds().has_no_warnings();

    let id = |address| {
        terraform.resource(address)["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let credential = id("rancher2_cloud_credential.this");
    let shown = rig.request(
        &rig.admin().token,
        "GET",
        &format!("/v3/cloudcredentials/{credential}"),
        json!(null),
    );
    assert_eq!(
        shown.json()["amazonec2credentialConfig"],
        json!({"accessKey": "example"})
    );
    assert_eq!(
        rig.get(Kind::Secret, &credential)["data"]["amazonec2credentialConfig-secretKey"],
        "aGlkZGVu"
    );
    assert_eq!(
        rig.get(Kind::Secret, "registry")["type"],
        "kubernetes.io/basic-auth"
    );
    let config = rig.get(
        Kind::MachineConfig("Amazonec2Config"),
        &id("rancher2_machine_config_v2.this"),
    );
    assert_eq!(config["region"], "eu-west-1");

    terraform.destroy().succeeds();
    assert!(rig.list(Kind::Secret).is_empty());
}
