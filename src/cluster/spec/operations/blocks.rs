//! The operations' blocks within a cluster's arguments.

use std::collections::BTreeMap;

use super::{Operation, Record};
use crate::cluster::spec::in_rke_config;
use crate::fields;
use crate::rancher::Cluster;
use crate::terraform::{Path, Value};

pub fn of(value: &Value, operation: Operation) -> &Value {
    value.block("rke_config").block(operation.block().name)
}

pub fn path(operation: Operation) -> Path {
    in_rke_config(operation.block().name)
}

pub fn generation(value: &Value, operation: Operation) -> i64 {
    let generation = of(value, operation).get("generation");
    generation.as_int().unwrap_or_default()
}

/// Puts one operation's block into `value`, or with null takes it out.
pub fn set(value: &mut Value, operation: Operation, block: Value) {
    if value.get("rke_config").items().is_empty() && !block.is_null() {
        value.set("rke_config", Value::list([Value::Map(BTreeMap::new())]));
    }
    if let Some(rke_config) = value.block_mut("rke_config") {
        let blocks = Value::list(Some(block).filter(|block| !block.is_null()));
        rke_config.set(operation.block().name, blocks);
    }
}

/// The record of a new cluster, which runs nothing.
pub fn initial_record(planned: &Value) -> Record {
    Record::starting_at(|operation| generation(planned, operation))
}

/// Gives an imported cluster the blocks that its configuration would have.
pub fn adopt(value: &mut Value, cluster: &Cluster) {
    let record = Record::of(cluster);
    for operation in Operation::ALL {
        let mut block = fields::read_all(operation.arguments(), operation.requested(cluster));
        block.set("generation", record.seen(operation));
        // A restore that was only recorded at create has left no snapshot name behind.
        if record.seen(operation) > 0 && block.get("name").as_str() != Some("") {
            set(value, operation, block);
        }
    }
}
