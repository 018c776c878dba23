//! One component's flags, feature gates and admission plugins, held against the table.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::checks::Problem;
use crate::cluster::checks::problem::MOST_PROBLEMS;
use crate::cluster::checks::settings::quotable;
use crate::cluster::plan::effects::NodeSettings;
use crate::cluster::spec::components::{Argument, Arguments, Component, NameKind, Support, Table};
use crate::rancher::{Distribution, Version};
use crate::terraform::Path;

/// RKE2 takes these out of the kubelet's list, and writes the log itself.
const KLOG_FLAGS: [&str; 11] = [
    "add-dir-header",
    "alsologtostderr",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "log-file-max-size",
    "logtostderr",
    "one-output",
    "skip-headers",
    "skip-log-headers",
    "stderrthreshold",
];
/// RKE2 takes these out of the API server's list.
const DROPPED_FLAGS: [&str; 2] = ["advertise-port", "basic-auth-file"];
/// The fix of CVE-2022-3172 added it to patches of older minors.
const BACKPORTED_FLAG: &str = "aggregator-reject-forwarding-redirect";
const GATE_PREFIX: &str = "kube:";
const RKE2S_PLUGIN: &str = "NodeRestriction";

#[derive(Default)]
pub struct Verdict {
    pub fatal: Vec<Problem>,
    /// What the table cannot know.
    pub doubtful: Vec<Problem>,
}

pub fn judge(component: Component, node: &NodeSettings, version: Version) -> Verdict {
    let key = component.key();
    let arguments = Arguments::of(node.get(&key));
    let (table, mut verdict) = (Table::of(version), Verdict::default());
    if arguments.0.is_empty() {
        return verdict;
    }
    if table.is_none_or(|table| table.is_outdated) {
        let (minor, [oldest, newest]) = (version.minor, Table::minors());
        let message = format!(
            "This provider knows the flags, feature gates and admission plugins of Kubernetes \
             1.{oldest} to 1.{newest}, and not those of 1.{minor}. Check the lists that end in \
             -arg against its changelog."
        );
        verdict
            .doubtful
            .push(Problem::new("kubernetes_version", message));
    }
    let Some(table) = table else {
        return verdict;
    };
    let mut judge = Judge {
        component,
        table,
        is_rke2: version.distribution == Distribution::Rke2,
        path: node.path(&key),
        verdict,
    };
    arguments.0.iter().for_each(|argument| judge.flag(argument));
    judge.gates(&arguments);
    if component == Component::KubeApiserver {
        judge.plugins(&arguments);
    }
    judge.verdict
}

struct Judge {
    component: Component,
    table: Table,
    is_rke2: bool,
    path: Path,
    verdict: Verdict,
}

impl Judge {
    fn flag(&mut self, argument: &Argument) {
        let (flag, component) = (argument.flag.as_str(), self.component);
        let is_klogs = component == Component::Kubelet && KLOG_FLAGS.contains(&flag);
        let is_dropped = component == Component::KubeApiserver && DROPPED_FLAGS.contains(&flag);
        let support = self.table.support(NameKind::Flag, component, flag);
        if support == Support::Taken || (self.is_rke2 && (is_klogs || is_dropped)) {
            return;
        }
        let word = flag
            .trim_start_matches('-')
            .split(|c| !is_in_a_name(c))
            .next();
        let word = word.unwrap_or_default();
        let is_named = matches!(support, Support::Removed(_) | Support::Later(_))
            || (argument.looks_like_a_flag && !word.contains(char::is_uppercase))
            || self.nearest(NameKind::Flag, word).is_some();
        let subject = format!("the flag {word}");
        if !is_named {
            let item = format!("item {}", argument.position);
            let fault = "which is no flag. Write each item as flag=value.";
            self.fatal(flag, &item, fault);
        } else if flag.starts_with('-') {
            self.fatal(flag, &subject, "with a single dash. Write it with none.");
        } else if word != flag {
            self.fatal(
                flag,
                &subject,
                "with no = right after it. Write flag=value.",
            );
        } else {
            let is_backported = flag == BACKPORTED_FLAG && self.table.is_later_patch;
            self.lacking(NameKind::Flag, flag, support, !is_klogs && !is_backported);
        }
    }

