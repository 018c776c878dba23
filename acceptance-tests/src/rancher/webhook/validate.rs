//! What the webhook refuses. It says nothing about versions, networks or the loss of nodes.
//!
//! Follows `pkg/resources/provisioning.cattle.io/v1/cluster/validator.go` and
//! `pkg/resources/common/validation.go` in rancher/webhook.

use std::path::Path;

use serde_json::Value;

use super::review::{Admission, Refusal, Review, require};
use super::{agents, psact};
use crate::rancher::accounts::is_standard_user;
use crate::rancher::json::{CREATOR, Json, embedded_spec};
use crate::rancher::kind::{Key, Kind};
use crate::rancher::profile::Behaviour;

pub(super) async fn check(review: &Review<'_>) -> Admission {
    if !review.is_cluster {
        return creator(review);
    }
    if review.is_create {
        name(review.new.name())?;
    }
    if review.has(Behaviour::WebhookGuardsRkeConfig) && !review.is_create {
        rke_config(review)?;
    }
    if review.has(Behaviour::WebhookGuardsPools) && review.is_create {
        pool_names(review)?;
    }
    creator(review)?;
    let endpoint = &review.new["spec"]["localClusterAuthEndpoint"];
    let lacks_fqdn = endpoint["enabled"] == true
        && !endpoint["caCerts"].text().is_empty()
        && endpoint["fqdn"].text().is_empty();
    require(!lacks_fqdn, 422, "CACerts defined but FQDN is not defined")?;
    agents::placement(review)?;
    credential_access(review).await?;
    if review.has(Behaviour::WebhookChecksNoProxy) {
        no_proxy(review)?;
    }
    if review.has(Behaviour::DataDirectories) {
        data_directories(review)?;
    }
    agents::scheduling(review)?;
    if review.has(Behaviour::WebhookChecksS3Credential) {
        s3_credential(review).await?;
    }
    if review.has(Behaviour::WebhookChecksRestore) {
        restore(review).await?;
    }
    psact::check(review)
}

