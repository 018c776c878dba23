//! What one Terraform command cost. Memory and CPU are read from `/proc`, and are 0 without it.

use std::collections::HashMap;
use std::time::Duration;
use std::{fs, thread};

use acceptance_tests::Running;

pub const COLUMNS: [&str; 5] = [
    "Seconds",
    "Requests",
    "Provider's peak MB",
    "Provider's CPU seconds",
    "Terraform's CPU seconds",
];

const SAMPLING: Duration = Duration::from_millis(10);
/// Linux reports CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub elapsed: Duration,
    pub requests: usize,
    /// The largest resident size of any one provider process.
    pub peak_kilobytes: u64,
    /// Of all provider processes together.
    pub cpu_ticks: u64,
    pub terraform_cpu_ticks: u64,
}

impl Usage {
    /// Watches the command's children, which are its providers, until it has succeeded.
    pub fn of(mut terraform: Running) -> Self {
        let (mut peak_kilobytes, mut terraform_cpu_ticks, mut ticks) = (0, 0, HashMap::new());
        while terraform.is_running() {
            for (provider, (kilobytes, cpu)) in
                providers(terraform.id()).filter_map(|provider| Some((provider, sample(provider)?)))
            {
                peak_kilobytes = peak_kilobytes.max(kilobytes);
                ticks.insert(provider, cpu);
            }
            terraform_cpu_ticks =
                sample(terraform.id()).map_or(terraform_cpu_ticks, |(_, cpu)| cpu);
            thread::sleep(SAMPLING);
        }
        let elapsed = terraform.wait().succeeds().elapsed;
        Self {
            elapsed,
            requests: 0,
            peak_kilobytes,
            cpu_ticks: ticks.values().sum(),
            terraform_cpu_ticks,
        }
    }

    /// The run that took the median time.
    pub fn median(runs: impl Iterator<Item = Self>) -> Self {
        let mut runs: Vec<_> = runs.collect();
        runs.sort_by_key(|run| run.elapsed);
        runs.get(runs.len() / 2).copied().unwrap_or_default()
    }

    /// One for each of [`COLUMNS`], with the decimals worth showing.
    pub fn figures(&self) -> [(f64, usize); COLUMNS.len()] {
        [
            (self.elapsed.as_secs_f64(), 2),
            (self.requests as f64, 0),
            (self.peak_kilobytes as f64 / 1024.0, 1),
            (self.cpu_ticks as f64 / TICKS_PER_SECOND, 2),
            (self.terraform_cpu_ticks as f64 / TICKS_PER_SECOND, 2),
        ]
    }
}

/// A child that has yet to run its own program still counts as Terraform, memory and all.
fn providers(parent: u32) -> impl Iterator<Item = u32> {
    let threads = fs::read_dir(format!("/proc/{parent}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: Vec<_> = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let children: Vec<u32> = lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .filter_map(|id| id.parse().ok())
        .collect();
    children.into_iter().filter(|child| {
        fs::read_to_string(format!("/proc/{child}/comm"))
            .is_ok_and(|name| name.starts_with("terraform-provi"))
    })
}

fn sample(process: u32) -> Option<(u64, u64)> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some((
        peak,
        user_and_system
            .filter_map(|ticks| ticks.parse::<u64>().ok())
            .sum(),
    ))
}
