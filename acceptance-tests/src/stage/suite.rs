//! Runs portable tests on a real Rancher, or on the chosen versions of the stand-in.

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

use super::Stage;
use super::not_run::NotRun;
use crate::harness::test_threads;
use crate::rancher::profile::Profile;

const LIVE_FLAG: &str = "--live";
/// Each test has a cluster or two of its own.
const LIVE_THREADS: usize = 2;

/// A test that runs on either server.
#[derive(Clone, Copy)]
pub struct Scenario {
    /// Its module's path and its own name.
    pub name: &'static str,
    pub body: fn(&Stage),
}

/// Lists a module's scenarios as its constant `SCENARIOS`, and makes each a test on the stand-in.
#[macro_export]
macro_rules! scenarios {
    ($($body:ident),* $(,)?) => {
        pub const SCENARIOS: &[$crate::Scenario] = &[$($crate::Scenario {
            name: concat!(module_path!(), "::", stringify!($body)),
            body: $body,
        }),*];

        mod stand_in {
            $(#[test]
            fn $body() {
                let stage = $crate::Stage::stand_in($crate::Profile::default());
                assert_eq!(stage.play(super::$body), None, "the stand-in lacks something");
            })*
        }
    };
}

/// The `main` of a test binary. It takes the usual arguments, and `--live`.
pub fn run_suite(modules: &[&[Scenario]]) -> ExitCode {
    let (live, arguments): (Vec<_>, Vec<_>) =
        std::env::args().partition(|argument| argument == LIVE_FLAG);
    let servers = match live.as_slice() {
        [] => Profile::chosen_or(&[Profile::default()])
            .into_iter()
            .map(Some)
            .collect(),
        _ => vec![None],
    };
    let scenarios = modules.concat();
    let trials = servers
        .into_iter()
        .flat_map(|server| scenarios.iter().map(move |one| trial(*one, server)));
    let mut arguments = Arguments::from_iter(arguments);
    let threads = if live.is_empty() {
        test_threads()
    } else {
        LIVE_THREADS
    };
    arguments.test_threads.get_or_insert(threads);
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

fn trial(scenario: Scenario, stand_in: Option<Profile>) -> Trial {
    let name = scenario.name.trim_start_matches("portable::");
    let server = stand_in.map_or("live", Profile::minor);
    Trial::ignorable_test(format!("{name}@{server}"), move || {
        let stage = match stand_in {
            Some(profile) => Stage::stand_in(profile),
            None => Stage::live(&std::env::vars().collect()),
        };
        Ok(match stage.play(scenario.body) {
            None => Completion::Completed,
            Some(lack) => Completion::ignored_with(format!("not run: {lack}")),
        })
    })
}

impl Stage {
    /// Runs a scenario, and gives the reason if it could not be run. A failure goes on unwinding.
    pub fn play(self, body: fn(&Self)) -> Option<String> {
        let cause = panic::catch_unwind(AssertUnwindSafe(|| body(&self))).err()?;
        match cause.downcast::<NotRun>() {
            Ok(lack) => Some(lack.0),
            Err(failure) => panic::resume_unwind(failure),
        }
    }
}
