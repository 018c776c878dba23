//! `status`: whether a cluster is healthy, moving, stuck or unreadable. It sends nothing but GET.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Outcome, with_session};
use crate::cluster::diagnosis::{Diagnosis, Verdict};
use crate::cluster::state::require_cluster;
use crate::rancher::Rancher;
use crate::terraform::Result;
use crate::wording::failure;

/// A person is waiting, and an outage is itself the answer.
const TO_FIND: Duration = Duration::from_secs(4);
const TO_READ: Duration = Duration::from_secs(5);
const BETWEEN_LOOKS: Duration = Duration::from_secs(5);
const BETWEEN_REPEATS: Duration = Duration::from_mins(1);

/// Say whether a cluster in the Rancher named by RANCHER_URL and RANCHER_TOKEN_KEY is healthy, and if not, why
///
/// Changes nothing. The exit status is 0 if the cluster is healthy, 1 if it is unreadable, 3 if it
/// is moving, and 4 if it is stuck.
#[derive(clap::Args)]
pub struct Status {
    /// The cluster, as namespace/name or as its c-m-… id
    cluster_id: String,
    /// Print again on each change and once a minute, until the cluster is healthy
    #[arg(long)]
    watch: bool,
    /// Print each report as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self) -> Outcome<ExitCode> {
        let verdict = with_session(async |session| Ok(self.report(&session.briefly()?).await))??;
        Ok(ExitCode::from(match verdict {
            Verdict::Healthy => 0,
            Verdict::Unreadable => 1,
            Verdict::Moving => 3,
            Verdict::Stuck => 4,
        }))
    }

    async fn report(&self, rancher: &Rancher) -> io::Result<Verdict> {
        let mut shown = None::<(Diagnosis, Instant)>;
        loop {
            let found = diagnose(rancher, &self.cluster_id).await;
            // A wrong name or token does not mend itself, but an outage during a watch does.
            let gives_up = found.is_err() && shown.is_none();
            let diagnosis = found.unwrap_or_else(|error| {
                let message = format!("{}. {}", error.summary, error.detail.replace("\n\n", " "));
                let next_step = "Check the cluster's name, RANCHER_URL and RANCHER_TOKEN_KEY.";
                Diagnosis::unreadable(&self.cluster_id, message, next_step)
            });
            let verdict = diagnosis.verdict();
            let is_old_news = |(last, at): &(Diagnosis, Instant)| {
                last.is_like(&diagnosis) && at.elapsed() < BETWEEN_REPEATS
            };
            if !shown.as_ref().is_some_and(is_old_news) {
                self.print(&diagnosis)?;
                shown = Some((diagnosis, Instant::now()));
            }
            if !self.watch || gives_up || verdict == Verdict::Healthy {
                return Ok(verdict);
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }

    fn print(&self, diagnosis: &Diagnosis) -> io::Result<()> {
        let mut out = io::stdout().lock();
        match (self.json, self.watch) {
            (true, _) => writeln!(out, "{}", diagnosis.to_json()),
            (false, true) => writeln!(out, "{:.0}\n{diagnosis}", Timestamp::now()),
            (false, false) => write!(out, "{diagnosis}"),
        }
    }
}

pub async fn diagnose(rancher: &Rancher, cluster_id: &str) -> Result<Diagnosis> {
    let cluster = require_cluster(&rancher.renewed(TO_FIND), cluster_id).await?;
    let diagnosis = Diagnosis::read(&rancher.renewed(TO_READ), cluster).await;
    diagnosis.map_err(|error| failure(format!("read cluster {cluster_id}"), &error))
}
