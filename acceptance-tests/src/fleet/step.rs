//! The moments at which a test can meddle with a run.

use serde_json::Value;

use crate::aws::{AwsCall, AwsFault};
use crate::rancher::json::Json;
use crate::rancher::log::Request;

/// A request that waits for the test before it is carried out. Each names a node.
///
/// Of a real Rancher's requests none is seen.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// A read of AWS, by its action. It names no node.
    Look(String),
    Standby(String),
    ExitStandby(String),
    Terminate(String),
    /// A patch of a node's machine, and the paths that it writes.
    Mark(String, Vec<String>),
    /// The deletion of a node's machine.
    Delete(String),
    /// Any other write, in words.
    Other(String),
}

/// What a test makes of a step.
pub enum Reaction {
    Pass,
    /// Terraform and its providers are killed, and then the request is carried out.
    Kill,
    /// For a request to AWS.
    Fail(AwsFault),
}

impl Step {
    pub fn is_write(&self) -> bool {
        !matches!(self, Self::Look(_))
    }

    pub(super) fn of_aws(call: &AwsCall, node_of: impl Fn(&str) -> String) -> Self {
        let keeps_size = call.parameters.get("ShouldDecrementDesiredCapacity");
        let keeps_size = keeps_size.is_some_and(|decrement| decrement == "false");
        match (call.action.as_str(), call.instances().as_slice()) {
            _ if !call.is_write() => Self::Look(call.action.clone()),
            ("EnterStandby", [id]) if keeps_size => Self::Standby(node_of(id)),
            ("ExitStandby", [id]) => Self::ExitStandby(node_of(id)),
            ("TerminateInstanceInAutoScalingGroup", [id]) => Self::Terminate(node_of(id)),
            ("UpdateAutoScalingGroup", []) => {
                let named = call.parameters.keys();
                assert!(
                    named.eq(["AutoScalingGroupName", "MinSize", "Version"]),
                    "{call:?}"
                );
                Self::Other(format!("min_size {}", call.parameters["MinSize"]))
            }
            _ => panic!("the documented IAM policy does not allow {call:?}"),
        }
    }

    pub(super) fn of_rancher(request: &Request, machines: &[Value]) -> Self {
        let is_target = |machine: &&Value| {
            let path = format!("/machines/{}", machine.name());
            request.path.ends_with(&path)
        };
        let node = machines.iter().find(is_target).map(node_name);
        let patch = request.json();
        let edits = patch.items().iter().filter(|edit| edit["op"] != "test");
        let mut paths: Vec<_> = edits.map(|edit| edit["path"].text().to_owned()).collect();
        let annotations = patch["metadata"]["annotations"].fields();
        paths.extend(annotations.map(|(name, _)| name.clone()));
        match (request.method.as_str(), node) {
            ("DELETE", Some(node)) => Self::Delete(node.into()),
            ("PATCH", Some(node)) => Self::Mark(node.into(), paths),
            (method, _) => Self::Other(format!("{method} {} {paths:?}", request.path)),
        }
    }
}

/// Known from registration on, before there is a node.
pub fn node_name(machine: &Value) -> &str {
    machine.label("rke.cattle.io/node-name")
}
