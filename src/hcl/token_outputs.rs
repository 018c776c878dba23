//! A registration token's outputs, the same for a cluster's default token and for separate ones.

use jiff::{SignedDuration, Timestamp};

use crate::fields::{self, Codec, Field};
use crate::rancher::registration::RegistrationToken;
use crate::seal::sha256;
use crate::terraform::Presence::Computed;
use crate::terraform::{Attribute, Diagnostic, Value};

/// The commands that carry the cluster's `agent_env_vars`.
pub const NODE_COMMANDS: [&str; 4] = [
    "node_command",
    "insecure_node_command",
    "windows_node_command",
    "insecure_windows_node_command",
];

pub const WITHOUT_TOKEN: &str = "node_command_without_token";
const VERSION: &str = "secret_version";

const WARN_AHEAD: SignedDuration = SignedDuration::from_hours(7 * 24);

const OUTPUTS: &[Field] = &[
    Field::text(
        "id",
        "/id",
        "The token's id in Rancher, as `cluster id:name`.",
    ),
    Field::text("cluster_id", "/clusterId", "The cluster's `c-m-…` id."),
    Field::text("name", "/name", "The token's name."),
    Field::text(
        "token",
        "/token",
        "The secret. It can register a node in any role.",
    )
    .sensitive(),
    Field::text(
        "node_command",
        "/nodeCommand",
        "The command that joins a Linux node, without role flags.",
    )
    .sensitive(),
    Field::text(
        "insecure_node_command",
        "/insecureNodeCommand",
        "`node_command` without checking Rancher's certificate.",
    )
    .sensitive(),
    Field::text(
        "windows_node_command",
        "/windowsNodeCommand",
        "The command that joins a Windows worker.",
    )
    .sensitive(),
    Field::text(
        "insecure_windows_node_command",
        "/insecureWindowsNodeCommand",
        "`windows_node_command` without checking Rancher's certificate.",
    )
    .sensitive(),
    Field::text(
        "command",
        "/command",
        "The `kubectl` command for imported clusters; nodes do not use it.",
    )
    .sensitive(),
    Field::text(
        "insecure_command",
        "/insecureCommand",
        "`command` without checking Rancher's certificate.",
    )
    .sensitive(),
    Field::text(
        "manifest_url",
        "/manifestUrl",
        "The address of the manifest that `command` applies.",
    )
    .sensitive(),
    Field::text(
        "expires_at",
        "/expiresAt",
        "When the token expires or rotates, in RFC 3339; empty if never.",
    ),
    Field::new(
        "labels",
        "/labels",
        Codec::TextMap,
        "The token's labels in Rancher.",
    ),
    Field::new(
        "annotations",
        "/annotations",
        Codec::TextMap,
        "The token's annotations in Rancher.",
    ),
];

pub fn attributes() -> Vec<Attribute> {
    fields::block("", OUTPUTS).into_outputs()
}

pub fn outputs(token: &RegistrationToken) -> Value {
    fields::read_all(OUTPUTS, token.json())
}

/// [`attributes`], and those that only make sense outside a cluster's one sensitive list.
/// There `cluster_id` is an argument, in the form that the user wrote.
pub fn standalone_attributes() -> impl Iterator<Item = Attribute> {
    let shared = attributes().into_iter();
    shared.filter(|one| one.name != "cluster_id").chain([
        Computed.text(
            WITHOUT_TOKEN,
            "`node_command` with `{token}` in the secret's place, for user data that fetches the \
             token at boot. A renewal does not change it.",
        ),
        Computed.number(
            VERSION,
            "A number that changes whenever the secret does, by renewal, replacement or Rancher's \
             rotation, for the version of a write-only argument. A new value is not necessarily \
             higher.",
        ),
    ])
}

pub fn standalone_outputs(token: &RegistrationToken) -> Value {
    let mut value = outputs(token);
    value.set(WITHOUT_TOKEN, token.node_command_without_token());
    value.set(VERSION, token.secret().and_then(version));
    value
}

/// Part of a digest, so that it needs no memory. It is above zero and fits 32 bits, as other
/// providers expect of a version.
fn version(secret: &str) -> Option<i64> {
    let bits = i64::from_str_radix(sha256(secret).get(..7)?, 16).ok()?;
    Some(bits + 1)
}

/// Warns when a token, given by its [`outputs`], has under seven days left.
pub fn expiry_warning(outputs: &Value, what: &str, advice: &str) -> Option<Diagnostic> {
    let expires_at: Timestamp = outputs.get("expires_at").text().parse().ok()?;
    let left = expires_at.duration_since(Timestamp::now());
    let (tense, soon) = match left.is_negative() {
        true => ("expired", ""),
        false => ("expires", " soon"),
    };
    (left < WARN_AHEAD).then(|| {
        let detail = format!(
            "It {tense} at {expires_at}. After that, a node that boots with the old command \
             cannot join."
        );
        Diagnostic::warning(format!("{what} {tense}{soon}"), detail).advise(advice)
    })
}
