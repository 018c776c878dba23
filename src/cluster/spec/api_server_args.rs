//! `kube-apiserver-arg`, the one setting that Rancher's webhook rewrites.

use serde_json::Value as Json;

const OWN_FLAG: &str = "admission-control-config-file";

/// The user's arguments: without the webhook's own, and trimmed, as it trims them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiServerArgs(pub Vec<String>);

impl ApiServerArgs {
    pub const KEY: &str = "kube-apiserver-arg";

    /// Those in a global config; `None` unless they are absent, a string or a list of strings.
    pub fn within(config: &Json) -> Option<Self> {
        let items = match &config[Self::KEY] {
            Json::Null => &[],
            one @ Json::String(_) => std::slice::from_ref(one),
            other => other.as_array()?.as_slice(),
        };
        let args = items
            .iter()
            .map(|item| Some(item.as_str()?.trim().to_owned()));
        let mut args = args.collect::<Option<Vec<_>>>()?;
        args.retain(|arg| !is_webhooks(arg));
        Some(Self(args))
    }

    /// Whether the API server does the same with both. Only the order of one flag's values counts.
    pub fn is_like(&self, other: &Self) -> bool {
        let by_flag = |args: &Self| {
            let mut args = args.0.clone();
            args.sort_by(|a, b| flag(a).cmp(flag(b)));
            args.dedup();
            args
        };
        by_flag(self) == by_flag(other)
    }

    /// What a webhook that keeps one value for each flag leaves. With a pod security template, its
    /// own file takes the place of the user's.
    pub fn through_a_map(&self, has_template: bool) -> Self {
        let mut kept: Vec<String> = Vec::new();
        for arg in &self.0 {
            if !arg.contains('=') || (has_template && flag(arg) == OWN_FLAG) {
                continue;
            }
            match kept.iter_mut().find(|earlier| flag(earlier) == flag(arg)) {
                Some(earlier) => earlier.clone_from(arg),
                None => kept.push(arg.clone()),
            }
        }
        Self(kept)
    }

    /// Whether these differ from `given` by just what such a webhook loses.
    pub fn is_remainder_of(&self, given: &Self, has_template: bool) -> bool {
        !self.is_like(given) && self.is_like(&given.through_a_map(has_template))
    }

    /// The flags of which such a webhook loses a value.
    pub fn lost_flags(&self, has_template: bool) -> Vec<&str> {
        let kept = self.through_a_map(has_template).0;
        let lost = self.0.iter().filter(|arg| !kept.contains(arg));
        // Without `=`, a value may follow a space.
        let mut flags: Vec<_> = lost
            .filter_map(|arg| flag(arg).split(char::is_whitespace).next())
            .collect();
        flags.sort_unstable();
        flags.dedup();
        flags
    }
}

fn flag(arg: &str) -> &str {
    arg.split_once('=').map_or(arg, |(flag, _)| flag)
}

fn is_webhooks(arg: &str) -> bool {
    arg.strip_prefix(OWN_FLAG).is_some_and(|value| {
        value.starts_with("=/etc/rancher/") && value.ends_with("/config/rancher-psact.yaml")
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::seeded;

    fn args(text: &str) -> ApiServerArgs {
        ApiServerArgs(text.split(',').map(str::to_owned).collect())
    }

    #[test]
    fn a_map_loses_repeats_bare_flags_and_under_a_template_the_users_file() {
        let given = args("a=1,b=1,a=2,b=1,c hunter2,admission-control-config-file=/mine");
        assert_eq!(given.through_a_map(true), args("a=2,b=1"));
        assert_eq!(given.lost_flags(true), ["a", OWN_FLAG, "c"]);
        assert_eq!(given.lost_flags(false), ["a", "c"]);
    }

    #[test]
    fn only_the_order_of_one_flags_values_counts() {
        assert!(args("a=1,b=1,a=2,b=1").is_like(&args("b=1,a=1,a=2")));
        assert!(!args("a=1,a=2").is_like(&args("a=2,a=1")));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_flag_is_lost_just_when_the_map_changes_the_meaning(
            list in prop::collection::vec("[abc](=[12])?", 0..6),
        ) {
            let given = ApiServerArgs(list);
            let kept = given.through_a_map(false);
            prop_assert_eq!(given.lost_flags(false).is_empty(), given.is_like(&kept));
            prop_assert_eq!(kept.through_a_map(false), kept);
        }
    }
}
