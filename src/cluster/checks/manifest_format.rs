//! `invalid_manifest`: a manifest that is valid YAML, and that RKE2 rejects or reads otherwise.
//! This follows `yamlToObjects` in K3s' `pkg/deploy/controller.go`, and Kubernetes' `YAMLReader`.

use serde::de::IgnoredAny;
use serde_json::Value as Json;

use super::settings::quotable;
use super::{Finding, Input, Problem, Problems};
use crate::cluster::plan::UnsafeChange;
use crate::cluster::spec::in_rke_config;
use crate::cluster::spec::manifest::{self, Declared, ObjectId};
use crate::cluster::spec::pointer::MANIFEST;
use crate::fields::HEADING;
use crate::terraform::Path;
use crate::yaml;

const SEPARATOR: &str = "---";

pub fn check(input: &Input) -> Vec<Finding> {
    if !input.change.changes(MANIFEST) {
        return Vec::new();
    }
    let texts = input.change.sides().map(|side| side.text(MANIFEST));
    let summary = "has a manifest that RKE2 cannot apply as it is written";
    let problems = Problems::between(texts.map(problems));
    let mut findings = problems.refuse(input, UnsafeChange::InvalidManifest, summary);
    let twice = |text| {
        let message = |id| format!("The manifest has {id} twice, and only one of them counts.");
        Vec::from_iter(manifest::repeated(text).map(|id| Problem::new(path(None), message(id))))
    };
    findings
        .extend(Problems::between(texts.map(twice)).warn(input, "loses an object of its manifest"));
    findings
}

fn path(entry: Option<&str>) -> Path {
    match entry {
        Some(name) => in_rke_config("manifests").key(name),
        None => in_rke_config("additional_manifest"),
    }
}

fn problems(text: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    // Where the piece starts, and where the argument that holds it does.
    let (mut piece, mut piece_start) = (String::new(), 1);
    let (mut entry, mut entry_start) = (None, 0);
    let lines = (1..).zip(text.lines().map(Some).chain([None]));
    for (number, line) in lines {
        if let Some(name) = line.and_then(|line| line.strip_prefix(HEADING)) {
            (entry, entry_start) = (Some(name.trim()), number);
        }
        let mut add = |at: usize, fault: &str| {
            let (path, at) = (path(entry), at.saturating_sub(entry_start).max(1));
            let message = format!("{path}, at line {at}, {fault}");
            problems.push(Problem::new(path.clone(), message).with_id(format!("{path} {fault}")));
        };
        let after_separator = line.and_then(|line| line.strip_prefix(SEPARATOR));
        if after_separator.is_some_and(|rest| !is_blank(rest)) {
            add(
                number,
                "has text after ---, so RKE2 rejects all of it. Move that to the next line.",
            );
        }
        // A separator with nothing before it stays in its piece.
        if line.is_none() || (after_separator.is_some() && !piece.is_empty()) {
            if let Some(fault) = fault_of(&std::mem::take(&mut piece)) {
                add(piece_start, fault);
            }
            piece_start = number + 1;
        } else {
            piece.extend([line.unwrap_or_default(), "\n"]);
        }
    }
    if manifest::has_merged_objects(text) {
        let message = "The manifest has objects with no --- between them, so the later one hides \
                       the earlier. Put a line of --- between them.";
        problems.push(Problem::new(path(None), message));
    }
    let contents = manifest::contents(text);
    let charts = contents.iter().filter(|(id, _)| id.is_of_a_chart());
    problems.extend(charts.flat_map(|(id, chart)| of_chart(id, chart)));
    problems
}

fn is_blank(line: &str) -> bool {
    matches!(line.trim().chars().next(), None | Some('#'))
}

/// RKE2 skips a piece that is only comments, and takes one object from any other.
fn fault_of(piece: &str) -> Option<&'static str> {
    let is_skipped = (piece.lines()).all(|line| is_blank(line) || line.trim() == SEPARATOR);
    if piece.trim_start().starts_with('{') {
        return serde_json::from_str::<IgnoredAny>(piece).is_err().then_some(
            "has a document that starts with {, which RKE2 reads as strict JSON, and so it rejects \
             all of it. Take out the outer braces, or put a comment line before them.",
        );
    }
    match (
        is_skipped,
        yaml::parse_documents(piece).map_or(0, |all| all.len()),
    ) {
        (true, 0) | (false, 1) => None,
        (false, 0) => Some(
            "has a document with no object in it, such as a %YAML line, so RKE2 rejects all of it. \
             Take that out, or make it a comment.",
        ),
        _ => Some(
            "has objects that RKE2 does not see, since it starts a document only at a line of ---. \
             Put one before each object, and save the text with ordinary line ends.",
        ),
    }
}

