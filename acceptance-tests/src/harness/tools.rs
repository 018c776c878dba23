//! Takes each program from `PATH`, or installs a pinned version from conda-forge and PyPI.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use super::lock;

/// A program that tests run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Terraform,
    OpenTofu,
    KubeApiserver,
    KubeControllerManager,
    Kubectl,
    Etcd,
    UpstreamProvider,
    AwsProvider,
    Shellcheck,
    Jq,
    Helm,
    /// A Python that has moto.
    Moto,
}

const MOTO_REQUIREMENTS: &str = include_str!("../aws/moto/requirements.txt");

struct Package {
    program: &'static str,
    name: &'static str,
    version: &'static str,
    /// What pip adds to it.
    requirements: &'static str,
}

impl Tool {
    /// The program's location, installing it on first use.
    ///
    /// `RIG_TERRAFORM` and `RIG_TOFU` name another binary, however old. A CLI on `PATH` is passed
    /// over when it lacks features that the tests use.
    pub fn path(self) -> PathBuf {
        static FOUND: Mutex<BTreeMap<Tool, PathBuf>> = Mutex::new(BTreeMap::new());
        let locate = || {
            self.chosen_by_user()
                .or_else(|| on_path(self.package().program).filter(|path| self.is_recent(path)))
                .unwrap_or_else(|| self.package().install())
        };
        lock(&FOUND).entry(self).or_insert_with(locate).clone()
    }

    fn package(self) -> Package {
        const UPSTREAM: &str = "terraform-provider-rancher2";
        const AWS: &str = "terraform-provider-aws";
        let (program, name, version) = match self {
            Self::Terraform => ("terraform", "terraform", "1.15.5"),
            Self::OpenTofu => ("tofu", "opentofu", "1.11.5"),
            Self::KubeApiserver => ("kube-apiserver", "kubernetes-server", "1.34.3"),
            Self::KubeControllerManager => {
                ("kube-controller-manager", "kubernetes-server", "1.34.3")
            }
            Self::Kubectl => ("kubectl", "kubernetes-client", "1.34.3"),
            Self::Etcd => ("etcd", "etcd", "3.4.16"),
            Self::UpstreamProvider => (UPSTREAM, UPSTREAM, "13.1.4"),
            Self::AwsProvider => (AWS, AWS, "6.46.0"),
            Self::Shellcheck => ("shellcheck", "shellcheck", "0.11.0"),
            Self::Jq => ("jq", "jq", "1.8.2"),
            Self::Helm => ("helm", "kubernetes-helm", "3.19.0"),
            Self::Moto => ("python", "python", "3.12"),
        };
        let requirements = match self {
            Self::Moto => MOTO_REQUIREMENTS,
            _ => "",
        };
        Package {
            program,
            name,
            version,
            requirements,
        }
    }

    fn chosen_by_user(self) -> Option<PathBuf> {
        let variable = match self {
            Self::Terraform => "RIG_TERRAFORM",
            Self::OpenTofu => "RIG_TOFU",
            _ => return None,
        };
        env::var_os(variable).map(PathBuf::from)
    }

    fn is_recent(self, program: &Path) -> bool {
        let oldest = match self {
            Self::Terraform => (1, 14),
            Self::OpenTofu => (1, 11),
            // It is the judge of what a drain does, so only the pinned one will do.
            Self::Kubectl => return false,
            // The rig corrects this very version.
            Self::Moto => return false,
            _ => return true,
        };
        cli_version(program).is_some_and(|version| version >= oldest)
    }
}

/// The folder with the servers and the kubelet of one of conda-forge's versions of Kubernetes.
pub fn kubernetes_programs(version: &'static str) -> PathBuf {
    let package = Package {
        version,
        ..Tool::KubeApiserver.package()
    };
    let mut path = package.install();
    path.pop();
    path
}

impl Package {
    fn install(&self) -> PathBuf {
        let Self {
            program,
            name,
            version,
            requirements,
        } = self;
        let cache = cache_directory();
        fs::create_dir_all(&cache).expect("create the tool cache");
        let guard = File::create(cache.join("lock")).expect("create the tool cache's lock");
        guard.lock().expect("lock the tool cache");

        let prefix = cache.join(format!("{name}-{version}"));
        let complete = prefix.join(".complete");
        if !fs::read_to_string(&complete).is_ok_and(|installed| installed == *requirements) {
            let Some(installer) = ["micromamba", "mamba", "conda"]
                .into_iter()
                .find_map(on_path)
            else {
                panic!(
                    "{program} {version} is needed. Put it on PATH, or install micromamba, mamba \
                     or conda and it will be fetched from conda-forge."
                );
            };
            eprintln!("Installing {name} {version} into {}", prefix.display());
            // An interrupted install may have left half a prefix.
            let _ = fs::remove_dir_all(&prefix);
            self.run_installer(
                Command::new(installer)
                    .args(["create", "--yes", "--quiet", "--override-channels"])
                    .args(["--channel", "conda-forge", "--prefix"])
                    .arg(&prefix)
                    .arg(format!("{name}={version}"))
                    .args((!requirements.is_empty()).then_some("pip")),
            );
            if !requirements.is_empty() {
                self.run_installer(
                    Command::new(prefix.join("bin/python"))
                        .args(["-I", "-m", "pip", "install", "--quiet"])
                        .args(requirements.lines()),
                );
            }
            fs::write(complete, requirements).expect("mark the install as complete");
        }
        Some(prefix.join("bin").join(program))
            .filter(|path| path.is_file())
            .or_else(|| find_plugin(&prefix, &format!("{program}_v{version}")))
            .unwrap_or_else(|| panic!("{} does not hold {program}", prefix.display()))
    }

    fn run_installer(&self, installer: &mut Command) {
        let output = installer.output().expect("run the installer");
        assert!(
            output.status.success(),
            "cannot install {} {}:\n{}",
            self.name,
            self.version,
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

fn cache_directory() -> PathBuf {
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .unwrap_or_else(env::temp_dir)
        .join("terraform-provider-rke2/tools")
}

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}

fn find_plugin(directory: &Path, file_name: &str) -> Option<PathBuf> {
    fs::read_dir(directory).ok()?.flatten().find_map(|entry| {
        if entry.file_name() == file_name {
            Some(entry.path())
        } else {
            find_plugin(&entry.path(), file_name)
        }
    })
}

fn cli_version(program: &Path) -> Option<(u32, u32)> {
    let mut command = Command::new(program);
    let output = command
        .arg("version")
        .env("CHECKPOINT_DISABLE", "1")
        .output()
        .ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let mut numbers = text.split_once(" v")?.1.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
