//! Data source `rke2_preflight`.

use std::sync::Arc;

use async_trait::async_trait;
use strum::VariantNames;

use crate::cluster::checks::{CheckId, PreflightFinding, preflight};
use crate::cluster::plan::IgnoredBudgets;
use crate::hcl::Session;
use crate::hcl::cluster_id::{cluster_id_attribute, validate_cluster_id};
use crate::rancher::Version;
use crate::terraform::Presence::{Computed, Optional};
use crate::terraform::{
    Attribute, Block, DataSource, Diagnostic, Diagnostics, Result, Type, Value,
};

const DESCRIPTION: &str = "What would block or endanger a restart of every node of a cluster, with \
                           the drain options that it has now. These are the findings of a plan's \
                           pre-flight check, for `check` blocks and policies. \
                           `terraform-provider-rke2 check CLUSTER` prints the same.\n\nA cluster \
                           that cannot be read is not an error: `checked` is then false. Where \
                           nodes are drained, each read lists every pod.";
const VERSION: &str = "kubernetes_version";

pub struct Preflight(pub Arc<Session>);

#[async_trait]
impl DataSource for Preflight {
    fn schema(&self) -> Block {
        let ids = format!("One of `{}`.", CheckId::VARIANTS.join("`, `"));
        let finding = vec![
            Computed.text("check", &ids),
            Computed.flag("blocks", "Whether a drain would wait for ever."),
            Computed.text(
                "subject",
                "The budget, pods, node, chart or API that it is about.",
            ),
            Computed.text("message", "The finding in words."),
        ];
        Block::new(
            DESCRIPTION,
            [
                cluster_id_attribute(),
                Optional.text(
                    VERSION,
                    "A version to upgrade to, which adds the checks of an upgrade.",
                ),
                IgnoredBudgets::attribute(),
                Computed.flag("checked", "Whether every check could run."),
                Computed.flag(
                    "blocked",
                    "Whether any finding blocks. Null if none blocks but some checks could not \
                     run.",
                ),
                Attribute::computed(
                    "findings",
                    Type::list(Type::Object(finding)),
                    "What the checks found, with blocking findings first. Empty for a healthy \
                     cluster.",
                ),
            ],
        )
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        IgnoredBudgets::validate(config, diagnostics);
        if let Some(Err(problem)) = config.get(VERSION).as_str().map(Version::check) {
            let detail = format!("{VERSION} {problem}.");
            diagnostics.push(Diagnostic::invalid(VERSION, detail));
        }
    }

    async fn read(&self, config: &Value, diagnostics: &mut Diagnostics) -> Result<Value> {
        let (rancher, id) = (&self.0.briefly()?, config.get("cluster_id").text());
        let (version, ignored) = (config.get(VERSION).as_str(), IgnoredBudgets::of(config));
        let findings = preflight::inspect_restart(rancher, id, version, &ignored).await;
        let findings = findings.map_err(|error| error.at("cluster_id"))?;
        let unchecked = findings.iter().find(|one| one.id == CheckId::Unchecked);
        diagnostics.extend(unchecked.map(PreflightFinding::unchecked_warning));
        let blocks = findings.iter().any(|one| one.blocks);
        let mut value = config.clone();
        value.set("checked", unchecked.is_none());
        value.set("blocked", (blocks || unchecked.is_none()).then_some(blocks));
        value.set("findings", Value::list(findings.into_iter().map(entry)));
        Ok(value)
    }
}

fn entry(finding: PreflightFinding) -> Value {
    Value::object([
        ("check", finding.id.name().into()),
        ("blocks", finding.blocks.into()),
        ("subject", finding.subject.into()),
        ("message", finding.message.into()),
    ])
}
