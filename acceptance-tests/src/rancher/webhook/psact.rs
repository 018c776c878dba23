//! Pod security admission configuration templates: a secret, an argument and a file entry.
//!
//! Follows `handlePSACT` and `validatePSACT` in rancher/webhook,
//! `pkg/resources/provisioning.cattle.io/v1/cluster/{mutator,validator}.go`.

use serde_json::{Value, json};

use super::arguments;
use super::review::{Admission, Refusal, Review, require};
use crate::rancher::json::{Json, set_list, sha256, to_base64};
use crate::rancher::kind::{Key, Kind};

const TEMPLATES: [&str; 2] = ["rancher-privileged", "rancher-restricted"];
const TEMPLATE_FIELD: &str = "defaultPodSecurityAdmissionConfigurationTemplateName";
const SECRET_KEY: &str = "admission-config-psact";

pub(super) async fn apply(review: &Review<'_>, cluster: &mut Value) -> Admission {
    let version = cluster["spec"]["kubernetesVersion"].text();
    require(
        minor_version(version).is_some(),
        500,
        format!("failed to parse cluster version: {version} is not valid semver"),
    )?;
    let template = cluster["spec"][TEMPLATE_FIELD].text().to_owned();
    let (secret, file) = (secret_key(cluster), file(cluster));
    let content = format!("# Pod security settings of the template {template}\n");
    if review.old["spec"][TEMPLATE_FIELD].text() != template {
        let content = TEMPLATES
            .contains(&template.as_str())
            .then_some(content.as_str());
        store_secret(review, &secret, content).await?;
    }

    let config = &mut cluster["spec"]["rkeConfig"];
    let mut files = config["machineSelectorFiles"].items().to_vec();
    if let Some(last) = (files.iter()).rposition(|entry| is_own_entry(entry, &secret, &file)) {
        files.remove(last);
    }
    if !template.is_empty() {
        let mut entry = own_entry(&secret, &file);
        entry["fileSources"][0]["secret"]["items"][0]["hash"] = to_base64(sha256(&content)).into();
        files.push(entry);
    }
    arguments::rewrite(review.kube.profile, config, &file, !template.is_empty())?;
    if files != config["machineSelectorFiles"].items() {
        set_list(config, "machineSelectorFiles", files.into());
    }
    Ok(())
}

/// For a cluster that is being deleted. The validator then looks for the Secret in its cache, and
/// fails if that is behind, as [`crate::Rancher::fail_in_webhook`] makes it.
pub(super) async fn delete_secret(review: &Review<'_>) -> Admission {
    match review.dry_run {
        true => Ok(()),
        false => store_secret(review, &secret_key(review.old), None).await,
    }
}

/// The validator expects the mutator's work, which a dry run never gets.
pub(super) fn check(review: &Review) -> Admission {
    let (spec, config) = (&review.new["spec"], &review.new["spec"]["rkeConfig"]);
    if config.is_null() {
        return Ok(());
    }
    let template = spec[TEMPLATE_FIELD].text();
    if !template.is_empty() {
        let recent =
            minor_version(spec["kubernetesVersion"].text()).is_some_and(|minor| minor >= 23);
        require(
            recent,
            400,
            "PodSecurityAdmissionConfigurationTemplate(PSACT) is only supported in k8s version 1.23 and above",
        )?;
        let missing = format!(
            "podsecurityadmissionconfigurationtemplates.management.cattle.io \"{template}\" not found"
        );
        require(TEMPLATES.contains(&template), 400, missing)?;
    }
    let has_file = config["machineSelectorFiles"]
        .items()
        .iter()
        .any(|entry| is_own_entry(entry, &secret_key(review.new), &file(review.new)));
    let has_argument = arguments::names_file(review.kube.profile, config, &file(review.new))?;
    let wanted = !template.is_empty();
    require(
        has_file == wanted && has_argument == wanted,
        500,
        "the cluster's pod security admission settings do not match its template",
    )
}

fn minor_version(version: &str) -> Option<u32> {
    let numbers = version
        .strip_prefix('v')?
        .split(['+', '-'])
        .next()?
        .split('.');
    match numbers
        .map(|number| number.parse().ok())
        .collect::<Option<Vec<u32>>>()?
        .as_slice()
    {
        [_, minor, _] => Some(*minor),
        _ => None,
    }
}

fn secret_key(cluster: &Value) -> Key {
    Key::of(cluster).sibling(&format!("{}-admission-configuration-psact", cluster.name()))
}

async fn store_secret(review: &Review<'_>, key: &Key, content: Option<&str>) -> Admission {
    let kube = review.kube;
    let write = async {
        kube.delete(&Kind::Secret.path(kube.profile, key)).await?;
        let Some(content) = content else {
            return Ok(());
        };
        let annotations =
            json!({"rke.cattle.io/object-authorized-for-clusters": review.new.name()});
        let secret = json!({"metadata": {"name": key.name, "annotations": annotations}, "stringData": {SECRET_KEY: content}});
        kube.create(Kind::Secret, &key.namespace, secret)
            .await
            .map(drop)
    };
    write.await.map_err(|reply| Refusal(500, reply.body))
}

fn file(cluster: &Value) -> String {
    let is_k3s = cluster["spec"]["kubernetesVersion"].text().contains("k3s");
    let runtime = if is_k3s { "k3s" } else { "rke2" };
    format!("/etc/rancher/{runtime}/config/rancher-psact.yaml")
}

/// Without its hash.
fn own_entry(secret: &Key, file: &str) -> Value {
    json!({
        "machineLabelSelector": {"matchLabels": {"rke.cattle.io/control-plane-role": "true"}},
        "fileSources": [{
            "configMap": {"name": ""},
            "secret": {"name": secret.name, "items": [{"key": SECRET_KEY, "path": file}]},
        }],
    })
}

/// Everything but the hash must be equal.
fn is_own_entry(entry: &Value, secret: &Key, file: &str) -> bool {
    let mut entry = entry.clone();
    if let Some(item) = entry.pointer_mut("/fileSources/0/secret/items/0") {
        item.take_field("hash");
    }
    if let Some(Value::Object(source)) = entry.pointer_mut("/fileSources/0") {
        source.entry("configMap").or_insert(json!({"name": ""}));
    }
    entry == own_entry(secret, file)
}
