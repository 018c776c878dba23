//! Settings and files for the machines that a label selector picks.

use serde_json::Value as Json;

use crate::fields::{Codec, Field, Layout, Literal, Rule};
use crate::kube::{items, label, text};
use crate::terraform::{Diagnostic, Diagnostics, Path, Value};

const SELECTOR: Field = Field::block(
    "machine_label_selector",
    "/machineLabelSelector",
    LABEL_SELECTOR,
    "Which machines this is for, by the labels of the Machine and not of the Node. Without it, \
     all.",
);

pub const CONFIG: &[Field] = &[
    // Rancher's dashboard cannot open a cluster in which this is null.
    Field::new(
        "config",
        "/config",
        Codec::Yaml,
        "Settings as YAML. Each key replaces the same key of `machine_global_config` whole.",
    )
    .default(Literal::Text("protect-kernel-defaults: false"))
    .always_sent(),
    SELECTOR,
];

pub const FILES: &[Field] = &[
    Field::blocks(
        "file_sources",
        "/fileSources",
        Layout::List,
        FILE_SOURCE,
        "Where the files come from.",
    ),
    SELECTOR,
];

const LABEL_SELECTOR: &[Field] = &[
    Field::new(
        "match_labels",
        "/matchLabels",
        Codec::TextMap,
        "Labels that a machine must have.",
    )
    .rule(Rule::Labels),
    Field::blocks(
        "match_expressions",
        "/matchExpressions",
        Layout::List,
        EXPRESSION,
        "Conditions that a machine's labels must all meet.",
    ),
];

const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

const EXPRESSION: &[Field] = &[
    Field::text("key", "/key", "The label to test."),
    Field::text("operator", "/operator", "How the label is tested.").rule(Rule::OneOf(&OPERATORS)),
    Field::new(
        "values",
        "/values",
        Codec::TextSet,
        "At least one value for `In` and `NotIn`, and none for the others.",
    ),
];

const FILE_SOURCE: &[Field] = &[
    Field::block(
        "secret",
        "/secret",
        SOURCE,
        "A Secret in the cluster's namespace that is authorized for the cluster.",
    ),
    Field::block(
        "configmap",
        "/configMap",
        SOURCE,
        "A ConfigMap in the cluster's namespace that is authorized for the cluster.",
    ),
];

const SOURCE: &[Field] = &[
    Field::text(
        "name",
        "/name",
        "The object's name, in the cluster's Fleet workspace.",
    )
    .identifying(),
    Field::text(
        "default_permissions",
        "/defaultPermissions",
        "The octal mode of files that set none, such as `\"0644\"`.",
    ),
    Field::blocks(
        "items",
        "/items",
        Layout::List,
        ITEM,
        "The keys to write as files.",
    ),
];

const ITEM: &[Field] = &[
    Field::text("key", "/key", "The key that holds the content.").identifying(),
    Field::text("path", "/path", "The absolute path on the node.").identifying(),
    Field::text(
        "permissions",
        "/permissions",
        "The file's octal mode, such as `\"0600\"`.",
    ),
    Field::text(
        "hash",
        "/hash",
        "The base64 SHA-256 that the content must have.",
    ),
    Field::flag(
        "dynamic",
        "/dynamic",
        "Update the file without restarting the node.",
    ),
];

/// One condition of a label selector.
#[derive(Debug)]
pub struct Requirement<'a> {
    pub key: &'a str,
    operator: &'a str,
    pub values: Vec<&'a str>,
}

impl<'a> Requirement<'a> {
    /// The conditions of a stored selector, or `None` if Rancher cannot parse it.
    pub fn all(selector: &'a Json) -> Option<Vec<Self>> {
        let labels = selector["matchLabels"].as_object().into_iter().flatten();
        let labels = labels.map(|(key, value)| Self {
            key,
            operator: "In",
            values: vec![text(value)],
        });
        let expressions = items(&selector["matchExpressions"])
            .iter()
            .map(|expression| Self {
                key: text(&expression["key"]),
                operator: text(&expression["operator"]),
                values: items(&expression["values"]).iter().map(text).collect(),
            });
        labels
            .chain(expressions)
            .map(|requirement| requirement.problem().is_none().then_some(requirement))
            .collect()
    }

    /// Whether a machine meets it, given the machine's value of the label.
    pub fn holds(&self, value: Option<&str>) -> bool {
        let is_listed = || value.is_some_and(|value| self.values.contains(&value));
        match self.operator {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => value.is_some(),
            _ => value.is_none(),
        }
    }

    /// The attribute at fault, and what is wrong with it.
    fn problem(&self) -> Option<(&'static str, String)> {
        let Self { key, operator, .. } = self;
        let takes_values = matches!(*operator, "In" | "NotIn");
        Some(if !label::is_key(key) {
            ("key", format!("must be a label's key: {}", label::KEY_RULE))
        } else if !OPERATORS.contains(operator) {
            let options = OPERATORS.join(", ");
            ("operator", format!("must be one of {options}"))
        } else if takes_values && self.values.is_empty() {
            let way_out = "to test only for the key, use Exists or DoesNotExist";
            let problem = format!("must not be empty for {operator}; {way_out}");
            ("values", problem)
        } else if !takes_values && !self.values.is_empty() {
            let way_out = "to test the value, use In or NotIn";
            ("values", format!("must be empty for {operator}; {way_out}"))
        } else {
            let value = self.values.iter().find(|value| !label::is_value(value))?;
            let rule = label::VALUE_RULE;
            ("values", format!("has {value:?}, but {rule}"))
        })
    }
}

/// Refuses the entries that Rancher stores and then cannot use. `path` is that of `rke_config`.
pub fn validate(rke_config: &Value, path: &Path, diagnostics: &mut Diagnostics) {
    fn blocks<'a>(parent: &'a Value, path: &Path, name: &str) -> Vec<(&'a Value, Path)> {
        let items = parent.get(name).items().iter().enumerate();
        items
            .map(|(index, block)| (block, path.attribute(name).index(index)))
            .collect()
    }
    let mut refuse = |parent: &Path, (name, problem): (&str, String)| {
        let path = parent.attribute(name);
        diagnostics.push(
            Diagnostic::error(format!("Invalid {name}"), format!("{path} {problem}."))
                .advise("Rancher would store it, and then stop updating every node of the cluster.")
                .at(path),
        );
    };
    let files = blocks(rke_config, path, "machine_selector_files");
    let configs = blocks(rke_config, path, "machine_selector_config");
    let expressions = (configs.iter().chain(&files))
        .flat_map(|(entry, path)| blocks(entry, path, SELECTOR.name))
        .flat_map(|(selector, path)| blocks(selector, &path, "match_expressions"));
    for (expression, path) in expressions.filter(|(expression, _)| !expression.has_unknown()) {
        let values = expression.get("values").items();
        let requirement = Requirement {
            key: expression.get("key").text(),
            operator: expression.get("operator").text(),
            values: values.iter().map(Value::text).collect(),
        };
        match requirement.problem() {
            // The table's rule has refused a misspelt one.
            Some(("operator", _)) if !requirement.operator.is_empty() => {}
            Some(problem) => refuse(&path, problem),
            None => {}
        }
    }
    let sources = files
        .iter()
        .flat_map(|(entry, path)| blocks(entry, path, "file_sources"));
    for (source, path) in sources {
        let names = |kind| !source.block(kind).get("name").text().is_empty();
        if names("secret") && names("configmap") {
            let problem = "cannot share a file_sources block with a secret; give each its own";
            refuse(&path, ("configmap", problem.into()));
        }
    }
}
