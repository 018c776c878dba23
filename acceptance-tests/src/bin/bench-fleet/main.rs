//! `cargo bench-fleet`: the release build and the real upstream provider, side by side on the rig.

mod fleet;
mod health;
mod preflight;
mod roll;
mod usage;

use std::time::Duration;

use acceptance_tests::{Build, Provider};
use clap::Parser;

use fleet::{Fleet, Server, Setup};
use usage::{COLUMNS, Usage};

const NEAR: Duration = Duration::from_millis(25);
const FAR: Duration = Duration::from_millis(100);
const OURS: Setup = Setup::Of(Provider::Ours);

#[derive(Parser)]
#[command(about = "Compares this provider with upstream on a fleet of clusters")]
struct Options {
    /// The size of the fleet.
    #[arg(long, default_value_t = 100)]
    clusters: usize,
    /// How often each plan and change runs; the median is shown. A fleet is created once.
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Instead, show how this provider grows to ten times the clusters and ten times the manifest.
    #[arg(long)]
    growth: bool,
    /// Instead, measure the pre-flight check of one large cluster.
    #[arg(long)]
    preflight: bool,
    /// Instead, measure `status` and the health check of one large cluster.
    #[arg(long)]
    health: bool,
    /// Instead, measure a whole roll of a node group, for each of these numbers of workers.
    #[arg(long, value_name = "WORKERS", num_args = 1..)]
    roll: Vec<usize>,
    /// Compare on the Rancher that the RANCHER_* variables name, and not on the stand-in.
    #[arg(long, conflicts_with_all = ["growth", "preflight", "health", "roll"])]
    live: bool,
}

fn main() {
    let options = Options::parse();
    Build::Release.binary();
    if !options.roll.is_empty() {
        print_row("Workers", roll::COLUMNS.map(str::to_owned));
        print_row("---", roll::COLUMNS.map(|_| "---".to_owned()));
        for workers in options.roll {
            print_row(&workers.to_string(), roll::measure(workers));
        }
    } else if options.preflight || options.health {
        let measure = if options.health {
            health::measure
        } else {
            preflight::measure
        };
        print_heading("Work");
        for (work, usage) in measure(options.runs) {
            print_usage(&work, usage);
        }
    } else if options.growth {
        show_growth(&options)
    } else {
        compare(&options)
    }
}

fn compare(options: &Options) {
    let Options {
        clusters,
        runs,
        live,
        ..
    } = *options;
    let server = if live {
        Server::Live
    } else {
        Server::StandIn(NEAR)
    };
    let measure = |setup| {
        eprintln!("Measuring {setup:?}");
        let single = Fleet::create(server, setup, 1, 0).0.plan(runs);
        let (fleet, create) = Fleet::create(server, setup, clusters, 0);
        let usages = [fleet.plan(runs), single, fleet.change_label(runs), create];
        (usages, fleet)
    };
    let upstream = measure(Setup::Of(Provider::Upstream)).0;
    let work = [
        format!("Plan with no changes, {clusters} clusters"),
        "Plan with no changes, 1 cluster".to_owned(),
        format!("Change a label on {clusters} clusters"),
        format!("Create {clusters} custom clusters"),
    ];
    let show = |title, ours: [Usage; 4]| {
        print_heading(title);
        for ((work, upstream), ours) in work.iter().zip(upstream).zip(ours) {
            print_comparison(work, upstream, ours);
        }
    };
    show(
        "Upstream / ours with no token in state",
        measure(Setup::Lean).0,
    );
    let (ours, fleet) = measure(OURS);
    show("Upstream / ours", ours);
    if live {
        return;
    }

    print_heading("The floor, with this provider");
    show_floor(&fleet, clusters, runs);
    print_usage(
        "An apply that changes only `timeouts`, with `-refresh=false`",
        fleet.change_only_state(runs),
    );
}

fn show_floor(fleet: &Fleet, size: usize, runs: usize) {
    let plan_at = |latency| {
        fleet.set_latency(latency);
        fleet.plan(1)
    };
    // In turns, since a machine's speed drifts by more than these differ.
    let round = |_| [plan_at(FAR), plan_at(NEAR), fleet.plan_without_refresh()];
    let rounds = Vec::from_iter((0..runs).map(round));
    let [far, near, floor] =
        [0, 1, 2].map(|kind| Usage::median(rounds.iter().map(|round| round[kind])));
    print_usage(
        &format!("Plan {size} clusters with `-refresh=false`"),
        floor,
    );
    for (latency, usage) in [(NEAR, near), (FAR, far)] {
        let ratio = usage.elapsed.div_duration_f64(floor.elapsed);
        print_usage(
            &format!("With a refresh, at {latency:?} ({ratio:.2}x)"),
            usage,
        );
    }
}

fn show_growth(options: &Options) {
    let Options { clusters, runs, .. } = *options;
    print_heading("Work");
    for size in [clusters, clusters * 10] {
        let (fleet, create) = Fleet::create(Server::StandIn(NEAR), OURS, size, 0);
        print_usage(&format!("Create {size} clusters"), create);
        show_floor(&fleet, size, runs);
    }
    // Ten clusters, so that the provider's share is large enough to measure.
    for config_maps in [100, 1000] {
        let fleet = Fleet::create(Server::StandIn(NEAR), OURS, 10, config_maps).0;
        print_usage(
            &format!("Plan 10 clusters of {config_maps} ConfigMaps"),
            fleet.plan(runs),
        );
        print_usage(
            &format!("Rename those {config_maps} ConfigMaps"),
            fleet.change_label(runs),
        );
    }
}

fn print_heading(title: &str) {
    println!();
    print_row(title, COLUMNS.map(str::to_owned));
    print_row("---", COLUMNS.map(|_| "---".to_owned()));
}

fn print_usage(work: &str, usage: Usage) {
    print_row(
        work,
        usage
            .figures()
            .map(|(figure, decimals)| format!("{figure:.decimals$}")),
    );
}

fn print_comparison(work: &str, upstream: Usage, ours: Usage) {
    let pairs = upstream.figures().into_iter().zip(ours.figures());
    let cells = pairs.map(|((theirs, decimals), (ours, _))| {
        let ratio = (ours > 0.0).then(|| format!(" ({:.1}x)", theirs / ours));
        format!(
            "{theirs:.decimals$} / {ours:.decimals$}{}",
            ratio.unwrap_or_default()
        )
    });
    print_row(work, cells);
}

fn print_row(first: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {first} | {} |", Vec::from_iter(cells).join(" | "));
}
