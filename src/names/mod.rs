//! A spelling check of the literals in `src/`, compiled only as a test. A misspelt attribute or
//! pointer reads as null, so nothing else would complain.
//!
//! It knows which names exist, not which object has them, except for paths in a cluster's spec.
//! Values, kinds, conditions and the keys of labels and annotations are not checked.

mod literals;
mod vocabulary;

use std::path::Path;
use std::sync::LazyLock;

use literals::{Literal, Place, Source, sources};
use vocabulary::{Vocabulary, words};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

static KNOWN: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::of(CHECKOUT.as_ref()));

/// Words that neither the schema nor the stand-in has.
const EXCEPTIONS: &[&str] = &[
    // Upstream's types, from which state is moved.
    "rancher2_cloud_credential rancher2_cluster_sync rancher2_cluster_v2",
    "rancher2_machine_config_v2 rancher2_secret_v2",
    // Keys of the maps in a synced cluster's `nodes`.
    "container_runtime_version control_plane kernel_version kube_proxy_version kubelet_version",
    "operating_system",
    // Kubernetes' own API, which the stand-in leaves to a real server.
    "configmaps driver ignoreUpdates ingress ip loadBalancer namespaceSelector valuesSecrets",
    "deletion details fieldValidation preconditions preferredVersion remainingItemCount running",
    "currentHealthy desiredHealthy disruptionsAllowed expectedPods fieldsV1 managedFields",
    "minAvailable nodeDrainTimeout nodeDrainTimeoutSeconds removed_release unhealthyPodEvictionPolicy",
    // Credentials, which the stand-in takes for any driver.
    "amazonec2credentialConfig azurecredentialConfig digitaloceancredentialConfig",
    "googlecredentialConfig harvestercredentialConfig linodecredentialConfig",
    "nutanixcredentialConfig openstackcredentialConfig s3credentialConfig vmwarevspherecredentialConfig",
    // Drivers' options that are not spelt as their attributes are.
    "customAttribute floatingipPool tag vappIpallocationpolicy vappIpprotocol",
    // EC2's replies, AWS's profiles, and a JSON Web Key Set.
    "imageId launchTemplateData launchTemplateVersionSet tagSpecificationSet userData versionNumber",
    "autoscaling ca_bundle ec2 endpoint_url kid",
    // Variables of the boot script, and members of a log line.
    "deregistration_seconds",
    "ca_checksum instance_label metadata_service name_source parameter_region level timestamp",
    // Members of what `status --json` prints.
    "cause next_step problems progress seconds stuck",
    // Not names, though they look like one.
    "dashboard edition fixedAllocated ipv4 item manifest ms note ns option pools projects tmp users vSphere x86_64",
];

/// Members of every Kubernetes object.
const ROOTS: [&str; 3] = ["metadata", "spec", "status"];

/// What `/spec` holds in kinds other than the cluster.
const OTHER_SPECS: &[&str] = &[
    "bootstrap",
    "checksum",
    "clusterName",
    "deletion",
    "driver",
    "minAvailable",
    "nodeDrainTimeout",
    "paused",
    "providerID",
    "replicas",
    "selector",
    "set",
    "taints",
    "targetNamespace",
    "template",
    "unhealthyPodEvictionPolicy",
    "values",
    "valuesContent",
    "valuesSecrets",
];

fn is_right(literal: &Literal, previous: &str) -> bool {
    let text = literal.text.as_str();
    let excepted = |word: &str| exceptions().any(|e| e == word);
    let hcl = |word: &str| KNOWN.hcl.contains(word);
    let json = |word: &str| KNOWN.json.contains(word) || excepted(word);
    let by_shape = |word: &str| match word.contains('_') {
        true => hcl(word) || excepted(word),
        false => json(word),
    };
    let is_name = text.starts_with(char::is_lowercase)
        && text.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_one_word = is_name && !text.contains(|c: char| c.is_uppercase() || c == '_');

    // A table's line gives an attribute, then its member. The stand-in lacks most drivers' members.
    if hcl(previous) && camel_case(previous) == text.trim_start_matches('/') {
        return true;
    }
    if text.starts_with('/') && !text.contains([' ', '.']) {
        let resolves = match text.split('/').collect::<Vec<_>>()[1..] {
            ["spec", member, ..] => OTHER_SPECS.contains(&member) || KNOWN.cluster_has(text),
            ["rkeConfig", ..] => KNOWN.cluster_has(&format!("/spec{text}")),
            _ => true,
        };
        return resolves && words(text).all(by_shape);
    }
    match &literal.place {
        Place::Member => words(text).all(json),
        Place::Argument(callee) if is_name && takes_attribute(callee) => hcl(text),
        // JSON has these methods too.
        Place::Argument(callee) if is_one_word && matches!(&**callee, "get" | "get_mut") => {
            hcl(text) || ROOTS.contains(&text)
        }
        // A lone word may be prose or a value, so only a near miss counts.
        _ if is_one_word => hcl(text) || json(text) || !is_nearly_a_name(text),
        _ => !is_name || by_shape(text),
    }
}

