//! A Service, as far as its load balancer goes.

use serde::Deserialize;

use super::Workload;
use crate::kube::{Error, Kind};

pub const SERVICE: Kind = Kind::new("", "v1", "services", "Service");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Service {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    r#type: String,
}

impl Workload {
    pub async fn has_load_balancer(&self) -> Result<bool, Error> {
        let mut has_one = false;
        let each = |service: Service| has_one |= service.spec.r#type == "LoadBalancer";
        self.scan(SERVICE, None, None, each).await?;
        Ok(has_one)
    }
}
