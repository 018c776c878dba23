//! `rke2_load_balancer_address`.

use async_trait::async_trait;

use super::Observation;
use crate::kube::{Error, WaitFor, WaitStatus, label, redact, text};
use crate::rancher::workload::{EVENT, SERVICE, Workload};
use crate::terraform::Presence::{Computed, Required};
use crate::terraform::{Block, Diagnostic, Diagnostics, Value};

pub struct LoadBalancerAddress;

#[async_trait]
impl Observation for LoadBalancerAddress {
    const SUBJECT: &str = "the address of a load balancer";
    const ARGUMENTS: &[&str] = &["namespace", "service"];
    const OUTPUT: &str = "address";

    fn block() -> Block {
        let description = "The address of the load balancer that a cloud controller makes for a \
            Service, for a DNS record. It writes nothing. Creating it waits until the Service has an \
            address. A refresh follows a change, and keeps the last address while there is none or \
            the cluster is out of reach.";
        let attributes = [
            Required.text("namespace", "The Service's namespace."),
            Required.text("service", "The name of a Service of type `LoadBalancer`."),
            Computed.text(
                Self::OUTPUT,
                "Its first host name, or else its first IP address.",
            ),
        ];
        Block::new(description, attributes)
    }

    fn validate(config: &Value, diagnostics: &mut Diagnostics) {
        for name in Self::ARGUMENTS {
            if !config.get(name).as_str().is_none_or(label::is_dns_label) {
                let rule = "It must be up to 63 lower-case letters, digits and hyphens.";
                diagnostics.push(Diagnostic::invalid(name, rule));
            }
        }
    }

    fn replacement_warning(prior: &Value) -> Option<Diagnostic> {
        Some(Diagnostic::warning(
            format!("The address {} changes", prior.get(Self::OUTPUT).text()),
            "Another Service gets another load balancer. If the old Service is deleted, clients \
             fail until the new load balancer works and their DNS records name it.",
        ))
    }

    async fn observe(api: &Workload, arguments: &Value) -> Result<WaitStatus<String>, Error> {
        let (namespace, name) = (
            arguments.get("namespace").text(),
            arguments.get("service").text(),
        );
        let pending = |state| {
            WaitStatus::pending(
                WaitFor::Creation,
                format!("Service {namespace}/{name} {state}"),
            )
        };
        let Some(service) = api.find(SERVICE, namespace, name).await? else {
            return Ok(pending("does not exist".into()));
        };
        let first = service.at("/status/loadBalancer/ingress/0");
        if let Some(address) = first["hostname"].as_str().or(first["ip"].as_str()) {
            return Ok(WaitStatus::Done(address.into()));
        }
        let of_it = format!("involvedObject.uid={},type=Warning", service.uid());
        let events = api.list(EVENT, Some(namespace), Some(("fieldSelector", &of_it)));
        let cause = events.await.unwrap_or_default().pop();
        let cause = cause.map(|event| format!(": {}", redact(text(event.at("/message")))));
        Ok(pending(format!(
            "has no load balancer{}",
            cause.unwrap_or_default()
        )))
    }
}
