//! The releases that keep five snapshots in S3, whatever `snapshot_retention` says.

use super::{Finding, Input};
use crate::cluster::spec::pointer::VERSION;
use crate::cluster::spec::{Change, in_rke_config};
use crate::kube::Object;
use crate::rancher::Version;
use crate::terraform::Diagnostic;

const DEFAULT: u64 = 5;

pub fn check(input: &Input) -> Vec<Finding> {
    Finding::warnings(warning(input.change, input.what))
}

/// A warning if the change brings the cluster there, or asks for another number there.
fn warning(change: &Change, what: &str) -> Option<Diagnostic> {
    let wanted = unmet(&change.after).filter(|wanted| unmet(&change.before) != Some(*wanted))?;
    let warning = Diagnostic::warning(
        format!("{what} may keep only {DEFAULT} snapshots in S3"),
        format!(
            "On {}, snapshot_retention limits only the snapshots on each server's disk. S3 keeps \
             {DEFAULT} for all servers together, unless etcd-s3-retention is set.",
            change.after.text(VERSION)
        ),
    );
    let advice = format!(
        "Set retention = {wanted} in s3_config, which needs Rancher 2.14. On an older Rancher, \
         give each server a file in config.yaml.d with \"etcd-s3-retention: {wanted}\". The \
         servers that modules/ec2 launches have that file already."
    );
    Some(warning.advise(advice).at(in_rke_config("etcd")))
}

/// The `snapshot_retention` that S3 falls short of.
fn unmet(cluster: &Object) -> Option<u64> {
    let etcd = cluster.at("/spec/rkeConfig/etcd");
    let is_unset = etcd["s3"]["retention"].as_u64().unwrap_or_default() == 0;
    let uploads = etcd["s3"].is_object() && etcd["disableSnapshots"] != true;
    let is_affected = Version::parse(cluster.text(VERSION)).is_some_and(ignores_snapshot_retention);
    (etcd["snapshotRetention"].as_u64())
        .filter(|wanted| *wanted > DEFAULT && uploads && is_unset && is_affected)
}

/// From the releases that added `etcd-s3-retention`, until it came to default to the other number
/// (k3s-io/k3s#13769 and #13770).
fn ignores_snapshot_retention(version: Version) -> bool {
    matches!(
        (version.major, version.minor, version.patch),
        (1, 31, 12..) | (1, 32, 8..) | (1, 33, 4..=9) | (1, 34, ..=5) | (1, 35, ..=2)
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::cluster::spec::fixtures::with_version;

    fn cluster(version: &str, etcd: &Json) -> Object {
        with_version(&format!("v{version}+rke2r1"), &json!({"etcd": etcd}))
    }

    fn warns(before: Object, after: Object) -> bool {
        warning(&Change { before, after }, "It").is_some()
    }

    fn keeping(count: u64) -> Json {
        json!({"snapshotRetention": count, "s3": {"bucket": "b"}})
    }

    #[test]
    fn only_the_releases_between_the_flag_and_its_fix_are_named() {
        let affected = "1.31.12 1.32.8 1.32.13 1.33.4 1.33.9 1.34.1 1.34.5 1.35.2";
        let others = "1.30.14 1.31.11 1.32.7 1.33.3 1.33.10 1.34.6 1.35.3 1.36.0";
        for (versions, expected) in [(affected, true), (others, false)] {
            for version in versions.split(' ') {
                let after = cluster(version, &keeping(20));
                assert_eq!(warns(Object::default(), after), expected, "{version}");
            }
        }
    }

    #[test]
    fn a_cluster_that_keeps_enough_is_left_alone() {
        for etcd in [
            keeping(5),
            json!({"snapshotRetention": 20}),
            json!({"s3": {"bucket": "b"}}),
            json!({"snapshotRetention": 20, "s3": {"bucket": "b", "retention": 3}}),
            json!({"snapshotRetention": 20, "s3": {"bucket": "b"}, "disableSnapshots": true}),
        ] {
            let after = cluster("1.34.3", &etcd);
            assert!(!warns(Object::default(), after), "{etcd}");
        }
    }

    #[test]
    fn an_upgrade_or_a_new_number_warns_and_no_other_change_does() {
        let after = || cluster("1.33.5", &keeping(20));
        assert!(warns(cluster("1.33.3", &keeping(20)), after()));
        assert!(warns(cluster("1.33.5", &keeping(10)), after()));
        assert!(!warns(cluster("1.33.4", &keeping(20)), after()));
    }
}
