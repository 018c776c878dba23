//! RKE2's CIS profile. This follows `pkg/cli/cmds/profile_linux.go` in rancher/rke2.

use crate::cluster::checks::{Finding, Input, Problem, Problems};
use crate::cluster::plan::effects::NodeSettings;
use crate::cluster::spec::pointer::TEMPLATE;
use crate::kube::text;
use crate::rancher::{Distribution, Version};
use crate::seal;

const KEY: &str = "profile";
const PROFILES: [&str; 5] = ["cis", "etcd", "cis-1.23", "cis-1.6", "cis-1.5"];

pub fn fatal(node: &NodeSettings, version: Version) -> Vec<Problem> {
    let profile = text(node.get(KEY));
    if profile.is_empty() || seal::is_sealed(profile) || version.distribution != Distribution::Rke2
    {
        return Vec::new();
    }
    let mut problems = Vec::new();
    if !has_profile(version, profile) {
        let mut all = PROFILES.into_iter();
        let right = all.find(|one| *one != "etcd" && has_profile(version, one));
        let value = match PROFILES.contains(&profile) {
            true => profile,
            false => "a value",
        };
        let message = format!(
            "profile is {value}, which RKE2 {version} does not have. Use {}.",
            right.unwrap_or("cis")
        );
        problems.push(Problem::new(node.path(KEY), message).with_id(format!("{KEY} {profile}")));
    }
    let key = "protect-kernel-defaults";
    if profile.starts_with("cis") && (node.get(key) == false || node.get(key) == "false") {
        let message = format!(
            "{key} is false beside a CIS profile, which needs it to be true. Set it to true. A \
             machine_selector_config without a config sets it to false."
        );
        problems.push(Problem::new(node.path(key), message));
    }
    problems
}

fn has_profile(version: Version, profile: &str) -> bool {
    let (minor, patch) = (version.minor, version.patch);
    match profile {
        "cis" => matches!(
            (minor, patch),
            (25, 15..) | (26, 10..) | (27, 7..) | (28.., _)
        ),
        "etcd" => matches!(
            (minor, patch),
            (30, 14..) | (31, 10..) | (32, 6..) | (33, 2..) | (34.., _)
        ),
        "cis-1.23" => minor < 30,
        "cis-1.5" | "cis-1.6" => minor < 25,
        _ => false,
    }
}

/// A plan cannot see the hosts, so it says what they need.
pub fn host_warning(input: &Input, nodes: &[[NodeSettings; 2]]) -> Vec<Finding> {
    let has_template = !input.change.after.text(TEMPLATE).is_empty();
    let needs = |node: &NodeSettings| {
        let profile = text(node.get(KEY));
        let is_cis = profile.starts_with("cis");
        let is_server = node.roles.is_server();
        let needs = [
            is_cis.then_some(
                "RKE2 does not start on a host unless it has the sysctls vm.overcommit_memory=1, \
                 vm.panic_on_oom=0, kernel.panic=10 and kernel.panic_on_oops=1. Set them first, in \
                 /etc/sysctl.d so that they survive a reboot.",
            ),
            (is_server && (is_cis || profile == "etcd")).then_some(
                "RKE2 does not start on a server unless it has a user and a group named etcd, in \
                 /etc/passwd and /etc/group. Add them first.",
            ),
            (is_server && is_cis && !has_template).then_some(
                "The profile allows only restricted pods in cattle-system, which stops Rancher's \
                 own. Set default_pod_security_admission_configuration_template_name, for example \
                 to rancher-restricted.",
            ),
        ];
        let problem = |need| Problem::new(node.path(KEY), need);
        Vec::from_iter(needs.into_iter().flatten().map(problem))
    };
    let problems = Problems::from_iter(nodes.iter().map(|sides| sides.each_ref().map(needs)));
    problems.warn(
        input,
        "gets a profile, for which its hosts must be prepared",
    )
}
