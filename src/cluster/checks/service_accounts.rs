//! `token_loss`: a change after which the API server no longer accepts the tokens that are in use.
//! RKE2's own values follow `pkg/daemons/control/server.go` in K3s.

use serde_json::json;

use super::{Finding, Input, Problem, Problems};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::plan::effects::NodeSettings;
use crate::cluster::spec::Change;
use crate::cluster::spec::components::{Arguments, Component};
use crate::cluster::spec::pointer::{DIRECTORIES, VERSION};
use crate::cluster::state::ClusterState;
use crate::kube::{Object, text};
use crate::rancher::{Distribution, Role};
use crate::terraform::Path;

const ISSUER: &str = "service-account-issuer";
const KEY_FILE: &str = "service-account-key-file";
const SIGNING_KEY: &str = "service-account-signing-key-file";
const AUDIENCES: &str = "api-audiences";
/// The controller manager's, with which it signs the tokens in Secrets.
const PRIVATE_KEY: &str = "service-account-private-key-file";

pub fn check(input: &Input) -> Vec<Finding> {
    let change = input.change;
    if !input.has_known_settings() || !change.changes_configs() {
        return Vec::new();
    }
    let Some(state) = input.running() else {
        if input.update().is_some() && input.state.is_none() {
            return Vec::new();
        }
        let found = servers(change)
            .iter()
            .filter_map(unsigned_secrets)
            .collect();
        return Problems::between([Vec::new(), found]).warn(input, "may lock Rancher out");
    };
    let mut losses = losses(change);
    // A lone server has no peer that could be behind.
    let servers_seen = state
        .seen()
        .filter(|one| one.roles().has(Role::ControlPlane));
    if servers_seen.count() > 1 || state.may_be_incomplete() {
        losses.extend(servers(change).iter().filter_map(hasty_issuer));
    }
    if is_a_repair(state, change, &losses) {
        losses.clear();
    }
    let summary = "would reject the service account tokens that are in use";
    Problems::between([Vec::new(), losses]).refuse(input, UnsafeChange::TokenLoss, summary)
}

pub(super) fn own_issuer(node: &NodeSettings) -> String {
    let domain = node.get("cluster-domain").as_str();
    format!(
        "https://kubernetes.default.svc.{}",
        domain.unwrap_or("cluster.local")
    )
}

/// What one kind of control-plane node accepts, and signs with.
struct Tokens {
    /// The first signs.
    issuers: Vec<String>,
    key_files: Vec<String>,
    audiences: Vec<String>,
    /// `None` for RKE2's own.
    signing_key: Option<String>,
    has_private_key: bool,
    own_issuer: String,
    own_key_file: String,
    path: Path,
}

fn servers(change: &Change) -> Vec<[Tokens; 2]> {
    let distribution = Distribution::of(change.after.text(VERSION)).name();
    let data = match text(&change.after.at(DIRECTORIES)["k8sDistro"]) {
        "" => format!("/var/lib/rancher/{distribution}"),
        directory => directory.to_owned(),
    };
    let (key, own_key_file) = (
        Component::KubeApiserver.key(),
        format!("{data}/server/tls/service.key"),
    );
    let mut nodes = NodeSettings::of(change);
    nodes.retain(|[node, _]| node.roles.has(Role::ControlPlane));
    let tokens = |sides: &[NodeSettings; 2]| {
        // `network_change` refuses another cluster-domain.
        let own_issuer = own_issuer(&sides[0]);
        let own_audiences = format!("{own_issuer},{distribution}");
        sides.each_ref().map(|node| {
            let arguments = Arguments::of(node.get(&key));
            let managers = Arguments::of(node.get(&Component::KubeControllerManager.key()));
            let owned = |values: Vec<&str>| Vec::from_iter(values.into_iter().map(str::to_owned));
            let audiences = arguments.values(AUDIENCES, Some(&own_audiences));
            let is_own = |file: &&str| file.starts_with(&format!("{data}/server/tls/service."));
            let signing_key = arguments.values(SIGNING_KEY, None).pop();
            Tokens {
                issuers: owned(arguments.values(ISSUER, Some(&own_issuer))),
                key_files: owned(arguments.values(KEY_FILE, Some(&own_key_file))),
                audiences: owned(audiences.iter().flat_map(|it| it.split(',')).collect()),
                signing_key: signing_key.filter(|it| !is_own(it)).map(str::to_owned),
                has_private_key: !managers.values(PRIVATE_KEY, None).is_empty(),
                own_issuer: own_issuer.clone(),
                own_key_file: own_key_file.clone(),
                path: node.path(&key),
            }
        })
    };
    nodes.iter().map(tokens).collect()
}

