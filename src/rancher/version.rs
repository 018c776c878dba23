//! RKE2 and K3s versions, such as `v1.32.5+rke2r1`.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distribution {
    Rke2,
    K3s,
}

impl Distribution {
    /// Rancher's own rule, which works on any text.
    pub fn of(version: &str) -> Self {
        if version.contains("k3s") {
            Self::K3s
        } else {
            Self::Rke2
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Rke2 => "rke2",
            Self::K3s => "k3s",
        }
    }

    fn revision_prefix(self) -> &'static str {
        match self {
            Self::Rke2 => "rke2r",
            Self::K3s => "k3s",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Candidate(u32),
    Released,
}

/// Ordered by age. Unlike in semver, the revision after the `+` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
    stage: Stage,
    revision: u32,
    pub distribution: Distribution,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let distribution = Distribution::of(text);
        let (kubernetes, build) = text.strip_prefix('v')?.split_once('+')?;
        let (numbers, stage) = match kubernetes.split_once("-rc") {
            Some((numbers, candidate)) => (numbers, Stage::Candidate(number(candidate)?)),
            None => (kubernetes, Stage::Released),
        };
        let numbers: Option<Vec<_>> = numbers.split('.').map(number).collect();
        let [major, minor, patch] = numbers?.try_into().ok()?;
        let revision = number(build.strip_prefix(distribution.revision_prefix())?)?;
        Some(Self {
            major,
            minor,
            patch,
            stage,
            revision,
            distribution,
        })
    }

    /// The error completes the name of the argument.
    pub fn check(text: &str) -> Result<(), String> {
        Self::parse(text).map(drop).ok_or_else(|| {
            format!("must be a whole version such as v1.32.5+rke2r1 or v1.32.5+k3s1, not {text:?}")
        })
    }

    /// The first release of the next minor.
    pub fn next_minor(self) -> Self {
        let (minor, patch) = (self.minor.saturating_add(1), 0);
        Self {
            minor,
            patch,
            ..self
        }
    }

    /// How many minor versions lie between `earlier` and this one; negative if this one is older.
    pub fn minors_after(&self, earlier: &Self) -> i64 {
        let position = |version: &Self| i64::from(version.major) * 1_000 + i64::from(version.minor);
        position(self) - position(earlier)
    }
}

/// Digits only, with no sign and no leading zero.
fn number(text: &str) -> Option<u32> {
    text.parse()
        .ok()
        .filter(|number: &u32| number.to_string() == text)
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}.{}", self.major, self.minor, self.patch)?;
        if let Stage::Candidate(candidate) = self.stage {
            write!(f, "-rc{candidate}")?;
        }
        let prefix = self.distribution.revision_prefix();
        write!(f, "+{prefix}{}", self.revision)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::seeded;

    #[test]
    fn orders_by_age() {
        let oldest_first = [
            "v1.9.9+rke2r1",
            "v1.28.9-rc3+rke2r1",
            "v1.28.9+rke2r2",
            "v1.28.9+rke2r10",
            "v1.28.10+rke2r1",
        ];
        let versions = oldest_first.map(|text| Version::parse(text).unwrap());
        assert!(versions.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn refuses_what_would_fail_on_the_node() {
        for text in [
            "",
            "1.32.5+rke2r1",
            "v1.32.5",
            "v1.32+rke2r1",
            "v1.32.5-rke2r1",
            "v1.32.5+rke2",
            "v1.032.5+k3s1",
            "v1.32.5+rke2r1\n",
        ] {
            assert_eq!(Version::parse(text), None, "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn prints_what_it_parsed(text in r"v[1-9]\.[1-9][0-9]?\.[0-9](-rc[1-9])?\+(rke2r|k3s)[1-9]") {
            prop_assert_eq!(Version::parse(&text).map(|version| version.to_string()), Some(text));
        }

        #[test]
        fn accepts_no_other_spelling(text in r"v?[0-9.+-]{0,9}(rc)?[0-9+]{0,2}(rke2r|k3s)?.{0,2}") {
            prop_assert!(Version::parse(&text).is_none_or(|version| version.to_string() == text));
        }
    }
}
