//! Settings and files for the machines that a label selector picks.

use crate::fields::{Codec, Field, Layout, Literal, Rule};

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

const EXPRESSION: &[Field] = &[
    Field::text("key", "/key", "The label to test."),
    Field::text("operator", "/operator", "How the label is tested.").rule(Rule::OneOf(&[
        "In",
        "NotIn",
        "Exists",
        "DoesNotExist",
    ])),
    Field::new(
        "values",
        "/values",
        Codec::TextSet,
        "The values for `In` and `NotIn`.",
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
