//! Registration tokens and kubeconfigs.

use acceptance_tests::{Behaviour, Stage, scenarios};
use jiff::Timestamp;
use serde_json::{Value, json};

scenarios![
    a_registration_token_has_its_ttl_or_is_replaced,
    a_registration_token_is_renewed_and_never_stored,
    kubeconfigs_are_renewed_and_revoked_with_any_kind_of_key,
];

const TOKENS: &str = "/v3/clusterregistrationtokens";

fn a_registration_token_has_its_ttl_or_is_replaced(stage: &Stage) {
    let (name, terraform) = (stage.name("joining"), stage.terraform());
    terraform
        .login(&stage.owned_cluster(&name).token)
        .write(format!(
            r#"
        resource "rke2_registration_token" "this" {{
          cluster_id = "{name}"
          ttl        = "2400h"
        }}"#
        ));
    let token = || terraform.resource("rke2_registration_token.this");
    let path = |token: &Value| format!("{TOKENS}/{}", token["id"].as_str().unwrap());
    let days_left = || {
        let expiry: Timestamp = token()["expires_at"].as_str()?.parse().ok()?;
        Some((expiry.duration_since(Timestamp::now()).as_hours() + 12) / 24)
    };
    let is_gone = |token: &Value| stage.request("GET", &path(token), Value::Null).status == 404;
    let rotates = stage.profile().has(Behaviour::RegistrationRotation);

    let created = terraform.apply();
    let warned = created.succeeds().text().contains("ttl has no effect");
    assert_eq!((days_left(), warned), (rotates.then_some(100), !rotates));
    terraform.assert_empty_plan();

    // This is the token that a Rancher without lifetimes would have made.
    let old = token();
    assert!(stage.request("DELETE", &path(&old), Value::Null).status < 300);
    stage.eventually("the token is gone", || is_gone(&old));
    let without_ttl = json!({"clusterId": stage.management_id(&name), "name": old["name"]});
    assert_eq!(stage.request("POST", TOKENS, without_ttl).status, 201);
    stage.eventually("it has a command", || {
        let token = stage.request("GET", &path(&old), Value::Null).json();
        token["nodeCommand"]
            .as_str()
            .is_some_and(|command| !command.is_empty())
    });
    let applied = terraform.apply();
    let warned = applied.succeeds().text().contains("has lost its ttl");
    assert_eq!((warned, token()["id"] != old["id"]), (rotates, rotates));
    assert_eq!(days_left(), rotates.then_some(100));

    let last = token();
    terraform.destroy().succeeds();
    stage.eventually("both are revoked", || is_gone(&old) && is_gone(&last));
}

fn a_registration_token_is_renewed_and_never_stored(stage: &Stage) {
    let (name, terraform) = (stage.name("renewing"), stage.terraform());
    terraform
        .login(&stage.owned_cluster(&name).token)
        .write(format!(
            r#"
        variable "renew_before" {{ default = "1m" }}
        resource "rke2_registration_token" "this" {{
          cluster_id   = "{name}"
          ttl          = "24h"
          renew_before = var.renew_before
          store_token  = false
        }}
        ephemeral "rke2_registration_token" "this" {{
          cluster_id = rke2_registration_token.this.cluster_id
          name       = rke2_registration_token.this.name
        }}
        resource "terraform_data" "parameter" {{
          triggers_replace = rke2_registration_token.this.secret_version
          provisioner "local-exec" {{
            command     = "printf %s \"$TOKEN\" >parameter"
            environment = {{ TOKEN = ephemeral.rke2_registration_token.this.token }}
          }}
        }}"#
        ));
    let stored = |token: &Value| {
        let path = format!("{TOKENS}/{}", token["id"].as_str().unwrap());
        stage.request("GET", &path, Value::Null)
    };
    let handed_over = || {
        let token = terraform.resource("rke2_registration_token.this");
        let (secret, live) = (terraform.read_file("parameter"), stored(&token).json());
        let command = token["node_command_without_token"].as_str().unwrap();
        assert_eq!(live["nodeCommand"], command.replace("{token}", &secret));
        assert!(!terraform.state().to_string().contains(&secret));
        token
    };
    terraform.apply().succeeds();
    let old = handed_over();
    terraform.assert_empty_plan();

    // With this window, a token is due a second after it was made.
    let rotates = stage.profile().has(Behaviour::RegistrationRotation);
    terraform.var("renew_before", "23h59m59s");
    stage.eventually("it is due", || {
        let plan = terraform.plan();
        !rotates || plan.actions("terraform_data.parameter") != ["no-op"]
    });
    terraform.apply().succeeds().has_no_warnings();
    let new = handed_over();
    assert_eq!(new["id"] != old["id"], rotates);
    assert_eq!(stored(&old).status, 200);

    terraform.destroy().succeeds();
    stage.eventually("both are revoked", || {
        [&old, &new].map(|token| stored(token).status) == [404; 2]
    });
}

fn kubeconfigs_are_renewed_and_revoked_with_any_kind_of_key(stage: &Stage) {
    let (owner, [_, release]) = (stage.standard_user(), stage.patch_releases());
    let mut keys = vec![("plain", owner.token.clone())];
    if stage.profile().has(Behaviour::ExtTokens) {
        keys.push(("ext", stage.ext_key(&owner)));
    }
    for (kind, key) in keys {
        let (name, creator) = (stage.name(kind), owner.as_creator());
        let terraform = stage.terraform();
        terraform
            .login(&key)
            .env("RANCHER_TIMEOUT", "30s")
            .write(format!(
                r#"
            resource "rke2_cluster_v2" "this" {{
              name                = "{name}"
              kubernetes_version  = "{release}"
              annotations         = {creator}
              deletion_protection = false
            }}
            ephemeral "rke2_kubeconfig" "this" {{
              cluster_id = rke2_cluster_v2.this.id
              lifecycle {{
                postcondition {{
                  condition     = startswith(self.token, "token-")
                  error_message = "The token is the one that Rancher generated."
                }}
              }}
            }}"#,
            ));
        let only_token = || {
            let [token] = stage.kubeconfig_tokens(&owner).try_into().unwrap();
            let kube_config = &terraform.resource("rke2_cluster_v2.this")["kube_config"];
            let (_, secret) = kube_config.as_str().unwrap().split_once(&token).unwrap();
            let key = format!("{token}{}", secret.split('"').next().unwrap());
            let own = format!("/v3/clusters/{}", stage.management_id(&name));
            let status = |path: &str| stage.request_as(&key, "GET", path, Value::Null).status;
            let paths = [&own, "/k8s/clusters/local/version", "/v3/tokens"];
            assert_eq!(paths.map(status), [200, 401, 401]);
            token
        };
        terraform.apply().succeeds().has_no_warnings();
        let first = only_token();
        terraform.plan().assert_empty().has_no_warnings();

        stage.request_as(
            &owner.token,
            "DELETE",
            &format!("/v3/tokens/{first}"),
            Value::Null,
        );
        let plan = terraform.plan();
        plan.warns("is due for renewal");
        assert_eq!(stage.kubeconfig_tokens(&owner), [""; 0]);
        plan.apply().succeeds();
        assert_ne!(only_token(), first);

        terraform.destroy().succeeds().has_no_warnings();
        // Such a key cannot revoke the token of a cluster that is gone, which opens nothing.
        let is_left = kind == "ext" && !stage.profile().has(Behaviour::ExtKeyOnV3Tokens);
        assert_eq!(stage.kubeconfig_tokens(&owner).len(), usize::from(is_left));
    }
}
