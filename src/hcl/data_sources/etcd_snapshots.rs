//! Data source `rke2_etcd_snapshots`.

use std::sync::Arc;

use async_trait::async_trait;

use crate::fields::{self, Field, Rule};
use crate::hcl::cluster_id::{cluster_id_attribute, cluster_of, validate_cluster_id};
use crate::hcl::{OrCannot, Session};
use crate::kube::text;
use crate::rancher::Snapshot;
use crate::terraform::Presence::Computed;
use crate::terraform::{Attribute, Block, DataSource, Diagnostics, Path, Result, Type, Value};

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
        let snapshot = Type::Object(vec![
            Computed.text("name", "The name to restore by."),
            Computed.text(
                "file_name",
                "The name of the file, which starts with `on-demand-` unless it was scheduled.",
            ),
            Computed.text("created_at", "When it was taken, in RFC 3339."),
            Computed.number("size", "Its size in bytes."),
            Computed.text("storage", "Where it is kept: `local` or `s3`."),
            Computed.text(
                "status",
                "Either `successful`, `failed`, or `missing` if the cluster no longer lists the \
                 file.",
            ),
            Computed.text(
                "kubernetes_version",
                "The cluster's version at the time; empty if the snapshot does not say.",
            ),
            Computed.text(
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
                "The newest listed snapshot that is successful; null if there is none.",
            ),
        ])
    }

    fn validate(&self, config: &Value, diagnostics: &mut Diagnostics) {
        validate_cluster_id(config, diagnostics);
        fields::validate(FILTERS, config, &Path::default(), diagnostics);
    }

    async fn read(&self, config: &Value, _: &mut Diagnostics) -> Result<Value> {
        let rancher = &self.0.briefly()?;
        let cluster = cluster_of(rancher, config).await?;
        let all = rancher
            .snapshots(&cluster)
            .await
            .or_cannot(format!("list the snapshots of {}", cluster.reference()))?;

        let passes = |snapshot: &Value| {
            FILTERS.iter().all(|Field { name, .. }| {
                let wanted = config.get(name).non_empty();
                wanted.is_none_or(|wanted| snapshot.get(name).text() == wanted)
            })
        };
        let snapshots: Vec<_> = all.iter().map(describe).filter(passes).collect();
        let mut value = config.clone();
        let is_successful = |one: &&Value| one.get("status").text() == "successful";
        value.set("latest", snapshots.iter().find(is_successful).cloned());
        value.set("snapshots", Value::List(snapshots));
        Ok(value)
    }
}

fn describe(snapshot: &Snapshot) -> Value {
    let created_at = snapshot.text("/snapshotFile/createdAt");
    let size = snapshot.at("/snapshotFile/size").as_i64();
    let storage = if snapshot.is_in_s3() { "s3" } else { "local" };
    let spec = snapshot.cluster_spec().unwrap_or_default();
    Value::object([
        ("name", snapshot.name().into()),
        ("file_name", snapshot.text("/snapshotFile/name").into()),
        ("created_at", created_at.into()),
        ("size", size.unwrap_or_default().into()),
        ("storage", storage.into()),
        ("status", snapshot.status().into()),
        (
            "kubernetes_version",
            text(&spec["kubernetesVersion"]).into(),
        ),
        ("node_name", snapshot.node_name().into()),
    ])
}
