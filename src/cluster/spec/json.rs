//! From a cluster's arguments to its object, and comparing two such objects.

use serde_json::{Value as Json, json};

use super::{FIELDS, injected};
use crate::fields;
use crate::kube::Object;
use crate::terraform::Value;

/// The cluster object that a value of [`FIELDS`] stands for.
pub fn encode(value: &Value) -> Object {
    let mut object = json!({"spec": {"rkeConfig": {}}});
    fields::write(FIELDS, &Value::Null, value, &mut object);
    Object(object)
}

/// The arguments in which two cluster specs differ, however Rancher has respelled them.
pub fn differences(a: &Json, b: &Json) -> Vec<String> {
    if a == b {
        return Vec::new();
    }
    let (a, mut b) = (json!({"spec": a}), json!({"spec": b}));
    injected::hide_rounding(&mut b, &a);
    // A refresh sees only the blocks that its value has, so look from both sides.
    let seen_from = |first: &Json, second: &Json| {
        let value = fields::read_all(FIELDS, first);
        fields::differences(FIELDS, &value, &fields::refresh(FIELDS, &value, second))
    };
    let mut paths = [seen_from(&a, &b), seen_from(&b, &a)].concat();
    paths.sort();
    paths.dedup();
    paths
}
