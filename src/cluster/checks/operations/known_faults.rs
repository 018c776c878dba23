//! Releases on which an operation is reported to go wrong. The list is not exhaustive.

use std::ops::Range;

use crate::cluster::spec::Operation;
use crate::rancher::Version;

struct Fault {
    operation: Operation,
    /// Each is a minor version, its affected patches and the version to upgrade to.
    affected: &'static [(u32, Range<u32>, &'static str)],
    symptom: &'static str,
}

const FAULTS: &[Fault] = &[
    Fault {
        operation: Operation::Restore,
        affected: &[
            (24, 17..18, "v1.25.15"),
            (25, 13..15, "v1.25.15"),
            (26, 8..10, "v1.26.10"),
            (27, 5..7, "v1.27.7"),
            (28, 0..3, "v1.28.3"),
        ],
        symptom: "a restore of several nodes often hangs at \"waiting for probes\" \
                  (rancher/rancher#42895)",
    },
    Fault {
        operation: Operation::Restore,
        affected: &[
            (25, 0..13, "v1.25.15"),
            (26, 0..8, "v1.26.10"),
            (27, 0..5, "v1.27.7"),
        ],
        symptom: "snapshots can lose the spec that restoring the version or settings needs \
                  (rancher/rancher#43222)",
    },
    Fault {
        operation: Operation::RotateKeys,
        affected: &[
            (23, 0..17, "v1.23.17"),
            (24, 0..11, "v1.24.11"),
            (25, 0..7, "v1.25.7"),
            (26, 0..2, "v1.26.2"),
        ],
        symptom: "re-encryption aborts when a Secret is modified meanwhile (rancher/rke2#3847)",
    },
    Fault {
        operation: Operation::RotateKeys,
        affected: &[(27, 7..10, "v1.27.10")],
        symptom: "the rotate step sometimes fails with a 400 (rancher/rke2#5127)",
    },
    Fault {
        operation: Operation::RotateKeys,
        affected: &[
            (29, 0..12, "v1.29.12"),
            (30, 0..8, "v1.30.8"),
            (31, 0..4, "v1.31.4"),
        ],
        symptom: "re-encryption can time out with about 1,000 Secrets or more (k3s-io/k3s#11384)",
    },
    Fault {
        operation: Operation::RotateKeys,
        affected: &[
            (30, 12..13, "v1.30.13"),
            (31, 8..9, "v1.31.9"),
            (32, 4..5, "v1.32.5"),
            (33, 0..1, "v1.33.1"),
        ],
        symptom: "key rotation is switched off and fails at once (rancher/rke2#8236)",
    },
];

/// A sentence for each known fault, with the version that fixes it.
pub fn faults(operation: Operation, version: &Version) -> Vec<String> {
    let describe = |fault: &Fault| {
        let (_, _, fix) = fault.affected.iter().find(|(minor, patches, _)| {
            version.minor == *minor && patches.contains(&version.patch)
        })?;
        Some(format!(
            "On {version}, {}. That is fixed in {fix}.",
            fault.symptom
        ))
    };
    FAULTS
        .iter()
        .filter(|fault| fault.operation == operation && version.major == 1)
        .filter_map(describe)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_fix_and_is_silent_from_it_on() {
        let said =
            |operation, version| faults(operation, &Version::parse(version).unwrap()).join(" ");
        assert!(said(Operation::Restore, "v1.26.9+rke2r1").ends_with("fixed in v1.26.10."));
        assert!(said(Operation::RotateKeys, "v1.24.10+rke2r1").contains("rke2#3847"));
        assert_eq!(said(Operation::Restore, "v1.26.10+rke2r1"), "");
        assert_eq!(said(Operation::Snapshot, "v1.26.9+rke2r1"), "");
    }
}
