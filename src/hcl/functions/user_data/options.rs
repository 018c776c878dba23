//! The `options` argument. Its type is dynamic so that keys may be left out, which leaves all the
//! checking to us.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::cluster::spec::is_variable_name;
use crate::fields::duration;
use crate::kube::{Taint, label};
use crate::terraform::Value;

pub const DESCRIPTION: &str = "An object. `edition` and `roles` are required, and null means left out.

- `edition`: must be `2`. It fixes the script's text, so that a new release of the provider \
changes no instance unasked.
- `roles`: a list of `etcd`, `control-plane` and `worker`.
- `labels`: a map of node labels.
- `taints`: a list of `key=value:Effect` or `key:Effect`.
- `agent_env_vars`: the cluster's variables as a map, in place of those in the command. The command \
has new ones only after the apply, so without this the script changes one plan later.
- `node_name`: `instance-id` (the default), `private-dns` or `hostname`. Use `private-dns` with \
`cloud-provider-name: aws`, which gives nodes that name anyway.
- `provider_id`: `true` sets the kubelet's provider ID to `aws:///ZONE/INSTANCE`, by which the AWS \
cloud controller finds a node of any name. RKE2 only.
- `public_address`: `true` also registers the public IPv4 address, if there is one. Use it only for \
an address that outlives a stop and start.
- `before`, `after`: commands to run before and after registering, each in its own \
`bash -e -o pipefail`. One that fails stops the script and is run again by the next attempt. \
So is one that reboots, which must therefore test whether it needs to.
- `platform`: `aws` (the default), or `none` for a host with no metadata service. That one is named \
by its `hostname`, and takes none of the options that need EC2. Run the script from a file, as root.
- `address_family`: `ipv4` (the default), `dual` or `ipv6`, to match the cluster's CIDRs. On EC2, \
`ipv6` uses the IPv6 metadata endpoint, which the launch template must enable, and AWS's dual-stack \
API endpoints. Elsewhere the addresses are those of the interface with the default route.
- `token_parameter`: the name or ARN of an SSM parameter that holds the token. It is read at each \
attempt with the instance's role, which needs `ssm:GetParameter`, and `kms:Decrypt` for a key of \
your own.
- `token_command`: commands that print the token and nothing else, run at each attempt as `before` \
is. What they write to standard error is logged.
- `drain_on_termination`: on EC2, `true` unless you turn it off. At a scale-in or a spot \
termination the unit `rke2-drain` cordons the node, takes it out of load balancers and evicts its \
pods, as the kubelet. It honours disruption budgets until the instance ends, and leaves DaemonSets, \
static pods and etcd alone. Spot allows two minutes. Scale-in allows the timeout of the group's \
termination hook, and no time without one.
- `lifecycle_hook`: the name of that hook, which the node then completes once it is drained. The \
role needs `autoscaling:DescribeAutoScalingInstances` and `autoscaling:CompleteLifecycleAction`. \
It is not for etcd nodes, which should keep their vote while they can.
- `deregistration_delay`: how long a scale-in waits between taking the node out of load balancers \
and draining it, such as `3m`. A network load balancer goes on sending for two to three minutes. \
Add this time to the termination hook's timeout. A spot notice ends the wait.
- `launch_hook`: the name of a launch hook, which the node completes once it is ready. AWS then ends \
no old instance for a rebalance before the new one works. It needs the rights of `lifecycle_hook`.
- `signer`: what signs the calls to AWS. `curl` (the default) needs curl 7.75, which RHEL 8 and \
Ubuntu 20.04 lack, and leaves two headers unsigned before 7.86. `openssl` works with any curl. Use it \
in new configurations, and for `ipv6` in the sovereign and isolated partitions.
- `prepare_for_cis`: `true` sets the kernel parameters, and adds the user and the group `etcd`, that \
RKE2 needs for `profile: cis`. It does no harm without that profile.
- `will_be_gzipped`: `true` applies EC2's limit to the compressed script. Wrap the result in \
`base64gzip()` instead of `base64encode()`, and cloud-init unpacks it. That leaves about 10 KB of \
compressed text for your snippets.

Roles, labels, taints and the name are fixed when a node first registers. On EC2 the script adds the \
label `terraform-provider-rke2/instance-id`.

See [what has been tested](../testing.md).";

/// No call gets another script than before without asking for it.
const NEEDS_EDITION: &str = "add `edition = 2`. If nodes already run on this call's result, they \
    have edition 1, which has been removed, and their user data is about to change. First give \
    each single instance, such as an aws_instance, `ignore_changes = [user_data, \
    user_data_base64]`, or all of them are stopped or replaced at once. A launch template only \
    gets a new version, after which an rke2_node_group or an instance refresh replaces its nodes";

