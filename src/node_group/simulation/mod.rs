//! Drawn histories of a node group, run through the real planners and checks.
//!
//! `world` is the truth and holds every write to the promises, without the code under test. `view`
//! shows it as AWS and Rancher would, `terraform` plans and applies, and `history` draws what happens.
//! `HISTORIES` sets how many are run and `SEED` the first, and a failure prints its seed and events.

mod history;
mod terraform;
mod view;
mod world;

use std::collections::BTreeMap;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"))
}

#[test]
fn no_history_breaks_a_promise() {
    let (first, mut totals) = (setting("SEED", 0), BTreeMap::new());
    let histories = setting("HISTORIES", 1_000);
    for seed in first..first + histories {
        for (what, count) in history::play(seed) {
            *totals.entry(what).or_insert(0) += count;
        }
    }
    println!("{totals:#?}");
    // A promise about something that never happens is not tested.
    for what in [
        "set aside",
        "remove",
        "removed in turn",
        "returned",
        "terminate",
        "killed",
        "destroyed",
        "recovered",
    ] {
        assert!(
            histories < 1_000 || totals.contains_key(what),
            "no history had: {what}"
        );
    }
}