fn is_nearly_a_name(word: &str) -> bool {
    // A member in camel case is a lone word once it loses its capital.
    let is_camel_case =
        |name: &&String| name.starts_with(char::is_lowercase) && name.contains(char::is_uppercase);
    let members = KNOWN.json.iter().filter(is_camel_case);
    let names = KNOWN.hcl.iter().chain(members).map(String::as_str);
    names
        .chain(ROOTS)
        .any(|name| strsim::osa_distance(name, word) == 1)
}

fn exceptions() -> impl Iterator<Item = &'static str> {
    EXCEPTIONS.iter().flat_map(|group| group.split(' '))
}

fn takes_attribute(callee: &str) -> bool {
    matches!(
        callee,
        "at" | "attribute" | "block" | "block_mut" | "in_rke_config" | "Path::from" | "set"
    )
}

fn camel_case(name: &str) -> String {
    let mut parts = name.split('_');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |all, part| {
        all + &part[..1].to_uppercase() + &part[1..]
    })
}

fn misspelt(file: &Path, source: &Source) -> Vec<String> {
    let previous = [""]
        .into_iter()
        .chain(source.literals.iter().map(|literal| &*literal.text));
    (source.literals.iter().zip(previous))
        .filter(|(literal, previous)| !is_right(literal, previous))
        .map(|(Literal { text, line, .. }, _)| format!("{}:{line}: {text}", file.display()))
        .collect()
}

#[test]
fn every_name_is_in_the_schema_or_known_to_the_stand_in() {
    let mut faults = Vec::new();
    let mut unused = Vec::from_iter(exceptions());
    for (file, source) in sources(&Path::new(CHECKOUT).join("src")) {
        faults.extend(misspelt(file.strip_prefix(CHECKOUT).unwrap(), &source));
        for word in source.literals.iter().flat_map(|one| words(&one.text)) {
            unused.retain(|exception| *exception != word);
        }
    }
    faults.sort();
    assert!(
        faults.is_empty(),
        "Correct these, or add the word to EXCEPTIONS in {}:\n{}\n",
        file!(),
        faults.join("\n")
    );
    assert_eq!(unused, [""; 0], "No literal has these EXCEPTIONS");
}

#[test]
fn each_kind_of_typo_is_reported_and_its_correction_is_not() {
    let check = |code: &str| misspelt("a.rs".as_ref(), &Source::parse(code));
    for (code, right, wrong) in [
        ("v.block(@)", "rke_config", "rke_confg"),
        ("v.get(@)", "quantity", "quantiy"),
        ("v.get(@)", "name", "reason"),
        ("v.set(@, 1)", "ttl", "spec"),
        ("Path::from(@)", "machine_pools", "machinePools"),
        ("const A: [(&str, u8); 1] = [(@, 1)];", "taints", "tains"),
        ("const A: &str = @;", "node_name", "node_nam"),
        ("const A: &str = @;", "nodeRef", "nodeRf"),
        ("const A: &str = @;", "nodeRef", "nodeef"),
        ("format!(\"{}\", v.get(@))", "chart_values", "chart_value"),
        ("matches!(key, \"id\" | @)", "labels", "lables"),
        ("tokio::join!(a, o.at(@))", "/status/phase", "/status/phse"),
        ("o.at(@)", "/spec/rkeConfig/etcd/s3", "/spec/etcd/s3"),
        ("o.at(@)", "/rkeConfig/etcd", "/rkeConfig/s3"),
        ("o.at(@)", "/spec/template/spec", "/spec/template/spc"),
        (
            "format!(@)",
            "/spec/rkeConfig/{key}",
            "/spec/rkeconfig/{key}",
        ),
        ("o.set(&[\"spec\", @], None)", "rkeConfig", "rkeConfg"),
        ("o.spec()[@]", "machinePools", "machine_pools"),
        ("json!({\"a\": {@: 1}})", "metadata", "metdata"),
        ("text(\"swap_size\", @)", "/swapSize", "/swapsize"),
        ("#[cfg(test)] mod tests { \"a_b\" } f(@)", "id", "idd"),
    ] {
        let with = |text| check(&code.replace('@', &format!("{text:?}")));
        assert_eq!(with(right), [""; 0]);
        assert_eq!(with(wrong), [format!("a.rs:1: {wrong}")]);
    }
}
