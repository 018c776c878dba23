//! Which flags, feature gates and admission plugins each minor of Kubernetes takes.
//! `cargo component-table` writes `table.txt` from the programs themselves.

use std::sync::LazyLock;

use super::Component;
use crate::rancher::Version;

const ABSENT: u8 = b'.';

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum NameKind {
    Flag,
    Gate,
    Plugin,
    /// Only `kube:`, before a gate's name.
    Prefix,
}

/// What a version makes of a name. The numbers are minors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Taken,
    Locked {
        value: bool,
        since: u32,
    },
    Removed(u32),
    Later(u32),
    Never,
    /// The version is newer than the table, which has no such name.
    Unknown,
}

struct Row {
    kind: &'static str,
    name: &'static str,
    component: &'static str,
    /// One for each column.
    marks: &'static [u8],
}

struct Contents {
    /// The minor and the patch that each column was taken from.
    columns: Vec<(u32, u32)>,
    /// In the order of kind and name.
    rows: Vec<Row>,
}

static CONTENTS: LazyLock<Contents> = LazyLock::new(|| {
    let lines = include_str!("table.txt").lines();
    let mut lines = lines.filter(|line| !line.starts_with('#'));
    let column = |version: &str| {
        let (minor, patch) = version.strip_prefix("1.")?.split_once('.')?;
        Some((minor.parse().ok()?, patch.parse().ok()?))
    };
    let row = |line: &'static str| {
        let mut words = line.split(' ');
        Some(Row {
            marks: words.next()?.as_bytes(),
            kind: words.next()?,
            component: words.next()?,
            name: words.next()?,
        })
    };
    let versions = lines.next().unwrap_or_default().split(' ');
    Contents {
        columns: versions.filter_map(column).collect(),
        rows: lines.filter_map(row).collect(),
    }
});

impl Row {
    fn is_of(&self, component: Component) -> bool {
        self.component == "all" || self.component == <&str>::from(component)
    }
}

/// The table, as it applies to one version.
#[derive(Clone, Copy)]
pub struct Table {
    column: usize,
    /// The version's minor is newer than the last column's, and so has lost at least as much.
    pub is_outdated: bool,
    /// The version is a later patch than its column's, and patches sometimes add a gate.
    pub is_later_patch: bool,
}

impl Table {
    /// `None` for a minor that is older than the table.
    pub fn of(version: Version) -> Option<Self> {
        let columns = &CONTENTS.columns;
        let is_outdated = (version.major, version.minor) > (1, columns.last()?.0);
        let column = match is_outdated {
            true => columns.len() - 1,
            false => columns.iter().position(|it| it.0 == version.minor)?,
        };
        Some(Self {
            column,
            is_outdated,
            is_later_patch: version.patch > columns.get(column)?.1,
        })
    }

    /// The oldest and the newest minor.
    pub fn minors() -> [u32; 2] {
        let columns = &CONTENTS.columns;
        [columns.first(), columns.last()].map(|column| column.map_or(0, |it| it.0))
    }

    pub fn support(self, kind: NameKind, component: Component, name: &str) -> Support {
        let Contents { columns, rows } = &*CONTENTS;
        let key = (kind.into(), name);
        let first = rows.partition_point(|row| (row.kind, row.name) < key);
        let mut named = (rows.iter().skip(first)).take_while(|row| (row.kind, row.name) == key);
        let Some(Row { marks, .. }) = named.find(|row| row.is_of(component)) else {
            return match self.is_outdated {
                true => Support::Unknown,
                false => Support::Never,
            };
        };
        let mark = marks.get(self.column).copied().unwrap_or(ABSENT);
        let minor = |column: usize| columns.get(column).map_or(0, |it| it.0);
        let mut earlier = marks.iter().take(self.column);
        let since = earlier.rposition(|other| *other != mark).map(|it| it + 1);
        match (mark, since) {
            (b'T' | b'F', _) => Support::Locked {
                value: mark == b'T',
                since: minor(since.unwrap_or_default()),
            },
            (ABSENT, Some(since)) => Support::Removed(minor(since)),
            (ABSENT, None) => {
                let first = marks.iter().position(|other| *other != ABSENT);
                Support::Later(minor(first.unwrap_or_default()))
            }
            _ => Support::Taken,
        }
    }

