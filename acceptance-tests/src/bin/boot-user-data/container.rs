//! A systemd-nspawn container, whose disk outlasts a reboot.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use acceptance_tests::{Run, Running, eventually, scratch_directory};
use tempfile::TempDir;

use crate::isolation::script;

/// How systemd-nspawn ends when the container asks for a reboot.
const REBOOT: i32 = 133;

pub struct Container {
    nspawn: Option<Running>,
    image: PathBuf,
    binds: Vec<String>,
    disk: TempDir,
}

impl Container {
    pub fn new(image: &Path) -> Self {
        Self {
            nspawn: None,
            image: image.into(),
            binds: Vec::new(),
            disk: scratch_directory(),
        }
    }

    /// Where to put a file before the first boot. Its name has no leading slash.
    pub fn prepare(&self, name: &str) -> PathBuf {
        let path = self.disk.path().join("upper").join(name);
        fs::create_dir_all(path.parent().expect("a file name")).expect("create a directory");
        path
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.prepare(name), content).expect("write a file of the container");
    }

    /// Lets the container read a file or folder of the host.
    pub fn bind(&mut self, source: &Path, target: &Path) {
        let (source, target) = (source.display(), target.display());
        self.binds.push(format!("--bind-ro={source}:{target}"));
    }

    /// Returns once systemd runs.
    pub fn boot(&mut self) {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh"]).arg(script("boot.sh"));
        command.arg(&self.image).arg(self.disk.path());
        let mut nspawn = Running::spawn(command.args(&self.binds));
        eventually("systemd starts", || {
            assert!(nspawn.is_running(), "{}", nspawn.printed());
            systemd_of(&nspawn).is_some()
        });
        self.nspawn = Some(nspawn);
    }

    /// Waits for a reboot that the container asks for, and carries it out.
    pub fn follow_reboot(&mut self) {
        let nspawn = self.nspawn.as_mut().expect("a running container");
        eventually("the container shuts down", || !nspawn.is_running());
        let ended = self.nspawn.take().expect("a running container").wait();
        assert_eq!(ended.code, Some(REBOOT), "{}", ended.text());
        self.boot();
    }

    /// Runs a shell command inside.
    pub fn run(&self, command: &str) -> Run {
        self.try_run(command).expect("a running container")
    }

    /// What a command that must succeed prints.
    #[track_caller]
    pub fn output(&self, command: &str) -> String {
        self.run(command).succeeds().stdout.trim_end().into()
    }

    fn try_run(&self, command: &str) -> Option<Run> {
        let systemd = systemd_of(self.nspawn.as_ref()?)?;
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--target", &systemd, "--all", "--root", "--wd"]);
        nsenter.args(["env", "-i", "PATH=/usr/sbin:/usr/bin", "sh", "-c", command]);
        Some(Running::spawn(&mut nsenter).wait())
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        const LOGS: &str =
            "tail -n 25 /var/log/cloud-init-output.log; journalctl -n 40 -u 'rke2-*'";
        if std::thread::panicking()
            && let Some(logs) = self.try_run(LOGS)
        {
            eprintln!("The container's logs:\n{}", logs.stdout);
        }
    }
}

/// Goes by the name, since systemd-nspawn's earlier children still see the host's files.
fn systemd_of(nspawn: &Running) -> Option<String> {
    let children = format!("/proc/{0}/task/{0}/children", nspawn.id());
    let children = fs::read_to_string(children).ok()?;
    let is_systemd = |child: &&str| {
        fs::read_to_string(format!("/proc/{child}/comm")).is_ok_and(|name| name == "systemd\n")
    };
    children.split(' ').find(is_systemd).map(String::from)
}
