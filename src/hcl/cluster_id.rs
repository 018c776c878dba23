//! The `cluster_id` argument.

use crate::rancher::ClusterId;
use crate::terraform::{Attribute, Diagnostic, Diagnostics, Type, Value};

pub fn cluster_id_attribute() -> Attribute {
    Attribute::required(
        "cluster_id",
        Type::String,
        "The cluster, as `namespace/name` or as its `c-m-…` id.",
    )
}

pub fn validate_cluster_id(config: &Value, diagnostics: &mut Diagnostics) {
    let id = config.get("cluster_id").as_str();
    if id.is_some_and(|id| ClusterId::parse(id).is_none()) {
        diagnostics
            .push(Diagnostic::error("Invalid cluster_id", ClusterId::FORMS).at("cluster_id"));
    }
}
