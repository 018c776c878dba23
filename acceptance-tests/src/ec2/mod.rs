//! A stand-in for an EC2 instance, on which user data runs away from the host's own files.

mod metadata;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub use self::metadata::Metadata;
use crate::harness::PATIENCE;
use crate::harness::process::scratch_directory;
use crate::harness::run::{Run, Running};

/// A scratch root directory and a metadata service. Its `hostname` prints `etc/hostname`, and its
/// `systemctl` only appends its arguments to `systemctl.log`.
pub struct Instance {
    pub metadata: Metadata,
    root: TempDir,
}

impl Instance {
    pub fn launch(id: &str) -> Self {
        let instance = Self {
            metadata: Metadata::start(id),
            root: scratch_directory(),
        };
        fs::create_dir_all(instance.path("run/systemd/system")).expect("create a directory");
        instance.write("etc/hostname", "ip-10-0-1-23");
        for (program, body) in [
            ("bin/hostname", r#"cat "$RKE2_USER_DATA_ROOT/etc/hostname""#),
            (
                "bin/systemctl",
                r#"echo "$*" >>"$RKE2_USER_DATA_ROOT/systemctl.log""#,
            ),
        ] {
            instance.write(program, &format!("#!/bin/sh\n{body}\n"));
            let executable = fs::Permissions::from_mode(0o755);
            fs::set_permissions(instance.path(program), executable)
                .expect("make a stub executable");
        }
        instance
    }

    /// Where a path of the instance, written without its leading slash, really is.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// A file's text, or nothing if it is missing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a file name")).expect("create a directory");
        fs::write(path, content).expect("write a file of the instance");
    }

    /// Runs user data in the instance's root directory, as cloud-init does.
    pub fn boot(&self, user_data: &str) -> Run {
        self.boot_with_timeout(user_data, PATIENCE.as_secs())
    }

    /// Like [`boot`](Self::boot), with the script giving up on each step after so many seconds.
    pub fn boot_with_timeout(&self, user_data: &str, seconds: u64) -> Run {
        self.write("user-data.sh", user_data);
        let host_programs = std::env::var("PATH").unwrap_or_default();
        let mut command = Command::new("sh");
        command
            .arg(self.path("user-data.sh"))
            .current_dir(self.root.path())
            .env_clear()
            .env(
                "PATH",
                format!("{}:{host_programs}", self.path("bin").display()),
            )
            .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", self.metadata.url())
            .env("RKE2_USER_DATA_ROOT", self.root.path())
            .env("RKE2_USER_DATA_TIMEOUT", seconds.to_string())
            .env("RKE2_USER_DATA_RETRY_DELAY", "0.05");
        Running::spawn(&mut command).wait()
    }
}