/// An issuer, an audience and a file's path are no secrets, so the safe spelling quotes them.
fn losses(change: &Change) -> Vec<Problem> {
    let mut problems = Vec::new();
    for [before, after] in servers(change) {
        let mut add = |id: String, message: String| {
            problems.push(Problem::new(after.path.clone(), message).with_id(id));
        };
        let entries = |flag: &str, old: &[String], new: &[String]| {
            let added = new.iter().filter(|value| !old.contains(value));
            let all = old.iter().chain(added);
            Vec::from_iter(all.map(|value| format!("\"{flag}={value}\""))).join(", ")
        };
        for issuer in before
            .issuers
            .iter()
            .filter(|it| !after.issuers.contains(it))
        {
            let safe = entries(ISSUER, &before.issuers, &after.issuers);
            let message = format!(
                "kube-apiserver-arg drops the issuer {issuer}, so running pods get 401. List old \
                 and new as separate entries, the old first: {safe}. The first one signs, so put \
                 the new one first in a second apply."
            );
            add(format!("{ISSUER} {issuer}"), message);
        }
        for file in before
            .key_files
            .iter()
            .filter(|it| !after.key_files.contains(it))
        {
            let safe = entries(KEY_FILE, &before.key_files, &after.key_files);
            let message = format!(
                "kube-apiserver-arg drops the key {file}, so running pods get 401 and Rancher is \
                 locked out. List old and new as separate entries: {safe}. Change {SIGNING_KEY} \
                 in a second apply."
            );
            add(format!("{KEY_FILE} {file}"), message);
        }
        if let Some(first) = before
            .audiences
            .first()
            .filter(|it| !after.audiences.contains(it))
        {
            let all = Vec::from_iter(after.audiences.iter().chain([first]).cloned()).join(",");
            let message = format!(
                "kube-apiserver-arg drops the audience {first}, so running pods get 401. Keep it: \
                 \"{AUDIENCES}={all}\"."
            );
            add(format!("{AUDIENCES} {first}"), message);
        }
        let accepts_only_its_own = after.key_files == [after.own_key_file.clone()];
        if accepts_only_its_own
            && after.signing_key.is_some()
            && after.signing_key != before.signing_key
        {
            let message = format!(
                "kube-apiserver-arg signs with a key that it does not accept, so new pods get 401. \
                 First apply \"{KEY_FILE}={}\" and a second such entry for the new key.",
                after.own_key_file
            );
            add(SIGNING_KEY.into(), message);
        }
    }
    problems
}

/// Whether the change only takes back one that never finished, or that broke the cluster.
fn is_a_repair(state: &ClusterState, change: &Change, found: &[Problem]) -> bool {
    let applied = state.plane().map(|plane| plane.applied_spec());
    let undoes_a_rollout = applied.filter(|spec| spec.is_object()).is_some_and(|spec| {
        let applied = Object(json!({"spec": {"rkeConfig": spec}}));
        let change = Change::new(applied, change.after.clone());
        let mut since_then = losses(&change);
        since_then.extend(servers(&change).iter().filter_map(hasty_issuer));
        !(found.iter()).any(|one| since_then.iter().any(|other| other.id == one.id))
    });
    let regains_its_own = |[before, after]: &[Tokens; 2]| {
        let regains = |own, old: &[String], new: &[String]| new.contains(own) && !old.contains(own);
        regains(&after.own_key_file, &before.key_files, &after.key_files)
            || regains(&after.own_issuer, &before.issuers, &after.issuers)
    };
    let is_cut_off = state.evidence.is_ok() && !state.is_reachable();
    undoes_a_rollout || (is_cut_off && servers(change).iter().any(regains_its_own))
}

fn hasty_issuer([before, after]: &[Tokens; 2]) -> Option<Problem> {
    let is_new = after
        .issuers
        .first()
        .is_some_and(|it| !before.issuers.contains(it));
    let keeps_the_old = before.issuers.iter().all(|it| after.issuers.contains(it));
    let message = format!(
        "The new {ISSUER} comes first, so it signs tokens that servers reject until they have \
         restarted. Add it last, and move it to the front in a second apply. In modules/ec2, apply \
         service_accounts.sign = false first."
    );
    (is_new && keeps_the_old).then(|| Problem::new(after.path.clone(), message))
}

