//! The schema: the cluster's arguments, the provider's own options, and the outputs.
//! Validation refuses input that Rancher would accept and then choke on.

use crate::cluster::plan::{HealthCheck, IgnoredBudgets, UnsafeChange};
use crate::cluster::spec::{self, Impact, Operation, manifest};
use crate::hcl::resources::manifest_objects;
use crate::hcl::timeouts::{TIMEOUTS, Timeouts};
use crate::hcl::{change_outputs, cluster_view, kube_config};
use crate::kube::label;
use crate::rancher::{ClusterId, Version};
use crate::terraform::Presence::{Computed, Optional};
use crate::terraform::{Attribute, Diagnostic, Diagnostics, NestedBlock, Path, Schema, Value};
use crate::{fields, yaml};

pub const SET_BY_OTHERS: &str = "set_by_others";
pub const STORE_TOKEN: &str = "store_registration_token";

pub fn schema() -> Schema {
    let description = "An RKE2 or K3s cluster that Rancher provisions. It takes the configuration \
                       of `rancher2_cluster_v2`, and an update changes only what the plan \
                       showed.\n\n`timeouts.update` defaults to `90m`, instead of `30m`, for an \
                       update that restores a snapshot or rotates the encryption keys.";
    fields::block(description, spec::FIELDS)
        .with_attributes(options())
        .with_attributes(cluster_view::outputs())
        .with_attributes(manifest_objects::attributes())
        .with_attributes([Impact::attribute()])
        .with_attributes(change_outputs::attributes())
        .with_block(HealthCheck::block())
        .with_block(timeouts())
        .into_schema(0)
}

fn timeouts() -> NestedBlock {
    let mut timeouts = TIMEOUTS.block();
    for limit in &mut timeouts.block.attributes {
        if limit.name == "update" {
            limit.description += " With a restore or a rotation of the encryption keys, the \
                                  default is `90m`.";
        }
    }
    timeouts
}

/// Null means the default, so that upstream's configuration and state need no edit.
fn options() -> [Attribute; 10] {
    [
        Optional.flag(
            "deletion_protection",
            "Refuse to destroy or replace the cluster while it has machines. To turn it off, apply \
             `false` before the destroy. Defaults to `true`.",
        ),
        UnsafeChange::attribute(&UnsafeChange::ALL),
        IgnoredBudgets::attribute(),
        Optional.flag(
            "wait_for_rollout",
            "Whether an apply waits until its change has reached the nodes. By default it does if \
             the cluster has ever been ready, or if its unpaused pools have machines of all three \
             roles.",
        ),
        Optional.flag(
            "wait_for_addons",
            "Whether an apply that waits for its rollout also waits until RKE2 has applied the \
             manifest and upgraded the charts that it changed. Defaults to `true`.",
        ),
        Optional.flag(
            "snapshot_before_upgrade",
            "Whether to take a snapshot before a change of `kubernetes_version`, and to stop if it \
             fails. By default a new minor version gets one, since only a restore undoes it. \
             `true` takes one before a patch release too.",
        ),
        kube_config::generate_attribute(),
        Optional.flag(
            STORE_TOKEN,
            "`false` keeps the cluster's own token out of plans and state, by leaving \
             `cluster_registration_token` empty. An import stores it until the next apply. \
             Defaults to `true`.",
        ),
        Optional.flag(
            "report_set_by_others",
            "Whether each refresh fills `set_by_others`. Defaults to `false`.",
        ),
        Computed.text_list(
            SET_BY_OTHERS,
            "The paths of the arguments that have a value in Rancher which this configuration did \
             not set. Null until a refresh after `report_set_by_others` is applied.",
        ),
    ]
}

