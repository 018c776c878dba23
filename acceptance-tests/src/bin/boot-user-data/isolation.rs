//! Fetches what needs the network, and then runs this program again where there is none.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::{env, fs, io, thread};

use acceptance_tests::shared::checkout;
use acceptance_tests::{Build, Tool};

/// One of the shell scripts beside this file.
pub fn script(name: &str) -> PathBuf {
    let folder = checkout().join("acceptance-tests/src/bin/boot-user-data");
    folder.join(name)
}

/// Says whether the isolated run passed.
pub fn enter() -> Result<bool, String> {
    check_host()?;
    let image = image()?;
    for tool in [
        Tool::Terraform,
        Tool::Etcd,
        Tool::KubeApiserver,
        Tool::KubeControllerManager,
        Tool::Kubectl,
    ] {
        tool.path();
    }
    let mut child = Command::new("sh")
        .arg(script("isolate.sh"))
        .arg(&image)
        .arg(env::current_exe().expect("this program's path"))
        .args(["--isolated-with-image", &image])
        .args(env::args_os().skip(1))
        .env("RIG_PROVIDER", Build::Debug.binary())
        .stdin(Stdio::piped())
        // A Ctrl-C must not keep the script from cleaning up.
        .process_group(0)
        .spawn()
        .expect("start sh");
    // `wait` would close the pipe, which ends the isolated run.
    let _pipe = child.stdin.take();
    Ok(child.wait().expect("wait for sh").success())
}

/// Refuses to go on outside the namespaces. Inside, exits as soon as the caller of [`enter`] does.
pub fn confirm() -> Result<(), String> {
    let devices = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    let routes = fs::read_to_string("/proc/net/route").unwrap_or_default();
    if process::id() != 1 || !devices.contains("lo:") || routes.lines().count() > 1 {
        return Err("this run is not isolated".into());
    }
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(1);
    });
    Ok(())
}

fn check_host() -> Result<(), String> {
    for (probe, need) in [
        (r#"[ "$(uname)" = Linux ]"#, "Linux"),
        (r#"[ "$(id -u)" = 0 ]"#, "root"),
        (
            "command -v unshare && command -v nsenter && command -v flock",
            "unshare, nsenter and flock, from util-linux",
        ),
        (
            "unshare --net --mount --pid --fork --mount-proc true",
            "the right to make namespaces, which a container has only if it is privileged",
        ),
    ] {
        let output = Command::new("sh").args(["-c", probe]).output();
        if !output.is_ok_and(|output| output.status.success()) {
            return Err(format!("it needs {need}"));
        }
    }
    Ok(())
}

fn image() -> Result<String, String> {
    let mut command = Command::new("sh");
    command.arg(script("image.sh")).stderr(Stdio::inherit());
    let output = command.output().expect("start sh");
    if !output.status.success() {
        return Err("the image could not be built".into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}
