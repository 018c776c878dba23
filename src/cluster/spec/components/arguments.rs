//! A list such as `kubelet-arg`, as `GetArgs` in K3s' `pkg/util/args.go` turns it into flags.

use serde_json::Value as Json;

use crate::kube::items;
use crate::seal;

pub struct Argument<'a> {
    /// Its place in the list, from 1.
    pub position: usize,
    /// Without the leading `--`, and with `-` for `_`.
    pub flag: String,
    pub value: &'a str,
    /// Whether it has a `=` or a leading `-`. A bare word may be a stray value, and so a secret.
    pub looks_like_a_flag: bool,
    /// `flag+=x` and `flag-=x` keep RKE2's own value, before and after theirs.
    suffix: Option<char>,
}

pub struct Arguments<'a>(pub Vec<Argument<'a>>);

impl<'a> Arguments<'a> {
    /// A lone text is a list of one. Another writer's entries, which state has sealed, are left out.
    pub fn of(list: &'a Json) -> Self {
        let entries = (1..).zip(items(list).iter().chain([list]));
        let arguments = entries.filter_map(|(position, entry)| {
            let entry = Some(entry.as_str()?.trim())
                .filter(|entry| !entry.is_empty() && !seal::is_sealed(entry))?;
            let bare = entry.strip_prefix("--").unwrap_or(entry);
            let (name, value) = bare.split_once('=').unwrap_or((bare, "true"));
            Some(Argument {
                position,
                flag: name.trim_end_matches(['+', '-']).replace('_', "-"),
                value,
                looks_like_a_flag: entry.contains('=') || entry.starts_with('-'),
                suffix: name.chars().last().filter(|last| "+-".contains(*last)),
            })
        });
        Self(arguments.collect())
    }

    /// What the component gets for a flag, in order, where RKE2's `own` value may be replaced.
    pub fn values<'b>(&'b self, flag: &str, own: Option<&'b str>) -> Vec<&'b str> {
        let mut given = self.0.iter().filter(|one| one.flag == flag).peekable();
        let keeps_own = given.peek().is_none_or(|first| first.suffix.is_some());
        let mut values = Vec::from_iter(own.filter(|_| keeps_own));
        for argument in given {
            match argument.suffix {
                Some('-') => values.insert(0, argument.value),
                _ => values.push(argument.value),
            }
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_replaces_rke2s_own_value_unless_it_has_a_suffix() {
        for (list, expected) in [
            (json!([]), "own"),
            (json!(["other=1"]), "own"),
            (json!("a-b=1"), "1"),
            (json!(["--a_b=1=2", "a-b"]), "1=2 true"),
            (json!(["a-b+=1", "a-b=2"]), "own 1 2"),
            (json!(["a-b-=1"]), "1 own"),
            (json!(["a-b=1", "a-b-=2"]), "2 1"),
        ] {
            let values = Arguments::of(&list).values("a-b", Some("own")).join(" ");
            assert_eq!(values, expected, "{list}");
        }
    }
}