    /// The name that this version takes and that is most like `name`, if any is much like it.
    pub fn nearest(self, kind: NameKind, component: Component, name: &str) -> Option<&'static str> {
        let name = name.to_lowercase();
        let most_edits = (name.len() / 3).clamp(1, 6);
        let candidates = CONTENTS.rows.iter().filter(|row| {
            row.kind == <&str>::from(kind)
                && row.is_of(component)
                && row.marks.get(self.column) != Some(&ABSENT)
                && row.name.len().abs_diff(name.len()) <= most_edits
        });
        let edits = |row: &Row| strsim::osa_distance(&name, &row.name.to_lowercase());
        let (edits, nearest) = candidates.map(|row| (edits(row), row.name)).min()?;
        (edits <= most_edits).then_some(nearest)
    }
}

#[cfg(test)]
mod tests {
    use super::Component::{KubeApiserver, KubeControllerManager, KubeScheduler, Kubelet};
    use super::NameKind::{Flag, Gate, Plugin};
    use super::Support::{Later, Never, Removed, Taken, Unknown};
    use super::*;

    #[test]
    fn every_row_is_read_and_no_minor_is_missing() {
        let Contents { columns, rows } = &*CONTENTS;
        assert_eq!(rows.len() + 3, include_str!("table.txt").lines().count());
        assert!(rows.is_sorted_by_key(|row| (row.kind, row.name)));
        assert!(rows.iter().all(|row| row.marks.len() == columns.len()));
        let [oldest, newest] = Table::minors();
        assert!(columns.iter().map(|it| it.0).eq(oldest..=newest));
    }

    #[test]
    fn the_table_agrees_with_kubernetes_changelogs() {
        let locked = |value, since| Support::Locked { value, since };
        #[rustfmt::skip]
        let cases = [
            (Flag, Kubelet, "network-plugin", 23, Taken),
            (Flag, Kubelet, "network-plugin", 31, Removed(24)),
            (Flag, KubeScheduler, "port", 24, Removed(24)),
            (Flag, KubeControllerManager, "pod-eviction-timeout", 26, Taken),
            (Flag, KubeControllerManager, "pod-eviction-timeout", 27, Removed(27)),
            (Flag, Kubelet, "pod-infra-container-image", 35, Removed(35)),
            (Flag, KubeApiserver, "cloud-provider", 32, Taken),
            (Flag, KubeApiserver, "cloud-provider", 99, Removed(33)),
            (Flag, KubeApiserver, "authentication-config", 26, Later(29)),
            (Flag, KubeApiserver, "max-pods", 31, Never),
            (Flag, KubeApiserver, "max-pods", 99, Unknown),
            (Plugin, KubeApiserver, "PodSecurityPolicy", 25, Removed(25)),
            (Gate, KubeApiserver, "ValidatingAdmissionPolicy", 32, Removed(32)),
            (Gate, Kubelet, "SidecarContainers", 32, Taken),
            (Gate, Kubelet, "SidecarContainers", 34, locked(true, 33)),
            (Gate, Kubelet, "DynamicResourceAllocation", 34, Taken),
            (Gate, Kubelet, "CustomCPUCFSQuotaPeriod", 34, Taken),
            (Gate, Kubelet, "CPUCFSQuotaPeriod", 34, Never),
            (Gate, Kubelet, "ExecProbeTimeout", 23, Taken),
        ];
        for (kind, component, name, minor, expected) in cases {
            let version = Version::parse(&format!("v1.{minor}.0+rke2r1")).unwrap();
            let support = Table::of(version).unwrap().support(kind, component, name);
            assert_eq!(support, expected, "{name} on 1.{minor}");
        }
    }
}
