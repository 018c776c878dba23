//! The rig: real Terraform, OpenTofu, kube-apiserver and etcd around a stand-in for Rancher.
//!
//! Everything blocks, so tests are plain `#[test]` functions:
//!
//! ```no_run
//! use acceptance_tests::{Fault, On, Provider, Rig};
//!
//! let rig = Rig::new();
//! let terraform = rig.terraform();
//! terraform.write_sample("01", Provider::Ours).apply().succeeds();
//! rig.join_nodes("custom-ec2", 1, 2);
//! let machines = rig.machine_uids("custom-ec2");
//!
//! let conflicts = rig.inject(On::patch("/clusters/custom-ec2").times(2), Fault::Status(409));
//! terraform.var("stamp", "second").apply().succeeds();
//!
//! assert_eq!(conflicts.hits(), 2);
//! assert_eq!(rig.machine_uids("custom-ec2"), machines);
//! terraform.assert_empty_plan();
//! ```
//!
//! Run one test with `cargo test --workspace --test acceptance NAME`.
//!
//! | To | Use |
//! | --- | --- |
//! | Get a Rancher | [`Rig::new`], or [`Rig::with`] a [`Profile`] |
//! | Run on a real Rancher too | [`Stage`] and [`scenarios!`], in `tests/portable` |
//! | Run HCL | [`Rancher::terraform`], [`Rancher::tofu`] or [`Workspace::offline`]; then [`Workspace`], [`Run`], [`Plan`], [`Running`] |
//! | Use a sample | [`Rancher::seed_sample`], [`Workspace::write_sample`], [`shared::differences_from_stored`] |
//! | Read or write behind the client's back | [`Rancher::cluster`], [`Rancher::get`], [`Rancher::patch`], [`Rancher::update`], [`Kind`], [`condition`] |
//! | Add nodes | [`Rancher::join_nodes`], [`Rancher::join_node`]; pools build their own, given [`Rancher::seed_machine_config`] |
//! | Wait | [`Rancher::settle`], [`Rancher::wait_for_request`], [`Rancher::wait_for_phase`], [`eventually`] |
//! | See that nothing was lost | [`Rancher::machine_uids`], [`Rancher::finalizers`], [`Rancher::empty_applies`] |
//! | See what was sent | [`Rancher::mark`], [`Rancher::writes_since`], [`Rancher::assert_no_writes_since`] |
//! | Break requests | [`Rancher::inject`] with [`On`] and [`Fault`], [`Rancher::before`], [`Rancher::set_webhook_outage`], [`Rancher::fail_in_webhook`] |
//! | Break or slow a cluster | [`Rancher::hold`] with [`Hold`], [`Rancher::set_health`], [`Rancher::set_down`], [`Rancher::set_timing`] |
//! | Have pods, budgets and add-ons | [`Rancher::attach_workload`]; then [`Workload`], [`Pod`], [`ChartJob`], [`Controller`] |
//! | Test operations | [`Rancher::runs`], [`Rancher::freeze`], [`Rancher::fail_next`], [`Rancher::add_snapshot`], [`Rancher::add_release`] |
//! | Be a standard user | [`Rancher::standard_user`] and [`Workspace::login`]; [`Rancher::grant`] |
//! | Age tokens | [`Rancher::expire_token`], [`Rancher::kubeconfig_tokens`], [`Rancher::rotate_registration_token`] |
//! | Have AWS | [`Aws::start`] and [`Aws::serve`]; then [`Aws::create_group`], [`Aws::instances`], [`Aws::kill`], [`Aws::intercept`] with [`AwsFault`] |
//! | Replace nodes under watch | [`Groups`] for `rke2_node_group` and [`Rack`] for `rke2_node`; then [`Fleet::apply_with`], [`Step`], [`Reaction`] |
//! | Apply `modules/ec2` | [`Module`]; then [`TokenIssuer`] and [`Aws::assume_role_with`] |
//! | Run user data | [`Instance::launch`] or [`Instance::launch_in`], then [`Instance::boot`]; [`Metadata`], [`Instance::start_unit`], [`Instance::cut_power_before`], [`Workload::install_kubelet`] |
//! | Run other programs | [`Tool`], [`Build`], [`Running::spawn`], [`scratch_directory`] |
//!
//! The stand-in serves `/system-agent-install.sh`, which takes the real flags and registers a
//! machine. It needs `CATTLE_AGENT_CONFIG_DIR`, where it keeps `cattle-id` and records its
//! variables in `installer-environment`.
//!
//! `RIG_TERRAFORM`, `RIG_TOFU` and `RIG_PROVIDER` name other binaries to test with.

mod aws;
mod ec2;
mod fleet;
mod harness;
mod module;
mod rancher;
mod rig;
mod stage;
mod workload;

pub use aws::{Aws, AwsCall, AwsFault, GroupInstance};
pub use ec2::{Instance, Metadata};
pub use fleet::{Boot, Fleet, Groups, Rack, Reaction, Step, Tier, node_name};
pub use harness::plan::Plan;
pub use harness::process::scratch_directory;
pub use harness::provider::Build;
pub use harness::run::{Run, Running};
pub use harness::shared::Provider;
pub use harness::tools::{Tool, kubernetes_programs};
pub use harness::workspace::{Cli, Workspace};
pub use harness::{eventually, shared};
pub use module::{Module, TokenIssuer};
pub use rancher::accounts::User;
pub use rancher::controllers::machines::Role;
pub use rancher::faults::{Fault, Injected, On};
pub use rancher::http::Reply;
pub use rancher::json::condition;
pub use rancher::kind::{Kind, MACHINE_CONFIG_KINDS};
pub use rancher::log::{Mark, Request};
pub use rancher::profile::{Behaviour, Profile};
pub use rancher::world::{Event, Health, Hold, Operation, Timing};
pub use rig::{Pod, Rancher, Rig, Workload};
pub use stage::{Harm, Scenario, Stage, Variables, not_run, run_suite};
pub use workload::cluster::Controller;
pub use workload::klipper::ChartJob;