const NAMES: [&str; 21] = [
    "edition",
    "roles",
    "labels",
    "taints",
    "agent_env_vars",
    "node_name",
    "provider_id",
    "public_address",
    "before",
    "after",
    "platform",
    "address_family",
    "token_parameter",
    "token_command",
    "drain_on_termination",
    "lifecycle_hook",
    "deregistration_delay",
    "launch_hook",
    "signer",
    "prepare_for_cis",
    "will_be_gzipped",
];

/// AWS holds an instance in a hook for two hours at most.
const LONGEST_DELAY: Duration = Duration::from_hours(2);

const ROLES: [(&str, &str); 3] = [
    ("etcd", "--etcd"),
    ("control-plane", "--controlplane"),
    ("worker", "--worker"),
];

const NAME_SOURCES: [&str; 3] = ["instance-id", "private-dns", "hostname"];

/// By this a node group knows its Machines.
pub const INSTANCE_LABEL: &str = "terraform-provider-rke2/instance-id";

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Ipv4,
    Dual,
    Ipv6,
}

pub enum Token<'a> {
    InCommand,
    Parameter {
        name: &'a str,
        /// Known only from an ARN.
        region: Option<&'a str>,
    },
    PrintedBy(String),
}

/// Collections are ordered, so that reordering a list in HCL does not change the script.
pub struct Options<'a> {
    pub role_flags: Vec<&'static str>,
    pub labels: BTreeMap<&'a str, String>,
    pub taints: BTreeSet<String>,
    pub agent_env_vars: Option<BTreeMap<&'a str, String>>,
    pub name_source: &'a str,
    pub provider_id: bool,
    pub public_address: bool,
    pub before: String,
    pub after: String,
    pub is_on_aws: bool,
    pub family: Family,
    pub token: Token<'a>,
    pub drains: bool,
    pub lifecycle_hook: Option<&'a str>,
    pub deregistration_delay: Duration,
    pub launch_hook: Option<&'a str>,
    pub signs_with_openssl: bool,
    pub prepares_for_cis: bool,
    pub will_be_gzipped: bool,
}

impl<'a> Options<'a> {
    pub fn read(options: &'a Value) -> Result<Self, String> {
        if !matches!(options, Value::Map(_)) {
            return Err("expected an object, such as { edition = 2, roles = [\"worker\"] }".into());
        }
        check_edition(options.get("edition"))?;
        for (name, _) in options.entries() {
            one_of("option", name, &NAMES)?;
        }
        let may_drain = options.get("platform").text() != "none";
        let read = Self {
            role_flags: role_flags(&strings(options, "roles")?)?,
            labels: labels(options)?,
            taints: taints(strings(options, "taints")?)?,
            agent_env_vars: agent_env_vars(options)?,
            name_source: choice(options, "node_name", &NAME_SOURCES)?,
            provider_id: flag(options, "provider_id", false)?,
            public_address: flag(options, "public_address", false)?,
            before: snippet(options, "before")?,
            after: snippet(options, "after")?,
            is_on_aws: choice(options, "platform", &["aws", "none"])? == "aws",
            family: match choice(options, "address_family", &["ipv4", "dual", "ipv6"])? {
                "ipv4" => Family::Ipv4,
                "dual" => Family::Dual,
                _ => Family::Ipv6,
            },
            token: token(options)?,
            drains: flag(options, "drain_on_termination", may_drain)?,
            lifecycle_hook: string(options, "lifecycle_hook")?,
            deregistration_delay: delay(options)?,
            launch_hook: string(options, "launch_hook")?,
            signs_with_openssl: choice(options, "signer", &["curl", "openssl"])? == "openssl",
            prepares_for_cis: flag(options, "prepare_for_cis", false)?,
            will_be_gzipped: flag(options, "will_be_gzipped", false)?,
        };
        read.check_platform(options)?;
        read.check_hooks(options)?;
        read.check_signer()?;
        if is_set(options.get("labels"), INSTANCE_LABEL) {
            return Err(format!(
                "the label {INSTANCE_LABEL:?} is set by the script; leave it out"
            ));
        }
        Ok(read)
    }

    pub fn fetches_token(&self) -> bool {
        !matches!(self.token, Token::InCommand)
    }

    pub fn calls_aws(&self) -> bool {
        let hook = self.lifecycle_hook.or(self.launch_hook);
        matches!(self.token, Token::Parameter { .. }) || hook.is_some()
    }

