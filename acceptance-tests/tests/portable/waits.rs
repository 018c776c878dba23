//! "Applied" means rolled out.

use acceptance_tests::{Role, Stage, scenarios};

scenarios![an_upgrade_has_reached_the_nodes_when_the_apply_ends];

fn an_upgrade_has_reached_the_nodes_when_the_apply_ends(stage: &Stage) {
    let (name, [old, new]) = (stage.name("upgrade"), stage.patch_releases());
    let terraform = stage.terraform();
    terraform.write(format!(
        r#"
        variable "release" {{}}
        resource "rke2_cluster_v2" "this" {{
          name               = "{name}"
          kubernetes_version = var.release
        }}"#
    ));
    terraform.var("release", old).apply().succeeds();
    stage.start_nodes(&name, &[("s1", &Role::ALL)]);

    terraform.var("release", new.as_str()).apply().succeeds();

    let machine = stage.machine_of(&name, "s1").expect("a machine");
    assert_eq!(machine["status"]["nodeInfo"]["kubeletVersion"], new);
    terraform.assert_empty_plan();
}
