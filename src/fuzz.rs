//! What must hold of our parsers for any input. `cargo fuzz-parsers` looks for an exception.

use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::fields::duration;
use crate::hcl::functions::UserData;
use crate::plugin::fuzz as codec;
use crate::rancher::{ClusterId, Version};
use crate::terraform::{Function, FunctionError};
use crate::yaml;

pub struct Target {
    pub name: &'static str,
    /// Panics if the input breaks a property.
    pub check: fn(&[u8]),
    /// Where the search starts. `cargo test` checks these too.
    pub seeds: &'static [&'static [u8]],
}

pub const TARGETS: [Target; 6] = [
    Target {
        name: "yaml",
        check: |input| check_yaml(&String::from_utf8_lossy(input)),
        seeds: &[
            b"a: &x [yes, 0644, 0x1f, 1_0, 1.5e3, ~, fd00::]\nb: *x #c\n? d\n: !!str 1\n",
            b"%YAML 1.1\n---\na: |+\n  b\n\nc: >-\n  d\n...\n---\n- \"\\u00e9\\n\"\n- 'e''f'\n",
            b"\xef\xbb\xbfa: &m {\n\t\"b\": !!binary aGk=}\r\nc:\n  <<: [*m]\n  d: 2001-01-01\n",
        ],
    },
    Target {
        name: "msgpack",
        check: codec::check,
        seeds: codec::SEEDS,
    },
    Target {
        name: "node-command",
        check: |input| check_node_command(&String::from_utf8_lossy(input)),
        seeds: &[
            b"A=\"b\" c_1=\"'d' \"e\"\" curl --insecure -fL https://r.test/system-agent-install.sh \
              | sudo A=\"b\" c_1=\"'d' \"e\"\" sh -s - --server https://r.test \
              --label 'cattle.io/os=linux' --token s3cr3t",
            b"http://proxy\" | sudo $(id) sh -s - '",
        ],
    },
    Target {
        name: "duration",
        check: |input| check_duration(&String::from_utf8_lossy(input)),
        seeds: &[b"1h30m0s", b"1.5h", b"500ms", b"2562047788015215h"],
    },
    Target {
        name: "id",
        check: |input| check_id(&String::from_utf8_lossy(input)),
        seeds: &[b"team/prod", b"c-m-abcd1234", b"c-x7k2p", b"local\n"],
    },
    Target {
        name: "version",
        check: |input| check_version(&String::from_utf8_lossy(input)),
        seeds: &[b"v1.32.5+rke2r1", b"v1.33.0-rc2+k3s1"],
    },
];

/// Text gives values that survive being written and read again, or an error with a place.
fn check_yaml(text: &str) {
    match yaml::parse_mapping(text) {
        Ok(mapping) => {
            let written = yaml::emit(&Json::Object(mapping.clone()));
            assert_eq!(yaml::parse_mapping(&written), Ok(mapping), "{written}");
        }
        Err(error) => assert!(error.line >= 1 && error.column >= 1),
    }
    for document in yaml::parse_documents(text).unwrap_or_default() {
        let written = yaml::emit(&document.value);
        let again = yaml::parse_documents(&written).unwrap_or_default();
        let values = Vec::from_iter(again.into_iter().map(|again| again.value));
        assert_eq!(values, [document.value], "{written}");
    }
}

/// The text is tried as a whole command, and as the value of a variable in a good one.
fn check_node_command(text: &str) {
    const TOKEN: &str = "s3cr3t";
    let options = json!({"roles": ["worker"], "edition": 2});
    let call = |command: &str| {
        let script = UserData.call(&[command.into(), (&options).into()]);
        script.map_err(|FunctionError { message, .. }| assert!(!message.contains(TOKEN)))
    };
    assert_eq!(call(text), call(&format!(" {text}\r\n")));

    let variable = format!("A=\"{text}\"");
    let script = call(&format!(
        "{variable} curl -fL https://r.test/system-agent-install.sh | sudo {variable} sh -s - \
         --server https://r.test --label 'cattle.io/os=linux' --token {TOKEN}"
    ));
    // Rancher escapes nothing, so a value that looks like the next assignment cannot be recovered.
    if !text.contains("=\"") && !text.ends_with('=') && !text.contains('\0') && text.len() < 1024 {
        let export = format!(
            "\nexport A='{}'\nmetadata_service=",
            text.replace('\'', r"'\''")
        );
        assert!(script.is_ok_and(|script| script.text().contains(&export)));
    }
}

fn check_duration(text: &str) {
    let Some(parsed) = duration::parse(text) else {
        return assert!(duration::parse_timeout(text).is_err());
    };
    assert_eq!(duration::parse_timeout(text).is_err(), parsed.is_zero());
    let written = i64::try_from(parsed.as_secs()).map(duration::format);
    let again = written.ok().as_deref().and_then(duration::parse);
    assert_eq!(again, Some(Duration::from_secs(parsed.as_secs())));
}

/// An id goes into the path of a request, which it must not be able to leave.
fn check_id(text: &str) {
    let Some(id) = ClusterId::parse(text) else {
        return;
    };
    let written = id.to_string();
    let is_segment = |part: &str| {
        !part.trim_matches('.').is_empty()
            && (part.chars()).all(|c| c.is_ascii_graphic() && !"?#%\\".contains(c))
    };
    assert!(written.split('/').count() <= 2 && written.split('/').all(is_segment));
    assert_eq!(ClusterId::parse(&written), Some(id));
}

/// A version has one spelling.
fn check_version(text: &str) {
    if let Some(version) = Version::parse(text) {
        assert_eq!(version.to_string(), text);
        assert_eq!(version.minors_after(&version), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_properties_hold_for_every_start_of_every_seed() {
        for Target { check, seeds, .. } in TARGETS {
            for seed in seeds {
                (0..=seed.len()).for_each(|length| check(&seed[..length]));
            }
        }
    }
}