    fn check_platform(&self, options: &Value) -> Result<(), String> {
        if self.is_on_aws {
            return match self.family {
                Family::Ipv6 if self.public_address => Err("`public_address` is an IPv4 address; \
                    leave it out, or use `address_family = \"dual\"`"
                    .into()),
                _ => Ok(()),
            };
        }
        let name_source = string(options, "node_name")?;
        let needs_aws = [
            ("node_name", name_source.is_some_and(|it| it != "hostname")),
            ("provider_id", self.provider_id),
            ("public_address", self.public_address),
            ("token_parameter", is_set(options, "token_parameter")),
            ("drain_on_termination", self.drains),
            ("lifecycle_hook", self.lifecycle_hook.is_some()),
            ("launch_hook", self.launch_hook.is_some()),
        ];
        match needs_aws.iter().find(|(_, needs_it)| *needs_it) {
            Some((name, _)) => Err(format!(
                "this `{name}` needs EC2's metadata; leave it out, or use `platform = \"aws\"`"
            )),
            None => Ok(()),
        }
    }

    fn check_hooks(&self, options: &Value) -> Result<(), String> {
        let hooks = [
            ("lifecycle_hook", self.lifecycle_hook),
            ("launch_hook", self.launch_hook),
        ];
        let is_invalid = |hook: &str| hook.len() > 255 || !is_made_of(hook, "-_/");
        let has_etcd = options.get("roles").items().contains(&"etcd".into());
        for (name, hook) in hooks {
            let problem = match hook {
                Some(hook) if is_invalid(hook) => {
                    "must be a hook's name: up to 255 letters, digits, '-', '_' and '/'"
                }
                Some(_) if !self.drains => {
                    "is completed by the unit that drains; leave it out, or turn \
                     `drain_on_termination` on"
                }
                Some(_) if has_etcd && name == "lifecycle_hook" => {
                    "would terminate an etcd member earlier than necessary; leave it out, and the \
                     hook times out"
                }
                _ => continue,
            };
            return Err(format!("`{name}` {problem}"));
        }
        match self.drains || self.deregistration_delay.is_zero() {
            true => Ok(()),
            false => Err(
                "`deregistration_delay` comes before a drain; leave it out, or turn \
                          `drain_on_termination` on"
                    .into(),
            ),
        }
    }

    /// curl's part knows the dual-stack domains of only the commercial and Chinese regions.
    fn check_signer(&self) -> Result<(), String> {
        let Token::Parameter { name, .. } = self.token else {
            return Ok(());
        };
        let is_apart = name.starts_with("arn:aws-eusc:") || name.starts_with("arn:aws-iso");
        match is_apart && self.family == Family::Ipv6 && !self.signs_with_openssl {
            true => Err("`ipv6` in this partition needs `signer = \"openssl\"`".into()),
            false => Ok(()),
        }
    }
}

fn delay(options: &Value) -> Result<Duration, String> {
    let given = string(options, "deregistration_delay")?;
    let delay = given.map_or(Some(Duration::ZERO), duration::parse);
    (delay.filter(|delay| *delay <= LONGEST_DELAY))
        .ok_or_else(|| "`deregistration_delay` must be a duration of up to 2h, such as 3m".into())
}

fn check_edition(edition: &Value) -> Result<(), String> {
    match (edition, edition.as_str()) {
        (Value::Int(2), _) | (_, Some("2")) => Ok(()),
        (Value::Null | Value::Int(1), _) | (_, Some("1")) => Err(NEEDS_EDITION.into()),
        _ => Err("`edition` must be 2".into()),
    }
}

fn role_flags(roles: &BTreeSet<&str>) -> Result<Vec<&'static str>, String> {
    if roles.is_empty() {
        return Err("`roles` needs at least one of `etcd`, `control-plane` and `worker`".into());
    }
    for role in roles {
        one_of("role", role, &ROLES.map(|(name, _)| name))?;
    }
    let chosen = ROLES.into_iter().filter(|(name, _)| roles.contains(name));
    Ok(chosen.map(|(_, flag)| flag).collect())
}

fn labels(options: &Value) -> Result<BTreeMap<&str, String>, String> {
    let labels = string_map(options, "labels")?;
    for (key, value) in &labels {
        label::check(key, value).map_err(|rule| format!("label {key:?} is invalid: {rule}"))?;
        label::check_for_kubelet(key)?;
    }
    Ok(labels)
}

