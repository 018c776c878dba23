//! The cluster's variables are also in user data.

use super::*;

const PROXY: &str = "http://127.0.0.1:1";

#[test]
fn new_agent_env_vars_replace_the_nodes_in_the_apply_that_sets_them() {
    let stage = Stage::default();
    let mut module = Module::new(&stage, Cli::Terraform);
    module.apply(|_| ());

    let proxy = json!({"HTTPS_PROXY": PROXY, "NO_PROXY": "127.0.0.1,169.254.169.254"});
    for (variables, has_proxy) in [(proxy, true), (json!({}), false)] {
        module.inputs["agent_env_vars"] = variables;
        module.apply(|plan| {
            for group in ["server", "general"] {
                let after = &plan.change(&Module::node_group(group))["after"];
                assert_eq!(after["change_impact"], "replace", "{group}");
            }
        });
        for instance in module.aws.instances() {
            assert_eq!(instance.user_data().contains(PROXY), has_proxy);
        }
        assert_eq!(changed(&module.plan()), [""; 0]);
    }
    assert_eq!(module.lost(), [""; 0], "ended before they were removed");
}
