//! The model, as HCL.

use serde_json::Value;

use super::model::{Resource, ResourceType, Site};
use super::sites::SPARE;
use super::state::State;

/// Its output changes with each round, and so is unknown in that round's first plan.
const LATER: &str = "terraform_data.later";

pub fn configuration(sites: &[Site], round: usize, state: &State) -> String {
    let mut text = format!("resource \"terraform_data\" \"later\" {{ input = {round} }}\n");
    for site in sites {
        let present = site.resources.iter().filter(|one| one.is_present);
        text.extend(present.map(|one| resource(site, one, state)));
    }
    text
}

fn resource(site: &Site, resource: &Resource, state: &State) -> String {
    let (mut tree, mut ignored) = (Value::Null, Vec::new());
    for field in resource.fields.iter().filter(|field| site.has(field)) {
        if field.is_ignored {
            ignored.push(field.argument.as_str());
        }
        let expression = match (&field.expression, &field.value) {
            (Some(expression), _) => expression.clone(),
            (_, value) if field.is_unknown => format!("[{value}][{LATER}.output * 0]"),
            (_, Value::Null) => continue,
            (_, value) => value.to_string(),
        };
        *field.path().fold(&mut tree, |tree, step| &mut tree[step]) = expression.into();
    }
    let (kind, label) = resource.address.split_once('.').expect("an address");
    // Otherwise Terraform would delete it before the cluster does without, which stops every
    // rollout there. A tainted Secret is not in use yet, and must free its name for the new one.
    let creates_first = match resource.ty {
        ResourceType::Credential | ResourceType::MachineConfig => true,
        ResourceType::Secret => !label.starts_with(SPARE) && !state.is_tainted(&resource.address),
        ResourceType::Cluster | ResourceType::Token | ResourceType::Sync => false,
    };
    format!(
        "resource \"{kind}\" \"{label}\" {{\n{}lifecycle {{\nignore_changes = [{}]\n\
         create_before_destroy = {creates_first}\n}}\n}}\n",
        body(&tree),
        ignored.join(", "),
    )
}

/// A string is an expression, an object with numbers for keys is blocks, and any other a map.
fn body(tree: &Value) -> String {
    let member = |(name, value): (&String, &Value)| match value {
        Value::String(expression) => format!("{name} = {expression}\n"),
        Value::Object(blocks) if blocks.contains_key("0") => (blocks.values())
            .map(|block| format!("{name} {{\n{}}}\n", body(block)))
            .collect(),
        map => format!("{name} = {{\n{}}}\n", body(map)),
    };
    tree.as_object().into_iter().flatten().map(member).collect()
}
