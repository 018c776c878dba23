//! The provider's promises, held against drawn steps on every resource.
//!
//! A step is an edit of the configuration, another's write, a fault or an interrupt. Terraform
//! starts slowly and waits take seconds, so one round of plan, apply and plan carries many steps.

mod apply;
mod edits;
mod faults;
mod hcl;
mod losses;
mod model;
mod round;
mod shown;
mod sites;
mod snapshot;
mod state;
mod stats;
mod world;
mod writer;
mod writes;

use std::time::Instant;

use acceptance_tests::{Stage, scenarios};
use fastrand::Rng;

use self::world::World;

scenarios![no_drawn_step_breaks_a_promise];

/// `STEPS` sets the least length, and `SEED` the steps, which differ by Rancher's version.
fn no_drawn_step_breaks_a_promise(stage: &Stage) {
    let number = |name, default| {
        std::env::var(name).map_or(default, |text| text.parse::<usize>().expect("a number"))
    };
    let (steps, seed, profile) = (number("STEPS", 100), number("SEED", 1), stage.profile());
    let mut seeds = Rng::with_seed((seed * 100 + profile as usize) as u64);
    let started = Instant::now();
    let mut world = World::start(stage);

    let mut rounds = 0;
    while world.stats.steps() < steps {
        rounds += 1;
        let broken = world.play(rounds, &mut seeds.fork());
        assert!(
            broken.is_empty(),
            "SEED={seed} on Rancher {}, in round {rounds}:\n{}\n\nThe round's steps:\n{}",
            profile.minor(),
            broken.join("\n"),
            world.stats.latest.join("\n"),
        );
        println!(
            "Rancher {}: {} steps after {:.0?}",
            profile.minor(),
            world.stats.steps(),
            started.elapsed()
        );
    }
    println!(
        "Seed {seed} on Rancher {}, {rounds} rounds: {}",
        profile.minor(),
        world.stats
    );
}
