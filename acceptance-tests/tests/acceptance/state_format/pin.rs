//! Adds the fixtures of a release. It can only create files, never change one.

use std::env;
use std::fs::{self, File};
use std::io::Write;

use acceptance_tests::Rig;
use serde_json::json;

use super::fixture::{Fixture, directory};
use super::{histories, schema};

#[test]
#[ignore = "writes fixtures; needs PIN_RELEASE, and that release's binary as RIG_PROVIDER"]
fn pin_a_release() {
    let release = env::var("PIN_RELEASE").expect("PIN_RELEASE names the release");
    env::var("RIG_PROVIDER").expect("RIG_PROVIDER is the released binary");
    let directory = directory().join(release);
    fs::create_dir_all(&directory).unwrap();
    let add = |name: &str, content: &dyn Fn() -> String| {
        let path = directory.join(format!("{name}.json"));
        if !path.exists() {
            let content = content();
            writeln!(File::create_new(path).unwrap(), "{content}").unwrap();
        }
    };

    add("schema", &|| schema::current().to_string());
    for history in histories::ALL {
        add(history.name, &|| {
            let rig = Rig::new();
            let workspace = rig.terraform();
            let _aws = history.play(&rig, &workspace);
            format!("{:#}", json!(Fixture::capture(&rig, &workspace)))
        });
    }
}
