//! `cargo bench-fleet`: the release build and the real upstream provider, side by side on the rig.

mod fleet;
mod usage;

use acceptance_tests::{Build, Provider};
use clap::Parser;

use fleet::Fleet;
use usage::Usage;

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
}

fn main() {
    let options = Options::parse();
    Build::Release.binary();
    if options.growth {
        show_growth(&options)
    } else {
        compare(&options)
    }
}

fn compare(options: &Options) {
    let Options { clusters, runs, .. } = *options;
    let measure = |provider| {
        eprintln!("Measuring {provider:?}");
        let single = Fleet::create(provider, 1, 0).0.plan(runs);
        let (fleet, create) = Fleet::create(provider, clusters, 0);
        [
            fleet.plan(runs),
            fleet.plan_without_refresh(runs),
            single,
            fleet.change_label(runs),
            create,
        ]
    };
    let (upstream, ours) = (measure(Provider::Upstream), measure(Provider::Ours));
    let work = [
        format!("Plan with no changes, {clusters} clusters"),
        "The same with `-refresh=false`".to_owned(),
        "Plan with no changes, 1 cluster".to_owned(),
        format!("Change a label on {clusters} clusters"),
        format!("Create {clusters} custom clusters"),
    ];
    println!(
        "| Work (upstream / ours, and the ratio) | Seconds | Requests | Provider's peak MB | Provider's CPU seconds |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for ((work, upstream), ours) in work.iter().zip(upstream).zip(ours) {
        let cells = upstream.figures().into_iter().zip(ours.figures()).map(
            |((theirs, decimals), (ours, _))| {
                let ratio = if ours > 0.0 {
                    format!(" ({:.1}x)", theirs / ours)
                } else {
                    String::new()
                };
                format!("{theirs:.decimals$} / {ours:.decimals$}{ratio}")
            },
        );
        println!("| {work} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
}

fn show_growth(options: &Options) {
    let Options { clusters, runs, .. } = *options;
    let row = |work: String, usage: Usage| {
        println!(
            "| {work} | {} |",
            usage
                .figures()
                .map(|(figure, decimals)| format!("{figure:.decimals$}"))
                .join(" | ")
        );
    };
    println!("| Work | Seconds | Requests | Provider's peak MB | Provider's CPU seconds |");
    println!("| --- | --- | --- | --- | --- |");
    for size in [clusters, clusters * 10] {
        let (fleet, create) = Fleet::create(Provider::Ours, size, 0);
        row(format!("Create {size} clusters"), create);
        row(format!("Plan {size} clusters"), fleet.plan(runs));
        row(
            format!("Plan {size} clusters with `-refresh=false`"),
            fleet.plan_without_refresh(runs),
        );
    }
    // Ten clusters, so that the provider's share is large enough to measure.
    for config_maps in [100, 1000] {
        let fleet = Fleet::create(Provider::Ours, 10, config_maps).0;
        row(
            format!("Plan 10 clusters of {config_maps} ConfigMaps"),
            fleet.plan(runs),
        );
        row(
            format!("Rename those {config_maps} ConfigMaps"),
            fleet.change_label(runs),
        );
    }
}
