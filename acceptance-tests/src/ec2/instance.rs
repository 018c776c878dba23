//! An instance's files and programs, and its first boot.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::metadata::Metadata;
use crate::aws::{Aws, fence};
use crate::harness::PATIENCE;
use crate::harness::process::scratch_directory;
use crate::harness::run::{Run, Running};

const SYSTEMCTL: &str = r#"case $1 in
  is-system-running) cat "$RKE2_USER_DATA_ROOT/run/systemd/state" ;;
  *) echo "$*" >>"$RKE2_USER_DATA_ROOT/systemctl.log" ;;
esac"#;

/// A scratch root directory and a metadata service. Its `hostname` prints `etc/hostname`, its
/// `sync` does nothing, and its `useradd` and `groupadd` add a name to its own files. Its `systemctl` gives the state in `run/systemd/state`, and otherwise only
/// appends its arguments to `systemctl.log`.
pub struct Instance {
    pub metadata: Metadata,
    root: TempDir,
    endpoints: Vec<(&'static str, String)>,
}

impl Instance {
    /// The secret key and the session token of the role that [`launch_in`](Self::launch_in) gives.
    pub const ROLE_SECRETS: [&str; 2] = ["not/a+real/role+key", "not/a+real/session+token=="];

    /// It has no role, and any call of AWS is refused.
    pub fn launch(id: &str) -> Self {
        let instance = Self {
            metadata: Metadata::start(id),
            root: scratch_directory(),
            endpoints: Vec::new(),
        };
        fs::create_dir_all(instance.path("run/systemd/system")).expect("create a directory");
        instance.write("run/systemd/state", "running");
        instance.write("etc/hostname", "ip-10-0-1-23");
        instance.install("bin/hostname", r#"cat "$RKE2_USER_DATA_ROOT/etc/hostname""#);
        instance.install("bin/sync", "");
        instance.install("bin/systemctl", SYSTEMCTL);
        for (program, file) in [("groupadd", "group"), ("useradd", "passwd")] {
            let add = format!(
                r#"for name; do :; done; echo "$name:" >>"$RKE2_USER_DATA_ROOT/etc/{file}""#
            );
            instance.install(&format!("bin/{program}"), &add);
        }
        instance
    }

    /// It has a role in this account and region, whose keys only its metadata gives.
    pub fn launch_in(aws: &Aws, id: &str) -> Self {
        let mut instance = Self::launch(id);
        let [secret, session] = Self::ROLE_SECRETS;
        let mut keys = json!({"Code": "Success", "SecretAccessKey": secret, "Token": session});
        for (name, value) in aws.environment() {
            match name {
                "AWS_ACCESS_KEY_ID" => keys["AccessKeyId"] = value.into(),
                "AWS_REGION" => instance.metadata.set("placement/region", &value),
                _ if name.starts_with("AWS_ENDPOINT_URL") => instance.endpoints.push((name, value)),
                _ => {}
            }
        }
        // EC2 puts a space before each colon.
        let keys = format!("{keys:#}").replace("\": ", "\" : ");
        let metadata = &instance.metadata;
        metadata.set("iam/security-credentials/", "nodes");
        metadata.set("iam/security-credentials/nodes", &keys);
        metadata.set("services/domain", "aws.invalid");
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

    /// Writes a shell script. Those in `bin` come before the host's programs, and those in `sbin`
    /// before both.
    pub fn install(&self, name: &str, body: &str) {
        self.write(name, &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755))
            .expect("make a script executable");
    }

    /// Makes bash its `sh`, as on Amazon Linux, RHEL and SUSE.
    pub fn use_bash(&self) {
        self.install("bin/sh", r#"exec bash --posix "$@""#);
    }

    /// Runs user data in the instance's root directory, as cloud-init does.
    pub fn boot(&self, user_data: &str) -> Run {
        self.boot_with_timeout(user_data, PATIENCE.as_secs())
    }

    /// Like [`boot`](Self::boot), with the script giving up on each step after so many seconds.
    pub fn boot_with_timeout(&self, user_data: &str, seconds: u64) -> Run {
        self.write("user-data.sh", user_data);
        let mut command = self.command("sh");
        command
            .arg(self.path("user-data.sh"))
            .env("RKE2_USER_DATA_TIMEOUT", seconds.to_string());
        Running::spawn(&mut command).wait()
    }

    /// A program that runs on the instance. Its metadata service and its AWS are on loopback.
    pub fn command(&self, program: &str) -> Command {
        let [sbin, bin] = ["sbin", "bin"].map(|name| self.path(name));
        let host = std::env::var("PATH").unwrap_or_default();
        let mut command = Command::new(program);
        command
            .current_dir(self.root.path())
            .process_group(0)
            .env_clear()
            .envs(fence::environment())
            .envs(self.endpoints.clone())
            .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", self.metadata.url())
            .env(
                "PATH",
                format!("{}:{}:{host}", sbin.display(), bin.display()),
            )
            .env("RKE2_USER_DATA_ROOT", self.root.path())
            .env("RKE2_USER_DATA_TIMEOUT", PATIENCE.as_secs().to_string())
            .env("RKE2_USER_DATA_RETRY_DELAY", "0.05");
        command
    }
}