/// What the CRDs of RKE2's Helm controller, or Helm itself, reject.
fn of_chart(id: &ObjectId, chart: &Declared) -> Vec<Problem> {
    let (chart, mut faults) = (chart.object(), Vec::new());
    match chart.at("/spec/valuesContent") {
        // RKE2 fills in variables such as `%{KUBERNETES_API}%`.
        Json::String(values) if values.contains("%{") => {}
        Json::String(values) => match yaml::parse_documents(values) {
            Ok(all) if all.iter().all(|one| one.value.is_object()) => {}
            Ok(_) => {
                faults.push("a valuesContent that is not `key: value` lines. Correct it".into())
            }
            Err(error) => faults.push(format!("a valuesContent that is not valid YAML: {error}")),
        },
        Json::Null => {}
        _ => faults.push("a valuesContent that is not a string. Write `valuesContent: |-`".into()),
    }
    for (key, value) in chart.at("/spec/set").as_object().into_iter().flatten() {
        if !(value.is_string() || value.is_i64() || value.is_null()) {
            faults.push(format!(
                "{} under set, which takes only strings and whole numbers. Put its value in \
                 quotes, or move it to valuesContent",
                quotable(key)
            ));
        }
    }
    let problem = |fault| Problem::new(path(None), format!("{id} has {fault}."));
    faults.into_iter().map(problem).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::checks::tests::said;
    use crate::cluster::spec::fixtures::of_configs;

    const APP: &str = "kind: App\nmetadata: {name: a}\n";

    #[track_caller]
    fn assert_said(text: &str, expected: &str) {
        let change =
            |texts: [&str; 2]| of_configs(texts.map(|it| json!({"additionalManifest": it})));
        let first = said(check, &change(["", text]), None);
        assert_eq!(first.is_empty(), expected.is_empty(), "{text:?}: {first}");
        assert!(
            first.contains(expected) && !first.contains("secret"),
            "{first}"
        );
        assert_eq!(
            said(check, &change([text, &format!("{text}\n\n")]), None),
            ""
        );
    }

    #[test]
    fn each_piece_is_judged_as_rke2_reads_it() {
        let json = json!({"kind": "Other"});
        for (text, expected) in [
            (
                format!("# a\r\n---\r\n{APP}--- # b\n---#c\n{json}\n---\n"),
                "",
            ),
            (format!("{APP}...\n---\n{json}"), ""),
            ("---\n{kind: App}".into(), ""),
            ("# a\n{kind: App}".into(), ""),
            (
                "{kind: App}".into(),
                "at line 1, has a document that starts with {",
            ),
            (
                format!("{APP}---\n{json} # secret"),
                "at line 4, has a document that starts with {",
            ),
            (format!("{APP}--- {json}"), "at line 3, has text after ---"),
            (format!("%YAML 1.1\n---\n{APP}"), "no object in it"),
            (format!("{APP}---\nnull\n"), "no object in it"),
            (format!("\u{feff}# a\n---\n{APP}"), "no object in it"),
            (format!("# a\n{APP}").replace('\n', "\r"), "does not see"),
            (
                format!("# a\n{APP}").replace('\n', "\u{85}"),
                "does not see",
            ),
            (format!("{APP}kind: Other\n"), "no --- between them"),
            (
                format!("{APP}---\n{HEADING}b\nkind: B\n---\n~"),
                "manifests[\"b\"], at line 3,",
            ),
            (
                format!("{APP}---\n{APP}"),
                "Warning: The manifest has App a twice",
            ),
        ] {
            assert_said(&text, expected);
        }
    }

    #[test]
    fn a_chart_that_cannot_get_its_values_is_refused() {
        for (spec, expected) in [
            (
                json!({"valuesContent": "a: 1\n---\nb: 2", "set": {"a": "false", "b": 1}}),
                "",
            ),
            (json!({"valuesContent": "a: %{KUBERNETES_API}%"}), ""),
            (json!({"valuesContent": {"a": "secret"}}), "not a string"),
            (json!({"valuesContent": "a: [secret"}), "not valid YAML"),
            (
                json!({"valuesContent": "a=secret"}),
                "not `key: value` lines",
            ),
            (
                json!({"set": {"ingress.enabled": false}}),
                "ingress.enabled under set",
            ),
        ] {
            let chart =
                json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "spec": spec});
            assert_said(&chart.to_string(), expected);
        }
    }
}
