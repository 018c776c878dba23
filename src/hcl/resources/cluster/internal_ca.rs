//! `local_auth_endpoint.use_internal_ca_certs`. Rancher has no such field, so the plan fills in
//! `ca_certs`, which then shows and is written as any other value.

use crate::hcl::OrCannot;
use crate::rancher::Connection;
use crate::terraform::{Diagnostic, Diagnostics, Path, Result, Value};

const BLOCK: &str = "local_auth_endpoint";
const FLAG: &str = "use_internal_ca_certs";
const CA_CERTS: &str = "ca_certs";

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    let endpoint = config.block(BLOCK);
    let has_no_fqdn =
        endpoint.get("fqdn").non_empty().is_none() && !endpoint.get("fqdn").is_unknown();
    let detail = match endpoint.get(FLAG).is_true() {
        true if endpoint.get(CA_CERTS).non_empty().is_some() => {
            format!("Set only one of {CA_CERTS} and {FLAG}.")
        }
        true if has_no_fqdn && endpoint.get("enabled").is_true() => {
            format!("{FLAG} gives the CA of fqdn. Set fqdn too, or take {FLAG} out.")
        }
        _ => return,
    };
    let path = Path::from(BLOCK).index(0).attribute(FLAG);
    diagnostics.push(Diagnostic::invalid(FLAG, detail).at(path));
}

pub fn creation_warning(config: &Value, what: &str) -> Option<Diagnostic> {
    config.block(BLOCK).get(FLAG).is_true().then(|| {
        Diagnostic::warning(
            format!("{what} needs a second apply for its CA"),
            format!(
                "A cluster has no CA until it is up. The first plan after that sets {CA_CERTS}."
            ),
        )
    })
}

/// Whether the argument at `path` is the one that [`plan`] fills in or takes out.
pub fn is_filled_in(path: &str, prior: &Value, config: &Value) -> bool {
    let has_flag = |value: &&Value| value.block(BLOCK).get(FLAG).is_true();
    path == format!("{BLOCK}.{CA_CERTS}") && [prior, config].iter().any(has_flag)
}

/// Gives the planned `value` the cluster's CA, or takes it out along with the flag.
pub async fn plan(
    connection: &Connection,
    prior: &Value,
    config: &Value,
    value: &mut Value,
) -> Result {
    let (before, wanted) = (prior.block(BLOCK), config.block(BLOCK));
    let id = prior.get("cluster_v1_id").text();
    let ca_certs = match (wanted.get(FLAG), connection) {
        _ if !wanted.get(CA_CERTS).is_null() => return Ok(()),
        (Value::Unknown, _) | (Value::Bool(true), Err(_)) => Value::Unknown,
        (Value::Bool(true), Ok(rancher)) if !id.is_empty() => {
            let cluster = rancher.management_cluster(id).await;
            let cluster = cluster.or_cannot(format!("read the CA of cluster {id}"))?;
            cluster
                .ca_certificate()
                .map_or(before.get(CA_CERTS).clone(), Value::from)
        }
        (flag, _) if !flag.is_true() && before.get(FLAG).is_true() => "".into(),
        _ => return Ok(()),
    };
    if let Some(endpoint) = value.block_mut(BLOCK).filter(|_| !ca_certs.is_null()) {
        endpoint.set(CA_CERTS, ca_certs);
    }
    Ok(())
}
