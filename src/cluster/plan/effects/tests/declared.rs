//! The effects, compared with what each field's table line says.

use super::*;
use crate::cluster::checks::immutable;
use crate::cluster::spec;
use crate::fields::{Codec, Field, Kind, OnChange, Scope};

/// Changes every value under `fields`, one at a time. A block's line speaks for all that is in it.
fn check(fields: &[Field], parent: &str, of_block: OnChange) -> usize {
    let mut checked = 0;
    for field in fields
        .iter()
        .filter(|field| !field.unsent && !field.pointer.starts_with("/metadata"))
    {
        let pointer = format!("{parent}{}", field.pointer);
        let declared = match field.on_change {
            OnChange::Reconfigures => of_block,
            own => own,
        };
        let value = match field.kind {
            Kind::Blocks(_, inner) if field.name == "machine_pools" => {
                checked += check(inner, &format!("{pointer}/1"), OnChange::Reconfigures);
                continue;
            }
            Kind::Blocks(layout, inner) if layout.is_single() => {
                checked += check(inner, &pointer, declared);
                continue;
            }
            Kind::Blocks(..) => json!([{"key": "other"}]),
            Kind::Value(Codec::Bool) => json!(true),
            Kind::Value(Codec::Int) => json!(7),
            Kind::Value(Codec::TextMap | Codec::Yaml) => json!({"other": {"a": "b"}}),
            Kind::Value(_) | Kind::SharedMap => json!("other"),
        };
        let change = change(&[(&pointer, value)]);
        let (impact, said) = (impact_of(&change), said(&change));
        let restarted = (said.contains("on 3 servers"), said.contains("on 2 workers"));
        let holds = match declared {
            OnChange::Rendered => continue,
            OnChange::Reconfigures => impact == Impact::Reconfigure,
            OnChange::Restarts(Scope::All) => restarted == (true, true),
            OnChange::Restarts(Scope::Pool) => restarted == (false, true),
            OnChange::Restarts(_) => restarted == (true, false),
            // Another API version of the same config is the same config.
            OnChange::Rebuilds => impact == Impact::Replace || field.name == "api_version",
            OnChange::Refused(..) => immutable::refusal(&change).is_some(),
        };
        assert!(holds, "{pointer} is declared as {declared:?}, and {said}");
        checked += 1;
    }
    checked
}

#[test]
fn every_field_does_what_its_line_says() {
    assert!(check(spec::FIELDS, "", OnChange::Reconfigures) > 60);
}
