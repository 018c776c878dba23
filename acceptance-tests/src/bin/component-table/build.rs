//! One release's five components, run so that they read their arguments and get no further.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Duration;

use acceptance_tests::{Running, eventually, kubernetes_programs, scratch_directory};
use tempfile::TempDir;

pub const API_SERVER: &str = "kube-apiserver";
pub const SCHEDULER: &str = "kube-scheduler";
pub const COMPONENTS: [&str; 5] = [
    API_SERVER,
    "kube-controller-manager",
    SCHEDULER,
    "kube-proxy",
    "kubelet",
];

/// The first minor whose metrics name every gate.
const GATE_METRIC: u32 = 26;

pub struct Build {
    /// As in `1.34.3`.
    pub version: String,
    pub minor: u32,
    folder: PathBuf,
    scratch: TempDir,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rejection {
    Unknown,
    Locked,
}

impl Build {
    pub fn from_conda_forge(version: &'static str) -> Self {
        Self::in_folder(kubernetes_programs(version))
    }

    pub fn in_folder(folder: PathBuf) -> Self {
        let output = Command::new(folder.join(API_SERVER))
            .arg("--version")
            .output();
        let said = String::from_utf8(output.expect("run kube-apiserver").stdout).expect("text");
        let version = word_after(&said, "Kubernetes v").expect("a version");
        let version = version.split('-').next().unwrap_or_default();
        let minor = version.split('.').nth(1).and_then(|it| it.parse().ok());
        Self {
            version: version.to_owned(),
            minor: minor.expect("a minor"),
            folder,
            scratch: scratch_directory(),
        }
    }

    /// All that it prints. It has no network and no capabilities, and stops for lack of a cluster.
    pub fn run(&self, component: &str, arguments: &[&str]) -> String {
        let certificates = format!("--cert-dir={component}");
        let stop: &[&str] = match component {
            API_SERVER => &[&certificates, "--advertise-address=192.0.2.1"],
            "kubelet" => &[
                &certificates,
                "--root-dir=kubelet",
                "--kubeconfig=missing",
                "--container-runtime-endpoint=unix:///missing",
            ],
            "kube-proxy" => &["--write-config-to=kube-proxy.yaml"],
            _ => &["--secure-port=0", "--kubeconfig=missing"],
        };
        let output = Command::new("unshare")
            .args(["--user", "--net"])
            .arg(self.folder.join(component))
            .args(arguments)
            .args(stop)
            .current_dir(self.scratch.path())
            .output()
            .expect("run unshare");
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!printed.starts_with("unshare:"), "{printed}");
        printed
    }

    /// The help hides deprecated flags, and the log does not.
    pub fn flags(&self, component: &str) -> BTreeSet<String> {
        words_after(&self.run(component, &["--v=1"]), "FLAG: --")
    }

    pub fn plugins(&self) -> BTreeSet<String> {
        let help = self.run(API_SERVER, &["--help"]);
        let list = help.split("list of admission plugins: ").nth(1);
        let list = list.and_then(|rest| rest.split('.').next());
        let names = list.expect("the plugins").split(',');
        names.map(|name| name.trim().to_owned()).collect()
    }

    /// The alpha and beta gates.
    pub fn gates_in_help(&self, component: &str) -> BTreeSet<String> {
        let help = self.run(component, &["--help"]);
        let names = help.lines().filter_map(|line| {
            let name = line.split_once("=true|false (")?.0;
            Some(name.rsplit([' ', '\t', ':']).next()?.to_owned())
        });
        names.collect()
    }

    /// Every gate of the scheduler, which serves metrics while it waits for an API server.
    pub fn gates_in_metrics(&self) -> BTreeSet<String> {
        if self.minor < GATE_METRIC {
            return BTreeSet::new();
        }
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").expect("bind a port"));
        let [master, own] = listeners.map(|free| free.local_addr().expect("a port").port());
        let _scheduler = Running::spawn(
            Command::new(self.folder.join(SCHEDULER))
                .arg(format!("--master=http://127.0.0.1:{master}"))
                .arg(format!("--secure-port={own}"))
                .args(["--bind-address=127.0.0.1", "--leader-elect=false"])
                .arg("--authorization-always-allow-paths=/metrics"),
        );
        let mut gates = BTreeSet::new();
        eventually("the scheduler serves its gates", || {
            let metrics = fetch(&format!("https://127.0.0.1:{own}/metrics")).unwrap_or_default();
            gates = words_after(&metrics, "kubernetes_feature_enabled{name=\"");
            !gates.is_empty()
        });
        gates
    }

    /// Those of `gates` that the component does not start with at `value`. It names few at a time.
    pub fn rejected_gates(
        &self,
        component: &str,
        gates: &BTreeSet<String>,
        value: bool,
    ) -> BTreeMap<String, Rejection> {
        let mut rejected = BTreeMap::new();
        loop {
            let left = gates.iter().filter(|gate| !rejected.contains_key(*gate));
            let list = Vec::from_iter(left.map(|gate| format!("{gate}={value}"))).join(",");
            let said = self.run(component, &[&format!("--feature-gates={list}")]);
            let before = rejected.len();
            for (phrase, why) in [
                ("unrecognized feature gate: ", Rejection::Unknown),
                ("cannot set feature gate ", Rejection::Locked),
            ] {
                let named = words_after(&said, phrase).into_iter();
                rejected.extend(named.map(|gate| (gate, why)));
            }
            if rejected.len() == before {
                return rejected;
            }
        }
    }

    /// Whether it reads `kube:NAME` as a gate's name.
    pub fn takes_gate_prefix(&self, component: &str) -> bool {
        let said = self.run(component, &["--feature-gates=kube:AllAlpha=false"]);
        !said.contains("unrecognized feature gate")
    }
}

/// Does `work` for every component at once.
pub fn for_each_component<T: Send>(work: impl Fn(&'static str) -> T + Sync) -> [T; 5] {
    thread::scope(|scope| {
        let threads = COMPONENTS.map(|component| {
            let work = &work;
            scope.spawn(move || work(component))
        });
        threads.map(|thread| thread.join().expect("probe a component"))
    })
}

#[tokio::main(flavor = "current_thread")]
async fn fetch(url: &str) -> reqwest::Result<String> {
    // It signs its own certificate.
    let client = reqwest::Client::builder().tls_danger_accept_invalid_certs(true);
    let client = client.no_proxy().timeout(Duration::from_secs(5)).build()?;
    let reply = client.get(url).send().await?;
    reply.text().await
}

fn word_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let rest = text.split_once(phrase)?.1;
    rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))
        .next()
}

fn words_after(text: &str, phrase: &str) -> BTreeSet<String> {
    let starts = text.match_indices(phrase).map(|(at, _)| &text[at..]);
    let words = starts.filter_map(|rest| word_after(rest, phrase));
    words.map(str::to_owned).collect()
}