fn agent_env_vars(options: &Value) -> Result<Option<BTreeMap<&str, String>>, String> {
    let variables = string_map(options, "agent_env_vars")?;
    for (name, value) in &variables {
        if !is_variable_name(name) {
            return Err(format!(
                "no shell accepts the name {name:?}; names in `agent_env_vars` take letters, \
                 digits and underscores"
            ));
        }
        if value.contains('\0') {
            return Err(format!("`{name}` holds a NUL, which no shell can read"));
        }
    }
    Ok(is_set(options, "agent_env_vars").then_some(variables))
}

fn taints(given: BTreeSet<&str>) -> Result<BTreeSet<String>, String> {
    let taints = Taint::parse_all(given)?;
    Ok(taints.iter().map(Taint::to_string).collect())
}

fn is_set(options: &Value, name: &str) -> bool {
    !options.get(name).is_null()
}

fn token(options: &Value) -> Result<Token<'_>, String> {
    let parameter = string(options, "token_parameter")?;
    match (parameter, is_set(options, "token_command")) {
        (Some(_), true) => Err("set only one of `token_parameter` and `token_command`".into()),
        (Some(name), false) => ssm_parameter(name).ok_or_else(|| {
            "`token_parameter` must be the name or ARN of an SSM parameter, such as \
             \"/clusters/edge/token\""
                .into()
        }),
        (None, true) => match snippet(options, "token_command")? {
            command if command.trim().is_empty() => {
                Err("`token_command` is empty; have it print the token, or leave it out".into())
            }
            command => Ok(Token::PrintedBy(command)),
        },
        (None, false) => Ok(Token::InCommand),
    }
}

/// What passes needs no escaping in JSON or in a host name. A `:label` or `:version` may follow.
fn ssm_parameter(name: &str) -> Option<Token<'_>> {
    let region = match Vec::from_iter(name.splitn(6, ':')).as_slice() {
        ["arn", _, "ssm", region, _, path]
            if is_made_of(region, "-") && path.starts_with("parameter/") =>
        {
            Some(*region)
        }
        ["arn", _, ..] => return None,
        _ => None,
    };
    is_made_of(name, "-_./:").then_some(Token::Parameter { name, region })
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && (text.chars()).all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn one_of(what: &str, given: &str, choices: &[&str]) -> Result<(), String> {
    if choices.contains(&given) {
        return Ok(());
    }
    let choices = choices.join("`, `");
    Err(format!("unknown {what} {given:?}; use one of `{choices}`"))
}

fn string<'a>(options: &'a Value, name: &str) -> Result<Option<&'a str>, String> {
    match options.get(name) {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        _ => Err(format!("`{name}` must be a string")),
    }
}

/// One of `choices`, or the first if it is left out.
fn choice<'a>(options: &'a Value, name: &str, choices: &[&'a str]) -> Result<&'a str, String> {
    let given = string(options, name)?.or(choices.first().copied());
    let given = given.unwrap_or_default();
    one_of(&format!("`{name}`"), given, choices).map(|()| given)
}

fn strings<'a>(options: &'a Value, name: &str) -> Result<BTreeSet<&'a str>, String> {
    let items = match options.get(name) {
        Value::Null => Some(BTreeSet::new()),
        Value::List(items) => items.iter().map(Value::as_str).collect(),
        _ => None,
    };
    items.ok_or_else(|| format!("`{name}` must be a list of strings"))
}

fn string_map<'a>(options: &'a Value, name: &str) -> Result<BTreeMap<&'a str, String>, String> {
    let given = options.get(name);
    if !matches!(given, Value::Null | Value::Map(_)) {
        return Err(format!("`{name}` must be a map of strings"));
    }
    let mut map = BTreeMap::new();
    for (key, value) in given.entries() {
        let value = match value {
            Value::Null => continue,
            Value::String(text) | Value::Decimal(text) => text.clone(),
            Value::Int(number) => number.to_string(),
            Value::Bool(flag) => flag.to_string(),
            _ => return Err(format!("the value of {key:?} in `{name}` must be a string")),
        };
        map.insert(key, value);
    }
    Ok(map)
}

/// Takes the strings that Terraform would convert for a typed argument.
fn flag(options: &Value, name: &str, default: bool) -> Result<bool, String> {
    match options.get(name) {
        Value::Null => Some(default),
        Value::String(text) => text.parse().ok(),
        other => other.as_bool(),
    }
    .ok_or_else(|| format!("`{name}` must be true or false"))
}

/// A checkout on Windows gives heredocs CRLF, which bash would take as part of each command.
fn snippet(options: &Value, name: &str) -> Result<String, String> {
    let text = string(options, name)?.unwrap_or_default();
    if text.contains('\0') {
        return Err(format!("`{name}` holds a NUL, which no shell can read"));
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}