fn name(name: &str) -> Admission {
    let plain = |text: &str| {
        text.bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    let reserved = name == "local"
        || name
            .strip_prefix("c-")
            .is_some_and(|rest| rest.len() == 5 && plain(rest));
    let valid =
        (2..=63).contains(&name.len()) && !name.starts_with('-') && name.split('-').all(plain);
    let rule = "cluster name must be 63 characters or fewer, must not begin with a hyphen, cannot be \"local\" nor of \
                the form \"c-xxxxx\", and can only contain lowercase alphanumeric characters or ' - '";
    require(valid && !reserved, 422, rule)
}

fn creator(review: &Review) -> Admission {
    let creator = review.new.annotation(CREATOR);
    if review.has_no_creator() {
        require(
            creator.is_empty(),
            422,
            "cannot have creatorID annotation when no-creator-rbac is set",
        )
    } else if review.is_create {
        require(
            creator == review.user,
            422,
            "creatorID annotation does not match user",
        )
    } else {
        require(
            creator.is_empty() || creator == review.old.annotation(CREATOR),
            422,
            "creatorID annotation cannot be changed",
        )
    }
}

/// The code is 401 although the caller's token is fine.
async fn credential_access(review: &Review<'_>) -> Admission {
    let Some(name) = review
        .changed("/spec/cloudCredentialSecretName")
        .filter(|_| is_standard_user(review.user))
    else {
        return Ok(());
    };
    let key = Key::parse_in(&Key::of(review.new).namespace, name.text());
    require(
        review
            .kube
            .acting_as(review.user)
            .find(Kind::Secret, &key)
            .await
            .is_ok(),
        401,
        "",
    )
}

fn pool_names(review: &Review) -> Admission {
    let mut pools = review.new["spec"]["rkeConfig"]["machinePools"]
        .items()
        .iter();
    let short = pools.all(|pool| pool["name"].text().len() <= 63);
    require(short, 422, "pool name must be 63 characters or fewer")
}

fn rke_config(review: &Review) -> Admission {
    let (old, new) = (
        &review.old["spec"]["rkeConfig"],
        &review.new["spec"]["rkeConfig"],
    );
    require(
        old.is_null() || !new.is_null(),
        400,
        "RKEConfig cannot be made null after cluster creation",
    )?;
    require(
        !old.is_null() || new.is_null(),
        400,
        "RKEConfig cannot be changed from null after cluster creation",
    )
}

fn data_directories(review: &Review) -> Admission {
    const VAR_DIR: &str = "CATTLE_AGENT_VAR_DIR";
    let [old, new] = [review.old, review.new].map(|it| &it["spec"]["rkeConfig"]["dataDirectories"]);
    let [old_variable, new_variable] = [review.old, review.new].map(|cluster| {
        let mut variables = cluster["spec"]["agentEnvVars"].items().iter();
        variables
            .find(|one| one["name"] == VAR_DIR)
            .map_or("", |one| one["value"].text())
    });
    let migrates =
        !old_variable.is_empty() && new_variable.is_empty() && new["systemAgent"] == old_variable;
    let message = format!("\"{VAR_DIR}\" cannot be set or changed");
    require(migrates || old_variable == new_variable, 400, message)?;
    for (field, title) in [
        ("systemAgent", "System Agent"),
        ("provisioning", "Provisioning"),
        ("k8sDistro", "Distro"),
    ] {
        let path = new[field].text();
        let rule =
            |holds, rule: &str| require(holds, 400, format!("{title} data directory {rule}"));
        if !review.is_create {
            let is_kept = path == old[field].text() || (migrates && field == "systemAgent");
            rule(is_kept, "cannot be changed after cluster creation")?;
        } else if !path.is_empty() {
            rule(path.starts_with('/'), "must be an absolute path")?;
            let is_plain = !path.contains(|c| "\"'`*?#~=%$|&;<>{}[]()".contains(c));
            rule(is_plain, "cannot contain shell expressions")?;
            let is_unclean = ["//", "/./", "/../"]
                .iter()
                .any(|it| format!("{path}/").contains(it));
            rule(path == "/" || !is_unclean, "is not clean")?;
            for (_, other) in new.fields().filter(|(name, _)| *name != field) {
                rule(other != path, "cannot be equal to another data directory")?;
                let is_nested = Path::new(path).parent() == Some(Path::new(other.text()));
                rule(!is_nested, "cannot be nested inside another data directory")?;
            }
        }
    }
    Ok(())
}

fn no_proxy(review: &Review) -> Admission {
    let has_spaces = |cluster: &Value| {
        let mut variables = cluster["spec"]["agentEnvVars"].items().iter();
        variables.any(|variable| {
            variable["name"].text().eq_ignore_ascii_case("NO_PROXY")
                && variable["value"].text().contains(' ')
        })
    };
    require(
        !has_spaces(review.new) || has_spaces(review.old),
        400,
        "Malformed NO_PROXY environment variable value format: contains whitespace",
    )
}

async fn find(review: &Review<'_>, kind: Kind, name: &str) -> Result<Option<Value>, Refusal> {
    let key = Key::parse_in(&Key::of(review.new).namespace, name);
    review
        .kube
        .find(kind, &key)
        .await
        .map_err(|reply| Refusal(500, reply.body))
}

async fn s3_credential(review: &Review<'_>) -> Admission {
    let Some(name) = review.changed("/spec/rkeConfig/etcd/s3/cloudCredentialName") else {
        return Ok(());
    };
    let exists = find(review, Kind::Secret, name.text()).await?.is_some();
    require(
        exists,
        400,
        format!(
            "etcd s3 cloud credential secret {} is not found",
            Key::parse_in(&Key::of(review.new).namespace, name.text())
        ),
    )
}

async fn restore(review: &Review<'_>) -> Admission {
    let Some(request) = review.changed("/spec/rkeConfig/etcdSnapshotRestore") else {
        return Ok(());
    };
    let (name, mode) = (request["name"].text(), request["restoreRKEConfig"].text());
    if review.is_create || name.is_empty() || mode.is_empty() || mode == "none" {
        return Ok(());
    }
    let namespace = Key::of(review.new).namespace;
    let missing = || {
        Refusal(
            400,
            format!("etcd restore references missing snapshot {name} in namespace {namespace}"),
        )
    };
    let snapshot = find(review, Kind::Snapshot, name)
        .await?
        .ok_or_else(missing)?;
    require(
        embedded_spec(&snapshot).is_some(),
        400,
        format!("invalid ETCD snapshot metadata for {namespace}/{name}"),
    )?;
    require(
        ["kubernetesVersion", "all"].contains(&mode),
        400,
        format!("unsupported restore mode {mode}"),
    )
}
