//! What a run has done and met.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Default)]
pub struct Stats {
    steps: BTreeMap<String, usize>,
    met: BTreeMap<&'static str, usize>,
    /// The steps of the present round.
    pub latest: Vec<String>,
}

impl Stats {
    pub fn step(&mut self, kind: &str, detail: impl fmt::Display) {
        *self.steps.entry(kind.into()).or_default() += 1;
        self.latest.push(format!("{kind}: {detail}"));
    }

    pub fn meet(&mut self, what: &'static str, count: usize) {
        *self.met.entry(what).or_default() += count;
    }

    pub fn steps(&self) -> usize {
        self.steps.values().sum()
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (count, Self { steps, met, .. }) = (self.steps(), self);
        write!(formatter, "{count} steps {steps:#?}, which met {met:#?}")
    }
}