    fn gates(&mut self, arguments: &Arguments) {
        let lists = arguments.values("feature-gates", None);
        let pairs = lists.into_iter().flat_map(|list| list.split(','));
        let takes_prefix = self.support(NameKind::Prefix, GATE_PREFIX) == Support::Taken;
        let (mut gates, mut spellings) = (BTreeMap::new(), BTreeSet::new());
        for pair in pairs.filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let bare = name.trim().strip_prefix(GATE_PREFIX);
            let name = bare.unwrap_or(name).trim();
            spellings.insert(bare.is_some());
            match go_boolean(value.trim()) {
                _ if bare.is_some() && !takes_prefix => {
                    let fault = "with the prefix kube:, which is not read here. Leave it out.";
                    self.fatal(pair, &subject(NameKind::Gate, name), fault);
                }
                Some(value) => drop(gates.insert(name, value)),
                None => {
                    let fault = "with no value that is true or false. Write Name=true.";
                    self.fatal(pair, &subject(NameKind::Gate, name), fault);
                }
            }
        }
        if takes_prefix && spellings.len() > 1 {
            let fault = "only some of which have the prefix kube:. Leave it out of all.";
            self.fatal(GATE_PREFIX, "feature gates", fault);
        }
        for (name, given) in gates {
            match self.support(NameKind::Gate, name) {
                Support::Locked { value, since } if value != given => {
                    let fault = format!(
                        "which is locked to {value} from Kubernetes 1.{since}. Take it out."
                    );
                    self.fatal(name, &subject(NameKind::Gate, name), &fault);
                }
                later @ Support::Later(_) => {
                    self.lacking(NameKind::Gate, name, later, !self.table.is_later_patch);
                }
                other => self.lacking(NameKind::Gate, name, other, true),
            }
        }
    }

    fn plugins(&mut self, arguments: &Arguments) {
        let named = |flag, own| {
            let lists = arguments.values(flag, own).into_iter();
            let lists = lists.filter(|list| !list.is_empty());
            BTreeSet::from_iter(lists.flat_map(|list| list.split(',')))
        };
        // K3s' own value can be replaced, and RKE2's cannot.
        let mut enabled = named("enable-admission-plugins", Some(RKE2S_PLUGIN));
        enabled.extend(self.is_rke2.then_some(RKE2S_PLUGIN));
        let disabled = named("disable-admission-plugins", None);
        for name in enabled.union(&disabled) {
            let subject = subject(NameKind::Plugin, name.trim());
            if name.trim().is_empty() || name.trim() != *name {
                let fault = "with a space or a spare comma between them. Take that out.";
                self.fatal("commas", "admission plugins", fault);
            } else if enabled.contains(name) && disabled.contains(name) {
                let fault = match *name {
                    RKE2S_PLUGIN => "which it disables and RKE2 enables. Do not disable it.",
                    _ => "which it both enables and disables. Take it out of one list.",
                };
                self.fatal(name, &subject, fault);
            } else {
                let support = self.support(NameKind::Plugin, name);
                self.lacking(NameKind::Plugin, name, support, true);
            }
        }
    }

    fn support(&self, kind: NameKind, name: &str) -> Support {
        self.table.support(kind, self.component, name)
    }

    /// It is costly, and so left out for what no message will show.
    fn nearest(&self, kind: NameKind, name: &str) -> Option<&'static str> {
        let is_shown = self.verdict.fatal.len() + self.verdict.doubtful.len() < MOST_PROBLEMS;
        is_shown.then(|| self.table.nearest(kind, self.component, name))?
    }

    /// Notes a name that the version lacks, if it does.
    fn lacking(&mut self, kind: NameKind, name: &str, support: Support, is_certain: bool) {
        let component = self.component;
        let advice = || match self.nearest(kind, name) {
            Some(nearest) => format!("Did you mean {nearest}?"),
            None => "Correct it or take it out.".to_owned(),
        };
        let fault = match support {
            Support::Taken | Support::Locked { .. } => return,
            Support::Removed(minor) => {
                format!("which Kubernetes removed in 1.{minor}. Take it out.")
            }
            Support::Later(minor) if is_certain => {
                format!("which Kubernetes has only from 1.{minor}. Take it out until then.")
            }
            Support::Later(minor) => format!(
                "which Kubernetes has from 1.{minor}, and before that only if a patch added it. \
                 Check this version's changelog."
            ),
            Support::Never => format!("which {component} does not have. {}", advice()),
            Support::Unknown => format!("which no earlier {component} had. {}", advice()),
        };
        let problem = self.problem(name, &subject(kind, name), &fault);
        match is_certain && support != Support::Unknown {
            true => self.verdict.fatal.push(problem),
            false => self.verdict.doubtful.push(problem),
        }
    }

    fn fatal(&mut self, id: &str, subject: &str, fault: &str) {
        self.verdict.fatal.push(self.problem(id, subject, fault));
    }

    fn problem(&self, id: &str, subject: &str, fault: &str) -> Problem {
        let key = self.component.key();
        Problem::new(self.path.clone(), format!("{key} has {subject}, {fault}"))
            .with_id(format!("{key} {id}"))
    }
}

fn subject(kind: NameKind, name: &str) -> String {
    let noun = match kind {
        NameKind::Flag => "flag",
        NameKind::Gate | NameKind::Prefix => "feature gate",
        NameKind::Plugin => "admission plugin",
    };
    format!("the {noun} {}", quotable(name))
}

fn is_in_a_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '-'
}

/// As `strconv.ParseBool` reads it.
fn go_boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