fn unsigned_secrets([_, after]: &[Tokens; 2]) -> Option<Problem> {
    let message = format!(
        "kube-apiserver-arg replaces RKE2's own {KEY_FILE}, and the controller manager still signs \
         Rancher's tokens with that key. Add {PRIVATE_KEY} to kube-controller-manager-arg."
    );
    (!after.key_files.contains(&after.own_key_file) && !after.has_private_key)
        .then(|| Problem::new(after.path.clone(), message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::checks::tests::said;
    use crate::cluster::spec::fixtures::of_configs;
    use crate::rancher::machine::fixtures::machines;
    use crate::rancher::{Cluster, Reachability};

    const OWN_ISSUER: &str = "service-account-issuer=https://kubernetes.default.svc.cluster.local";
    const OWN_KEY: &str = "service-account-key-file=/var/lib/rancher/rke2/server/tls/service.key";
    const NEW_ISSUER: &str = "service-account-issuer=https://new";
    const NEW_KEY: &str = "service-account-key-file=/new.pub";
    const NEW_SIGNER: &str = "service-account-signing-key-file=/new.key";

    fn config(arguments: &[&str]) -> serde_json::Value {
        json!({"machineGlobalConfig": {"kube-apiserver-arg": arguments}})
    }

    fn cut_off(applied: &[&str]) -> ClusterState {
        ClusterState::of_machines(Cluster::default(), machines("ecw ecw"))
            .with_plane(json!({"status": {"appliedSpec": config(applied)}}))
    }

    fn running(applied: &[&str]) -> ClusterState {
        let mut state = cut_off(applied);
        state.evidence.as_mut().unwrap().reachability = Reachability::Ready;
        state
    }

    #[test]
    fn dropping_what_is_accepted_is_refused_with_the_safe_spelling() {
        let both = format!("\"{OWN_ISSUER}\", \"{NEW_ISSUER}\"");
        #[rustfmt::skip]
        let cases: [(&[&str], &[&str], &str); 12] = [
            (&[], &[NEW_ISSUER], &both),
            (&[], &[NEW_KEY, NEW_SIGNER], "Rancher is locked out"),
            (&[], &["api-audiences=sts,rke2"], "=sts,rke2,https://kubernetes.default.svc.cluster.local"),
            (&[], &[NEW_SIGNER], "signs with a key that it does not accept"),
            (&[NEW_ISSUER, OWN_ISSUER], &[], "drops the issuer https://new"),
            (&[], &[NEW_ISSUER, OWN_ISSUER], "The new service-account-issuer comes first"),
            (&[], &[OWN_ISSUER, NEW_ISSUER, OWN_KEY, NEW_KEY], ""),
            (&[OWN_ISSUER, NEW_ISSUER, OWN_KEY, NEW_KEY], &[NEW_ISSUER, OWN_ISSUER, OWN_KEY, NEW_KEY, NEW_SIGNER], ""),
            (&[], &["service-account-issuer+=https://new", "api-audiences+=sts"], ""),
            (&[], &["api-audiences=sts,https://kubernetes.default.svc.cluster.local"], ""),
            (&[OWN_ISSUER], &[], ""),
            (&[NEW_ISSUER, NEW_KEY], &[NEW_ISSUER, NEW_KEY, "v=2"], ""),
        ];
        for (before, after, expected) in cases {
            let change = of_configs([before, after].map(config));
            let said = said(check, &change, Some(&running(before)));
            assert_eq!(said.is_empty(), expected.is_empty(), "{after:?}: {said}");
            assert!(said.contains(expected), "{after:?}: {said}");
            assert!(!said.starts_with("Warning"), "{said}");
        }
    }

    #[test]
    fn a_change_that_never_finished_or_that_locked_rancher_out_can_be_taken_back() {
        let old = "service-account-issuer=https://old";
        let revert = of_configs([config(&[NEW_ISSUER]), config(&[old])]);
        assert_eq!(said(check, &revert, Some(&running(&[old]))), "");
        assert_ne!(said(check, &revert, Some(&running(&[NEW_ISSUER]))), "");

        let to_own = of_configs([config(&[NEW_KEY]), config(&[])]);
        assert_eq!(said(check, &to_own, Some(&cut_off(&[NEW_KEY]))), "");
        for other in [
            running(&[NEW_KEY]),
            ClusterState::unseen(Cluster::default()),
        ] {
            assert_ne!(said(check, &to_own, Some(&other)), "");
        }
    }

    #[test]
    fn a_new_cluster_may_replace_them_all_if_its_controller_manager_signs_with_the_new_key() {
        let mut settings = config(&[NEW_ISSUER, NEW_KEY, NEW_SIGNER]);
        let create = |settings| said(check, &of_configs([json!({}), settings]), None);
        assert!(create(settings.clone()).starts_with("Warning"));
        settings["machineGlobalConfig"]["kube-controller-manager-arg"] =
            format!("{PRIVATE_KEY}=/new.key").into();
        assert_eq!(create(settings), "");
    }
}
