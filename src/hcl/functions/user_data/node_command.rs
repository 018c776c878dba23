//! Takes Rancher's Linux node command apart. Errors never quote it, since it holds the token.
//!
//! ```text
//! ENV curl [--insecure] -fL URL/system-agent-install.sh | sudo ENV sh -s - --server URL
//!     --label 'cattle.io/os=linux' --token TOKEN [--ca-checksum SUM]
//! ```

use std::collections::BTreeMap;

use crate::cluster::spec::{AGENT_VAR_DIR, is_variable_name};

const UNRECOGNISED: &str = "this is not a node command as Rancher gives it; pass the \
    `node_command` of a registration token, unchanged";

/// What Rancher itself puts in the token's place.
const PLACEHOLDER: &str = "{token}";

/// `--insecure` is not kept: the script verifies the CA by its checksum, and without a checksum the
/// installer itself needs a certificate that the host trusts.
pub struct NodeCommand<'a> {
    /// The cluster's `agent_env_vars`.
    pub variables: BTreeMap<&'a str, &'a str>,
    pub server: &'a str,
    /// `None` if the command holds the placeholder.
    pub token: Option<&'a str>,
    pub ca_checksum: Option<&'a str>,
}

impl<'a> NodeCommand<'a> {
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        if text.trim().is_empty() {
            return Err(
                "the node command is empty; Rancher fills it in once its `server-url` setting is \
                 set and the registration token is ready",
            );
        }
        let Some((pipeline, flags)) = text.rsplit_once(" sh -s - ") else {
            return Err(if text.contains("install.ps1") {
                "this is the Windows command, and the script is for Linux; pass `node_command`"
            } else {
                UNRECOGNISED
            });
        };

        let words: Vec<&str> = flags.split_whitespace().collect();
        #[rustfmt::skip]
        let ["--server", server, "--label", "'cattle.io/os=linux'", "--token", token, rest @ ..] =
            words.as_slice()
        else {
            return Err(UNRECOGNISED);
        };
        let ca_checksum = match rest {
            [] => None,
            ["--ca-checksum", checksum] if is_sha256(checksum) => Some(*checksum),
            ["--ca-checksum"] | ["--ca-checksum", _] => {
                return Err(
                    "the CA checksum is not 64 lower-case hexadecimal digits; pass the node \
                     command unchanged",
                );
            }
            _ => {
                return Err(
                    "something was appended to the node command; pass it unchanged, and give \
                     `roles`, `labels` and `taints` as options",
                );
            }
        };
        let token = Some(*token).filter(|token| *token != PLACEHOLDER);
        if text.contains('\0') || !token.is_none_or(is_token) || !is_url(server) {
            return Err(UNRECOGNISED);
        }
        Ok(Self {
            variables: variables(assignments(pipeline, server).ok_or(UNRECOGNISED)?)?,
            server,
            token,
            ca_checksum,
        })
    }

    /// Makes it the command that Rancher gives once the cluster has these variables.
    pub fn set_variables(&mut self, variables: &'a BTreeMap<&str, String>) {
        self.variables.retain(|name, _| *name == AGENT_VAR_DIR);
        let given = variables.iter().filter(|(_, value)| !value.is_empty());
        (self.variables).extend(given.map(|(name, value)| (*name, value.as_str())));
    }

    /// The token comes either from the command or from elsewhere at boot.
    pub fn check_token(&self, is_fetched: bool) -> Result<(), String> {
        match (self.token, is_fetched) {
            (None, false) => Err(format!(
                "the node command holds the placeholder `{PLACEHOLDER}`; pass the `node_command` \
                 of an `rke2_registration_token`, or set `token_parameter` or `token_command`"
            )),
            (Some(_), true) => Err("the node command holds a token, although the script is to \
                                    fetch it; pass `node_command_without_token`"
                .into()),
            _ => Ok(()),
        }
    }
}

/// The text before `curl`, which Rancher repeats after `sudo`. A value may hold either word.
fn assignments<'a>(pipeline: &'a str, server: &str) -> Option<&'a str> {
    ["curl -fL", "curl --insecure -fL"].iter().find_map(|curl| {
        let download = format!("{curl} {server}/system-agent-install.sh | sudo");
        pipeline.match_indices(&download).find_map(|(start, _)| {
            let first = pipeline.get(..start)?.trim();
            let second = pipeline.get(start + download.len()..)?.trim();
            (first == second).then_some(first)
        })
    })
}

/// Rancher writes `NAME="value"` without escaping, so a value ends only at a quote that the next
/// assignment, or nothing, follows. It is taken literally, as the agent's own settings take it.
fn variables(mut text: &str) -> Result<BTreeMap<&str, &str>, &'static str> {
    let mut variables = BTreeMap::new();
    while !text.is_empty() {
        let (name, rest) = assignment_start(text).ok_or(
            "a variable in the node command has a name that no shell accepts; names in \
             `agent_env_vars` take letters, digits and underscores",
        )?;
        let mut endings = rest.match_indices("\" ").filter_map(|(end, separator)| {
            let next = rest.get(end + separator.len()..)?;
            let (word, _) = next.split_once("=\"")?;
            (!word.contains([' ', '"'])).then_some((rest.get(..end)?, next))
        });
        let last = || Some((rest.strip_suffix('"')?, ""));
        let (value, next) = endings.next().or_else(last).ok_or(UNRECOGNISED)?;
        variables.insert(name, value);
        text = next;
    }
    Ok(variables)
}

fn assignment_start(text: &str) -> Option<(&str, &str)> {
    (text.split_once("=\"")).filter(|(name, _)| is_variable_name(name))
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
}

fn is_token(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
}

fn is_url(text: &str) -> bool {
    reqwest::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "https" | "http"))
}
