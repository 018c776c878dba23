//! Child processes and temporary directories that never outlive this process.
//!
//! Destructors do not run for statics or after a kill, so each is watched by a shell that reads a
//! pipe from us, and cleans up when the pipe closes.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

struct Janitor(Child);

impl Janitor {
    fn hire(cleanup: &str, argument: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _ || {{ {cleanup}; }}"), "janitor"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // A Ctrl-C meant for us must not reach it.
            .process_group(0)
            .spawn();
        Self(shell.expect("start sh"))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.stdin.take() {
            let _ = pipe.write_all(b"dismissed\n");
        }
        let _ = self.0.wait();
    }
}

/// A child in a process group of its own, which is killed on drop or when this process ends.
pub(crate) struct Process {
    child: Child,
    _janitor: Janitor,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).process_group(0);
        let child = super::go::with_timer_slack(command, Command::spawn);
        let child =
            child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let _janitor = Janitor::hire(r#"kill -s KILL -- "-$1""#, child.id().to_string());
        Self { child, _janitor }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Signals the whole group, as a terminal does.
    pub fn signal(&mut self, name: &str) {
        if self.exit_status().is_none() {
            let _ = Command::new("sh")
                .args([
                    "-c",
                    r#"kill -s "$1" -- "-$2""#,
                    "signal",
                    name,
                    &self.id().to_string(),
                ])
                .status();
        }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("poll a child process")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal("KILL");
        let _ = self.child.wait();
    }
}

struct Root {
    path: PathBuf,
    _janitor: Janitor,
}

impl Root {
    fn within(parent: &Path) -> Option<Self> {
        let path = TempDir::with_prefix_in("rig-", parent).ok()?.keep();
        // The pause lets the other janitors stop whatever still writes here.
        let _janitor = Janitor::hire(r#"sleep 1; rm -rf -- "$1""#, &path);
        Some(Self { path, _janitor })
    }

    fn directory(&self) -> TempDir {
        TempDir::with_prefix_in("", &self.path).expect("create a temporary directory")
    }
}

/// An empty directory that goes away on drop, or when this process ends.
pub fn scratch_directory() -> TempDir {
    static ROOT: LazyLock<Option<Root>> = LazyLock::new(|| Root::within(&std::env::temp_dir()));
    ROOT.as_ref()
        .expect("a writable temporary directory")
        .directory()
}

/// Like [`scratch_directory`], but in memory where possible, which makes etcd's syncs free.
pub(crate) fn memory_directory() -> TempDir {
    static ROOT: LazyLock<Option<Root>> = LazyLock::new(|| {
        // etcd sets 128 MB aside at start, which is more than a container's default allows.
        let shared_memory = Path::new("/dev/shm");
        let roomy = free_kilobytes(shared_memory)? > 2 << 20;
        roomy.then(|| Root::within(shared_memory))?
    });
    ROOT.as_ref()
        .map_or_else(scratch_directory, Root::directory)
}

fn free_kilobytes(path: &Path) -> Option<u64> {
    let report = Command::new("df")
        .arg("-Pk")
        .arg(path)
        .output()
        .ok()?
        .stdout;
    let report = String::from_utf8(report).ok()?;
    report
        .lines()
        .nth(1)?
        .split_whitespace()
        .nth(3)?
        .parse()
        .ok()
}
