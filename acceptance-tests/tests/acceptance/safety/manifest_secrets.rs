//! A plan shows a manifest's change object by object, and none of its secrets.

use acceptance_tests::{Cli, Rig};

use super::configured;

const DATA_SOURCE: &str = r#"
data "rke2_cluster_v2" "this" { name = "demo" }
output "settings" { value = data.rke2_cluster_v2.this.rke_config[0].machine_global_config }
"#;
const IMPORT: &str = "import {\n  to = rke2_cluster_v2.this\n  id = \"demo\"\n}\n";
const LEAK: &str =
    "output \"leak\" { value = data.rke2_cluster_v2.this.rke_config[0].additional_manifest }";

fn manifest(password: &str, colour: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData: {{word: {password}}}\n\
         ---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: look}}\ndata: {{colour: {colour}}}\n"
    )
}

#[test]
fn no_plan_prints_a_secret_of_the_manifest() {
    for cli in Cli::BOTH {
        let rig = Rig::new();
        let terraform = configured(&rig, cli);
        let apply = |password, colour| {
            let run = terraform
                .var("manifest", manifest(password, colour))
                .apply();
            run.succeeds().never_says("hunter");
            run
        };
        apply("hunter2", "red").says("Secret login").says("red");
        let changed = apply("hunter3", "green");
        changed.says("Sensitive values: version 2").says("green");
        terraform.assert_empty_plan();

        // An import cannot see the flag, and its plan prints what the refresh has stored.
        let importer = rig.workspace(cli);
        importer.write(include_str!("cluster.tf").to_owned() + IMPORT);
        importer.var("manifest", manifest("hunter3", "blue"));
        let run = importer.var("sensitive_manifest", true).run(&["plan"]);
        run.succeeds().says("ConfigMap look").never_says("hunter");
        run.never_says("green").never_says("blue");

        // Without its `---`, the Secret's data becomes the ConfigMap's.
        let merged = "kind: Secret\ndata: {word: hunter4}\napiVersion: v1\nkind: ConfigMap\n\
                      metadata: {name: merged}\n";
        importer
            .var("sensitive_manifest", false)
            .var("allow", ["invalid_manifest"]);
        let run = importer.var("manifest", merged).run(&["plan"]);
        run.says("ConfigMap merged").never_says("hunter");

        let reader = rig.workspace(cli);
        reader.write(DATA_SOURCE).apply().succeeds();
        reader.run(&["show"]).succeeds().never_says("hunter");
        let plan = reader.write_file("leak.tf", LEAK).plan();
        plan.fails_with("Output refers to sensitive values");
        terraform.destroy().succeeds().never_says("hunter");
    }
}
