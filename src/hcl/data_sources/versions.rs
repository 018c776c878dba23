//! Data source `rke2_versions`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::fields::{self, Field, Rule};
use crate::hcl::{OrCannot, Session};
use crate::rancher::{Distribution, Release};
use crate::terraform::Presence::Computed;
use crate::terraform::{Block, DataSource, Diagnostic, Diagnostics, Path, Result, Value};

const ARGUMENTS: &[Field] = &[
    Field::text(
        "minor",
        "",
        "Only the releases of this minor version, such as `\"1.32\"`. It is an error if there are \
         none.",
    ),
    Field::text("distribution", "", "Which releases to list, if not RKE2's.")
        .rule(Rule::OneOf(&["rke2", "k3s"])),
];

pub struct Versions(pub Arc<Session>);

#[async_trait]
impl DataSource for Versions {
    fn schema(&self) -> Block {
        let description = "Lists the releases that this Rancher offers. The list changes as \
                           Rancher refreshes it, so a cluster that takes its version from \
                           `latest` upgrades with no change to its configuration.";
        fields::arguments(description, ARGUMENTS).with_attributes([
            Computed.text_list("versions", "The releases, oldest first."),
            Computed.text_list(
                "key_rotation_versions",
                "The listed releases on which encryption keys can be rotated.",
            ),
            Computed.text("latest", "The newest listed release."),
            Computed.text(
                "rancher_version",
                "Rancher's own version, such as `v2.15.0`.",
            ),
        ])
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        fields::validate(ARGUMENTS, config, &Path::default(), diagnostics);
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value> {
        let rancher = &self.0.briefly()?;
        let distribution = Distribution::of(config.get("distribution").text());
        let listed = rancher
            .releases(distribution)
            .await
            .or_cannot("read the release list")?;

        let minor_of =
            |release: &Release| format!("{}.{}", release.version.major, release.version.minor);
        let wanted = config.get("minor").text().trim_start_matches('v');
        let releases: Vec<_> = listed
            .0
            .iter()
            .filter(|release| wanted.is_empty() || minor_of(release) == wanted)
            .collect();
        let Some(latest) = releases.last() else {
            let mut minors: Vec<_> = listed.0.iter().map(minor_of).collect();
            minors.dedup();
            let detail = format!(
                "This Rancher lists no release of {wanted:?}. It has {}. Write the minor in \
                 quotes: a bare 1.30 is 1.3.",
                minors.join(", ")
            );
            return Err(Diagnostic::error("No such minor version", detail).at("minor"));
        };
        let name = |release: &&Release| release.version.to_string();
        let server = rancher.version().await;
        let server = server.or_cannot("read Rancher's version")?;
        let mut value = config.clone();
        value.set("rancher_version", server.0.as_str());
        value.set("latest", name(latest));
        value.set("versions", Value::list(releases.iter().map(name)));
        let rotating = releases.iter().filter(|release| release.can_rotate_keys());
        value.set("key_rotation_versions", Value::list(rotating.map(name)));
        Ok(value)
    }
}