/// The error completes a sentence that starts with the argument's path.
type Rule = fn(&str) -> Result<(), String>;

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    fields::validate(spec::FIELDS, config, &Path::default(), diagnostics);
    Timeouts::validate(config, diagnostics);
    let mut check = |parent: &Path, block: &Value, name: &str, rule: Rule| {
        if let Some(Err(problem)) = block.get(name).as_str().map(rule) {
            let path = parent.attribute(name);
            diagnostics.push(Diagnostic::invalid(name, format!("{path} {problem}.")).at(path));
        }
    };

    let top = Path::default();
    check(&top, config, "name", cluster_name);
    check(&top, config, "fleet_namespace", namespace);
    check(&top, config, "kubernetes_version", Version::check);

    let path = Path::from("rke_config").index(0);
    let rke_config = config.block("rke_config");
    check(&path, rke_config, "additional_manifest", |text| {
        manifest::objects(text).map(drop)
    });
    check(&path, rke_config, "machine_global_config", global_config);
    let strategy_path = path.attribute("upgrade_strategy").index(0);
    let strategy = rke_config.block("upgrade_strategy");
    for name in ["control_plane_concurrency", "worker_concurrency"] {
        check(&strategy_path, strategy, name, concurrency);
    }
    let pools = rke_config.get("machine_pools").items().iter().enumerate();
    let pools: Vec<_> = pools
        .map(|(index, pool)| (path.attribute("machine_pools").index(index), pool))
        .collect();
    for (path, pool) in &pools {
        check(path, pool, "name", pool_name);
    }

    for (name, text) in rke_config.get("manifests").entries() {
        let path = path.attribute("manifests").key(name);
        if let Err(problem) = manifest::objects(text.text()) {
            let detail = format!("{path} {problem}.");
            diagnostics.push(Diagnostic::invalid("manifests", detail).at(path));
        }
    }
    for (path, pool) in pools {
        if let Some(problem) = pool_problem(pool) {
            let detail = format!("Pool {:?} {problem}.", pool.get("name").text());
            diagnostics.push(Diagnostic::error("Invalid machine pool", detail).at(path));
        }
    }
    for operation in Operation::ALL {
        let name = operation.block().name;
        let path = path.attribute(name).index(0);
        operation.validate(rke_config.block(name), &path, diagnostics);
    }
    spec::selectors::validate(rke_config, &path, diagnostics);
    UnsafeChange::validate(&UnsafeChange::ALL, config, diagnostics);
    IgnoredBudgets::validate(config, diagnostics);
    HealthCheck::validate(config, diagnostics);
    super::internal_ca::validate(config, diagnostics);
}

fn cluster_name(name: &str) -> Result<(), String> {
    require(
        label::is_dns_label(name) && name.len() >= 2,
        "must be 2 to 63 lower-case letters, digits and hyphens, starting and ending with a \
         letter or digit",
    )?;
    require(
        !ClusterId::is_reserved(name),
        "is reserved by Rancher; choose a name other than local, or c- and five characters",
    )
}

fn namespace(name: &str) -> Result<(), String> {
    require(
        label::is_dns_label(name),
        "must be the name of a Fleet workspace, such as fleet-default",
    )
}

fn pool_name(name: &str) -> Result<(), String> {
    require(
        name.is_empty() || (label::is_subdomain(name) && name.len() <= 63),
        "must be up to 63 lower-case letters, digits and hyphens, since machines are named after \
         it",
    )
}

fn global_config(text: &str) -> Result<(), String> {
    let config = yaml::parse_mapping(text).unwrap_or_default();
    require(
        config
            .get(spec::ApiServerArgs::KEY)
            .is_none_or(|args| args.is_array() || args.is_string() || args.is_null()),
        "must give kube-apiserver-arg as a list of flag=value, since Rancher's webhook fails on a map",
    )
}

fn concurrency(text: &str) -> Result<(), String> {
    let whole = |digits: &str| {
        let number = digits.parse::<u32>().ok();
        number.filter(|number| number.to_string() == digits)
    };
    let is_valid = match text.strip_suffix('%') {
        Some(share) => whole(share).is_some_and(|share| (1..=100).contains(&share)),
        None => text.is_empty() || whole(text).is_some(),
    };
    require(
        is_valid,
        &format!(
            "must be a whole number such as \"2\", or a share from \"1%\" to \"100%\", not {text:?}"
        ),
    )
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| problem.to_owned())
}

fn pool_problem(pool: &Value) -> Option<&'static str> {
    let lacks = |role| matches!(pool.get(role), Value::Null | Value::Bool(false));
    if lacks("etcd_role") && lacks("control_plane_role") && lacks("worker_role") {
        return Some("has no role; set etcd_role, control_plane_role or worker_role to true");
    }
    let is_server = pool.get("etcd_role").is_true() || pool.get("control_plane_role").is_true();
    match (
        pool.get("autoscaling_min_size"),
        pool.get("autoscaling_max_size"),
    ) {
        (Value::Int(_), Value::Null) | (Value::Null, Value::Int(_)) => {
            Some("needs both autoscaling_min_size and autoscaling_max_size, or neither")
        }
        (Value::Int(least), Value::Int(most)) if least > most => {
            Some("has an autoscaling_min_size above its autoscaling_max_size")
        }
        (Value::Int(0), _) if is_server => {
            Some("runs etcd or the control plane, so its autoscaling_min_size must be at least 1")
        }
        _ => None,
    }
}
