//! Bad values are refused at their attribute, by `validate`.

use acceptance_tests::{Cli, Workspace};

/// Gives each case a resource of its own, with the `required` arguments.
#[track_caller]
fn assert_each_is_refused(resource: &str, required: &str, cases: &[(&str, &str)]) {
    let block = |(number, (argument, value)): (usize, &(&str, &str))| {
        format!(
            "resource {resource:?} \"case_{number}\" {{\n{required}\n{argument} = {value}\n}}\n"
        )
    };
    let hcl: String = cases.iter().enumerate().map(block).collect();
    let run = Workspace::offline(Cli::Terraform).write(hcl).validate();
    assert_eq!(run.errors().len(), cases.len(), "{run}");
    for (argument, value) in cases {
        run.says(&format!("{argument} = {value}"));
    }
}

#[test]
fn a_node_refuses_bad_values() {
    let cases = [
        ("taints", r#"["gpu"]"#),
        ("taints", r#"["gpu=yes:Never"]"#),
        ("taints", r#"["a=1:NoSchedule", "a=2:NoSchedule"]"#),
        ("labels", r#"{ "not a key" = "x" }"#),
        ("min_etcd_nodes", "-1"),
        ("allow_unsafe_changes", r#"["version_skew"]"#),
    ];
    let required = "cluster_id = \"a/b\"\nnode_name = \"n\"";
    assert_each_is_refused("rke2_node", required, &cases);
}

#[test]
fn a_node_group_refuses_bad_values() {
    let cases = [
        ("max_surge", "0"),
        ("max_surge", "1.5"),
        ("join_timeout", "\"soon\""),
        ("drain_timeout", "\"-1m\""),
        ("dead_after", "\"5\""),
        ("region", "\"example.com/\""),
        ("allow_unsafe_changes", "[\"version_skew\"]"),
        ("ignored_disruption_budgets", "[\"no-namespace\"]"),
    ];
    let required =
        "cluster_id = \"a/b\"\nautoscaling_group_name = \"g\"\nlaunch_template_version = 1";
    assert_each_is_refused("rke2_node_group", required, &cases);
}
