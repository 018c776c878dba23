//! A real kube-apiserver and its etcd, on loopback.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::pki::PKI;
use super::process::{Process, memory_directory};
use super::tools::Tool;
use super::{PATIENCE, go};

/// The Kubernetes user behind [`ApiServer::token`], who may do anything.
pub(crate) const SYSTEM_USER: &str = "system:serviceaccount:cattle-system:rancher";

const ISSUER: &str = "--service-account-issuer=";

const API_SERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.43.0.0/24",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--service-account-key-file=service.key",
    "--service-account-signing-key-file=service.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    // The rest only saves CPU.
    "--watch-cache=false",
    "--profiling=false",
    "--enable-priority-and-fairness=false",
    "--max-requests-inflight=0",
    "--max-mutating-requests-inflight=0",
    "--etcd-compaction-interval=1m",
    "--etcd-count-metric-poll-period=0",
    "--etcd-db-metric-poll-interval=0",
    "--disable-admission-plugins=ResourceQuota,MutatingAdmissionPolicy,ValidatingAdmissionPolicy",
];

pub(crate) struct ApiServer {
    pub url: String,
    pub token: String,
    processes: [Process; 2],
    directory: TempDir,
}

impl ApiServer {
    /// Returns once the server is ready.
    pub async fn start(more_flags: &[&str]) -> Self {
        // A server's first start writes some hundred roles, which is a third of its work.
        static BOOTSTRAPPED: OnceCell<TempDir> = OnceCell::const_new();
        let bootstrap = async || Self::start_from(None, &[]).await.directory;
        let seed = BOOTSTRAPPED.get_or_init(bootstrap).await;
        Self::start_from(Some(seed.path()), more_flags).await
    }

    /// Another server with a copy of this one's data, as after a restart with new flags.
    pub async fn successor(&self, more_flags: &[&str]) -> Self {
        Self::start_from(Some(self.directory()), more_flags).await
    }

    async fn start_from(seed: Option<&Path>, more_flags: &[&str]) -> Self {
        let mut logs = String::new();
        // Another process can take a port between our choosing it and the server binding it.
        for _ in 0..3 {
            let mut server = Self::spawn(seed, more_flags);
            if server.becomes_ready().await {
                return server;
            }
            logs = server.logs();
        }
        panic!("kube-apiserver did not start:\n{logs}");
    }

    fn spawn(seed: Option<&Path>, more_flags: &[&str]) -> Self {
        let (etcd, api_server) = (Tool::Etcd.path(), Tool::KubeApiserver.path());
        let directory = memory_directory();
        if let Some(seed) = seed {
            let mut copy = Command::new("cp");
            copy.arg("-R").arg(seed.join("etcd")).arg(directory.path());
            assert!(
                copy.status().is_ok_and(|status| status.success()),
                "copy etcd's data"
            );
        }
        let token: String = std::iter::repeat_with(fastrand::alphanumeric)
            .take(32)
            .collect();
        for (name, content) in [
            ("ca.crt", &PKI.ca_pem),
            ("server.crt", &PKI.certificate_pem),
            ("server.key", &PKI.key_pem),
            ("service.key", &PKI.service_account_key_pem),
            (
                "tokens.csv",
                &format!("{token},{SYSTEM_USER},rancher,system:masters\n"),
            ),
        ] {
            fs::write(directory.path().join(name), content).expect("write the server's files");
        }

        let [client_port, peer_port, port] = free_ports();
        let clients = format!("http://127.0.0.1:{client_port}");
        let peers = format!("http://127.0.0.1:{peer_port}");
        let etcd = Process::spawn(
            daemon(&etcd, directory.path(), "etcd.log")
                .args([
                    "--data-dir=etcd",
                    "--heartbeat-interval=100",
                    "--election-timeout=500",
                ])
                .arg(format!("--listen-client-urls={clients}"))
                .arg(format!("--advertise-client-urls={clients}"))
                .arg(format!("--listen-peer-urls={peers}"))
                .arg(format!("--initial-advertise-peer-urls={peers}"))
                .arg(format!("--initial-cluster=default={peers}")),
        );
        let has_issuer = more_flags.iter().any(|flag| flag.starts_with(ISSUER));
        let api_server = Process::spawn(
            daemon(&api_server, directory.path(), "kube-apiserver.log")
                .args(API_SERVER_FLAGS)
                .args(more_flags)
                .args((!has_issuer).then(|| format!("{ISSUER}https://127.0.0.1")))
                .arg(format!("--etcd-servers={clients}"))
                .arg(format!("--secure-port={port}")),
        );
        Self {
            url: format!("https://127.0.0.1:{port}"),
            token,
            processes: [api_server, etcd],
            directory,
        }
    }

    async fn becomes_ready(&mut self) -> bool {
        let client = PKI.client();
        let started = Instant::now();
        while started.elapsed() < PATIENCE && self.is_running() {
            let probe = client
                .get(format!("{}/readyz", self.url))
                .bearer_auth(&self.token);
            let reply = probe.timeout(Duration::from_secs(10)).send().await;
            if reply.is_ok_and(|reply| reply.status().is_success()) {
                return true;
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        false
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Stops or continues both programs, which use CPU even while nobody asks them anything.
    pub fn set_paused(&mut self, is_paused: bool) {
        for process in &mut self.processes {
            process.signal(if is_paused { "STOP" } else { "CONT" });
        }
    }

    pub fn is_running(&mut self) -> bool {
        self.processes
            .iter_mut()
            .all(|process| process.exit_status().is_none())
    }

    fn logs(&self) -> String {
        ["etcd.log", "kube-apiserver.log"]
            .map(|name| fs::read_to_string(self.directory.path().join(name)).unwrap_or_default())
            .join("\n")
    }
}

pub(crate) fn daemon(program: &Path, directory: &Path, log: &str) -> Command {
    let log = File::create(directory.join(log)).expect("create a log file");
    let mut command = Command::new(program);
    go::tune_server(command.current_dir(directory).env_clear());
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command
        .stdout(log.try_clone().expect("share the log file"))
        .stderr(log);
    command
}

fn free_ports<const N: usize>() -> [u16; N] {
    [(); N]
        .map(|()| TcpListener::bind("127.0.0.1:0").expect("find a free port"))
        .map(|listener| listener.local_addr().expect("read the port").port())
}
