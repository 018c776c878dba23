//! `cargo sandbox [VERSION]`: keeps the rig running, for trying one's own HCL.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io};

use acceptance_tests::{Build, Cli, Health, Hold, Kind, Profile, Rig, scratch_directory};

const COMMANDS: &str = "\
Commands:
  join CLUSTER     register one server and two workers
  show CLUSTER     print its finalizers and nodes
  kill MACHINE     terminate its host, and leave the machine behind
  hold CLUSTER     keep its nodes from applying any plan
  release CLUSTER  let them go on
  quit             stop, as Ctrl-C does";

fn main() -> ExitCode {
    let version = env::args().nth(1);
    let Some(profile) = version.map_or(Some(Profile::default()), |name| Profile::named(&name))
    else {
        let versions = Profile::ALL.map(Profile::minor).join(" | ");
        eprintln!("Usage: cargo sandbox [{versions}]");
        return ExitCode::FAILURE;
    };
    eprintln!("Building the provider and starting the rig...");
    let provider = Build::Debug.binary();
    let rig = Rig::with(profile);
    let directory = scratch_directory();
    let exports = exports(&rig, provider, directory.path());
    let file = directory.path().join("env.sh");
    fs::write(&file, &exports).expect("write the variables");

    println!("{exports}");
    println!(
        "A stand-in for Rancher {} is running. In another shell, set the variables above:\n",
        profile.version()
    );
    println!("  . {}", quoted(&file.to_string_lossy()));
    println!("  terraform -chdir=examples/custom-cluster apply\n");
    println!("The provider needs no `init`. Clusters last until the sandbox stops.\n\n{COMMANDS}");

    for line in io::stdin().lines().map_while(Result::ok) {
        match line.split_whitespace().collect::<Vec<_>>().as_slice() {
            ["quit"] => return ExitCode::SUCCESS,
            ["join" | "show" | "hold" | "release", cluster]
                if rig.find(Kind::ControlPlane, cluster).is_none() =>
            {
                println!("There is no running cluster {cluster}.")
            }
            ["join", cluster] => {
                rig.join_nodes(cluster, 1, 2);
                print!("{}", rig.describe(cluster));
            }
            ["show", cluster] => print!("{}", rig.describe(cluster)),
            ["kill", machine] => kill(&rig, machine),
            ["hold", cluster] => {
                rig.hold(cluster, Hold::Rollout);
                println!("The nodes of {cluster} apply no plan until it is released.");
            }
            ["release", cluster] => {
                rig.release(cluster, Hold::Rollout);
                print!("{}", rig.describe(cluster));
            }
            _ => println!("{COMMANDS}"),
        }
    }
    // There is no terminal to read from, as in a background job, so run until stopped.
    loop {
        std::thread::park();
    }
}

fn kill(rig: &Rig, machine: &str) {
    let machines = rig.list(Kind::Machine);
    let Some(found) = machines
        .iter()
        .find(|one| one["metadata"]["name"] == machine)
    else {
        return println!("There is no machine {machine}. `show CLUSTER` lists them.");
    };
    let [namespace, name] = [
        &found["metadata"]["namespace"],
        &found["spec"]["clusterName"],
    ]
    .map(|part| part.as_str().unwrap_or_default());
    let cluster = format!("{namespace}/{name}");
    rig.set_health(&cluster, machine, Health::Dead);
    print!("{}", rig.describe(&cluster));
}

/// Shell commands that point `terraform` and `tofu` at this provider and this Rancher.
fn exports(rig: &Rig, provider: &Path, directory: &Path) -> String {
    let cli_config = directory.join("cli.tfrc");
    let installation = format!(
        "provider_installation {{\n  dev_overrides {{\n    \"terraform.local/local/rke2\" = {:?}\n  }}\n  direct {{}}\n}}\n",
        provider.parent().expect("the provider's directory"),
    );
    fs::write(&cli_config, installation).expect("write the CLI configuration");
    for (cli, name) in [(Cli::Terraform, "terraform"), (Cli::OpenTofu, "tofu")] {
        std::os::unix::fs::symlink(cli.path(), directory.join(name)).expect("link to a CLI");
    }

    let variables = rig.environment().into_iter().chain([(
        "TF_CLI_CONFIG_FILE",
        cli_config.to_string_lossy().into_owned(),
    )]);
    let exports: String = variables
        .map(|(name, value)| format!("export {name}={}\n", quoted(&value)))
        .collect();
    format!(
        "{exports}export PATH={}:\"$PATH\"\n",
        quoted(&directory.to_string_lossy())
    )
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
