//! Data source `rke2_etcd_snapshots`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::cluster::require_cluster;
use crate::fields::{self, Field, Rule};
use crate::hcl::Session;
use crate::hcl::cluster_id::{cluster_id_attribute, validate_cluster_id};
use crate::kube::text;
use crate::rancher::Snapshot;
use crate::terraform::{Attribute, Block, DataSource, Diagnostic, Diagnostics, Path, Type, Value};
use crate::wording::failure;

/// Each keeps the snapshots whose attribute of the same name equals it.
const FILTERS: &[Field] = &[
    Field::text("storage", "", "Only snapshots kept here.").rule(Rule::OneOf(&["local", "s3"])),
    Field::text("status", "", "Only snapshots with this status.").rule(Rule::OneOf(&[
        "successful",
        "failed",
        "missing",
    ])),
    Field::text(
        "kubernetes_version",
        "",
        "Only snapshots taken on this version.",
    ),
    Field::text("node_name", "", "Only snapshots that this node took."),
];

pub struct EtcdSnapshots(pub Arc<Session>);

#[async_trait]
impl DataSource for EtcdSnapshots {
    fn schema(&self) -> Block {
        let text = |name, description| Attribute::computed(name, Type::String, description);
        let snapshot = Type::Object(vec![
            text("name", "The name to restore by."),
            text(
                "file_name",
                "The name of the file, which starts with `on-demand-` unless it was scheduled.",
            ),
            text("created_at", "When it was taken, in RFC 3339."),
            Attribute::computed("size", Type::Number, "Its size in bytes."),
            text("storage", "Where it is kept: `local` or `s3`."),
            text(
                "status",
                "Either `successful`, `failed`, or `missing` if the cluster no longer lists the \
                 file.",
            ),
            text(
                "kubernetes_version",
                "The cluster's version at the time; empty if the snapshot does not say.",
            ),
            text(
                "node_name",
                "The node that took it. A local snapshot vanishes with that node.",
            ),
        ]);
        fields::arguments("Lists a cluster's etcd snapshots.", FILTERS).with_attributes([
            cluster_id_attribute(),
            Attribute::computed(
                "snapshots",
                Type::list(snapshot.clone()),
                "The snapshots that pass the filters, newest first.",
            ),
            Attribute::computed(
                "latest",
                snapshot,
                "The newest of them that is successful; null if there is none.",
            ),
        ])
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        fields::validate(FILTERS, config, &Path::default(), diagnostics);
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value, Diagnostic> {
        let rancher = &self.0.briefly()?;
        let cluster = require_cluster(rancher, config.get("cluster_id").text()).await?;
        let all = rancher.snapshots(&cluster).await.map_err(|error| {
            failure(
                format!("list the snapshots of {}", cluster.reference()),
                &error,
            )
        })?;

        let passes = |snapshot: &Value| {
            let wanted = FILTERS
                .iter()
                .map(|filter| (filter.name, config.get(filter.name).text()));
            wanted
                .filter(|(_, wanted)| !wanted.is_empty())
                .all(|(name, wanted)| snapshot.get(name).text() == wanted)
        };
        let snapshots: Vec<_> = all.iter().map(describe).filter(passes).collect();
        let mut value = config.clone();
        value.set(
            "latest",
            snapshots
                .iter()
                .find(|snapshot| snapshot.get("status").text() == "successful")
                .cloned(),
        );
        value.set("snapshots", Value::List(snapshots));
        Ok(value)
    }
}

fn describe(snapshot: &Snapshot) -> Value {
    Value::object([
        ("name", snapshot.name().into()),
        ("file_name", snapshot.text("/snapshotFile/name").into()),
        (
            "created_at",
            snapshot.text("/snapshotFile/createdAt").into(),
        ),
        (
            "size",
            snapshot
                .at("/snapshotFile/size")
                .as_i64()
                .unwrap_or_default()
                .into(),
        ),
        (
            "storage",
            if snapshot.is_in_s3() { "s3" } else { "local" }.into(),
        ),
        ("status", snapshot.status().into()),
        (
            "kubernetes_version",
            text(&snapshot.cluster_spec().unwrap_or_default()["kubernetesVersion"]).into(),
        ),
        ("node_name", snapshot.node_name().into()),
    ])
}
