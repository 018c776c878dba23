//! Picks the parts that the options need, and puts their settings, each quoted, in front of them.

use super::node_command::NodeCommand;
use super::options::{Family, INSTANCE_LABEL, Options, Token};

const TITLE: &str =
    "Registers this host with Rancher. Written by provider::rke2::user_data, edition 2";

/// The checks turned off are those that second-guess users' text inside single quotes.
const PREAMBLE: &str = "# shellcheck disable=SC1003,SC1112,SC2016,SC2088,SC2089,SC2090
set -eu +x
";

pub struct Script {
    settings: Vec<(&'static str, String)>,
    /// The fixed text, in order.
    parts: Vec<&'static str>,
}

impl Script {
    pub fn new(command: &NodeCommand, options: &Options) -> Self {
        let (mut parts, mut settings) = (Vec::new(), Vec::new());
        let mut add = |part, own: &[(&'static str, &str)]| {
            parts.push(part);
            settings.extend(own.iter().map(|&(name, value)| (name, value.into())));
        };

        add(include_str!("edition2/steps.sh"), &[]);
        if options.is_on_aws {
            let metadata_service = match options.family {
                Family::Ipv4 | Family::Dual => "http://169.254.169.254",
                Family::Ipv6 => "http://[fd00:ec2::254]",
            };
            let own = [
                ("metadata_service", metadata_service),
                ("instance_label", INSTANCE_LABEL),
                ("name_source", options.name_source),
                ("provider_id", &options.provider_id.to_string()),
                ("public_address", &options.public_address.to_string()),
            ];
            add(include_str!("edition2/platform_aws.sh"), &own);
        } else {
            add(include_str!("edition2/platform_none.sh"), &[]);
        }

        if options.calls_aws() {
            add(include_str!("edition2/aws_api.sh"), &[]);
            match options.signs_with_openssl {
                true => add(include_str!("edition2/sign_with_openssl.sh"), &[]),
                false => add(include_str!("edition2/sign_with_curl.sh"), &[]),
            }
        }
        match &options.token {
            Token::InCommand => {}
            Token::Parameter { name, region } => {
                let own = [
                    ("token_parameter", *name),
                    ("parameter_region", region.unwrap_or_default()),
                ];
                add(include_str!("edition2/token_parameter.sh"), &own);
            }
            Token::PrintedBy(text) => add(
                include_str!("edition2/token_command.sh"),
                &[("token_command", text)],
            ),
        }

        if options.lifecycle_hook.or(options.launch_hook).is_some() {
            add(include_str!("edition2/lifecycle_hook.sh"), &[]);
        }
        if options.drains {
            let hook = options.lifecycle_hook.unwrap_or_default();
            add(
                include_str!("edition2/leave.sh"),
                &[("lifecycle_hook", hook)],
            );
            let seconds = options.deregistration_delay.as_secs();
            if options.launch_hook.is_some() || seconds > 0 {
                add(include_str!("edition2/node.sh"), &[]);
            }
            if let Some(hook) = options.launch_hook {
                let own = [("launch_hook", hook)];
                add(include_str!("edition2/launch_hook.sh"), &own);
            }
            if seconds > 0 {
                let own = [("deregistration_seconds", &*seconds.to_string())];
                add(include_str!("edition2/deregistration.sh"), &own);
            }
            add(include_str!("edition2/leave_task.sh"), &[]);
        }

        let own = [
            ("server", command.server),
            ("token", command.token.unwrap_or_default()),
            ("ca_checksum", command.ca_checksum.unwrap_or_default()),
            ("families", families(options)),
            ("drains", &options.drains.to_string()),
            ("before", &options.before),
            ("after", &options.after),
        ];
        add(include_str!("edition2/join.sh"), &own);
        if options.prepares_for_cis {
            add(include_str!("edition2/cis.sh"), &[]);
        }
        add(include_str!("edition2/join_task.sh"), &[]);
        Self { settings, parts }
    }

    pub fn render(&self, command: &NodeCommand, options: &Options) -> String {
        let caveat = match options.fetches_token() {
            true => "",
            false => "; holds a secret",
        };
        let mut script = format!("#!/bin/sh\n# {TITLE}{caveat}.\n{PREAMBLE}\n");
        for (name, value) in &command.variables {
            script += &format!("export {name}={}\n", quote(value));
        }
        for (name, value) in &self.settings {
            script += &format!("{name}={}\n", quote(value));
        }

        let roles = options.role_flags.join(" ");
        script += &format!("set -- {roles} --label 'cattle.io/os=linux'");
        for (key, value) in &options.labels {
            script += &format!(" --label {}", quote(&format!("{key}={value}")));
        }
        for taint in &options.taints {
            script += &format!(" --taint {}", quote(taint));
        }
        script.push('\n');

        script.extend(self.body().flat_map(|line| [line, "\n"]));
        script
    }

    /// Refuses variables that would reach the installer or a snippet with the script's value. The
    /// cluster's share one shell with the script's own, which cannot be renamed.
    pub fn check_variables(&self, command: &NodeCommand, options: &Options) -> Result<(), String> {
        let setting = |name: &str| self.settings.iter().find(|(own, _)| *own == name);
        let is_replaced = |name: &str, value: &str| match setting(name) {
            Some((_, own)) => own != value,
            None if name == "zone" => options.provider_id,
            None => self.assigned().any(|own| own == name),
        };
        let replaced = (command.variables.iter())
            .filter(|(name, value)| is_replaced(name, value))
            .map(|(name, _)| format!("`{name}`"));
        let replaced = Vec::from_iter(replaced).join(", ");
        if replaced.is_empty() {
            return Ok(());
        }
        Err(format!(
            "the script has its own {replaced}, which the installer and the snippets would get in \
             place of yours; use another name in `agent_env_vars`, such as one in upper case"
        ))
    }

    /// The script's own names are in lower case. Those in upper case are there for users to set.
    fn assigned(&self) -> impl Iterator<Item = &'static str> {
        let words = self.body().flat_map(str::split_whitespace);
        let names = words.filter_map(|word| Some(word.split_once('=')?.0));
        let counters =
            (self.body()).filter_map(|line| line.trim().strip_prefix("for ")?.split(' ').next());
        let names = names.chain(counters);
        names.filter(|name| !name.contains(char::is_uppercase))
    }

    /// Without its comments the text leaves more room, and rewording one rolls nobody's nodes.
    fn body(&self) -> impl Iterator<Item = &'static str> {
        let lines = self.parts.iter().flat_map(|part| part.lines());
        lines.filter(|line| !line.trim().starts_with('#'))
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The IP versions of the addresses to register.
fn families(options: &Options) -> &'static str {
    match options.family {
        // RKE2 finds this one by itself, and again if it changes.
        Family::Ipv4 if !options.is_on_aws => "",
        Family::Ipv4 => "4",
        Family::Dual => "4 6",
        Family::Ipv6 => "6",
    }
}
