//! `check`: whether the provider's assumptions hold on one Rancher. It only reads.

mod aws;
mod report_line;

use std::io::{self, Write};
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::status::diagnose;
use super::{Outcome, with_session};
use crate::cluster::checks::CheckId;
use crate::cluster::checks::preflight::{PreflightFinding, inspect_restart};
use crate::cluster::diagnosis::{Diagnosis, Verdict};
use crate::cluster::plan::IgnoredBudgets;
use crate::hcl::Session;
use crate::kube::{Error, Lookup};
use crate::rancher::secret::SECRET;
use crate::rancher::{
    CLUSTER, Cluster, DEFAULT_NAMESPACE, Distribution, Machines, Rancher, Version, registration,
};
use crate::terraform::Result;
use crate::wording::{counted, failure};
use report_line::{Grade, ReportLine, agent_tls_line, finalizer_lines, version_lines};

/// A person is waiting, and an outage is itself a finding.
const PER_QUESTION: Duration = Duration::from_secs(10);
const CLUSTERS_AT_ONCE: usize = 8;

/// Report on the Rancher named by RANCHER_URL and RANCHER_TOKEN_KEY, changing nothing
///
/// Checks its version, the routes that the token can use, whether any cluster is stuck or lacks
/// its finalizers, and the AWS credentials in the environment. It prints what needs attention. The exit status is 1 if any line says FAIL.
#[derive(clap::Args)]
pub struct Check {
    /// Run the pre-flight check of this cluster instead, given as namespace/name or as its c-m-… id
    cluster_id: Option<String>,
    /// The version that it is to be upgraded to
    #[arg(long, requires = "cluster_id", value_name = "VERSION", value_parser = parse_version)]
    kubernetes_version: Option<String>,
    /// A disruption budget to ignore. The name may end in *
    #[arg(long, requires = "cluster_id", value_name = "NAMESPACE/NAME", value_parser = IgnoredBudgets::parse_entry)]
    ignore_budget: Vec<String>,
    /// Also print the checks that passed, and how this version of Rancher behaves
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    aws: aws::AwsOptions,
}

impl Check {
    pub fn run(self) -> Outcome {
        let ignored = IgnoredBudgets(self.ignore_budget);
        let version = self.kubernetes_version.as_deref();
        let findings = with_session(async |session| match &self.cluster_id {
            Some(id) => {
                let rancher = &session.briefly()?;
                let found = inspect_restart(rancher, id, version, &ignored).await?;
                let stuck = stuck_line(Grade::Fail, id, &diagnose(rancher, id).await?);
                Ok(stuck.into_iter().chain(preflight_lines(found)).collect())
            }
            None => {
                let mut lines = probe(session).await?;
                let rancher = session.briefly()?.renewed(PER_QUESTION);
                lines.extend(self.aws.line(session, &rancher).await);
                Ok(lines)
            }
        })?;
        let mut out = io::stdout().lock();
        let is_shown =
            |line: &&ReportLine| self.verbose || self.cluster_id.is_some() || line.0 != Grade::Ok;
        for ReportLine(grade, subject, detail) in findings.iter().filter(is_shown) {
            writeln!(out, "{:<6}{subject:<21}{detail}", grade.label())?;
        }
        match findings.iter().filter(|line| !is_shown(line)).count() {
            0 => {}
            all if all == findings.len() => writeln!(
                out,
                "Nothing needs attention. Use --verbose to list the {all} checks."
            )?,
            others => writeln!(
                out,
                "The other {others} checks passed. Use --verbose to list them."
            )?,
        }
        match findings.iter().filter(|line| line.0 == Grade::Fail).count() {
            0 => Ok(()),
            failed => Err(format!("{} failed", counted(failed, "check")).into()),
        }
    }
}

async fn probe(session: &Session) -> Result<Vec<ReportLine>> {
    let probe = Probe(session.briefly()?);
    let url = probe.0.url().as_str().trim_end_matches('/');
    let user = probe.ask().user_id().await.map(str::to_owned);
    let user = user.map_err(|error| failure(format!("log in to {url}"), &error))?;

    let mut findings = vec![ReportLine::ok("Login", format!("{user} at {url}"))];
    match probe.ask().version().await {
        Ok(version) => findings.extend(version_lines(version)),
        Err(error) => findings.push(ReportLine::fail("Version", error.to_string())),
    }
    findings.extend(probe.server_routes().await);
    match probe.ask().list(CLUSTER, None, None).await {
        Ok(listing) => {
            let clusters = listing.objects.into_iter().map(Cluster).collect();
            findings.extend(probe.clusters(clusters, listing.filtered).await);
        }
        Err(error) => findings.push(ReportLine::fail("List clusters", error.to_string())),
    }
    Ok(findings)
}

struct Probe(Rancher);

impl Probe {
    fn ask(&self) -> Rancher {
        self.0.renewed(PER_QUESTION)
    }

    async fn norman(&self, collection: &str) -> Result<String, Error> {
        self.ask().try_collection(collection).await?;
        Ok(format!("through /v3/{collection}"))
    }

    async fn api_tokens(&self) -> ReportLine {
        const SUBJECT: &str = "API tokens";
        if self.ask().key_manages_tokens().await == Ok(false) {
            let limit = "/v3/tokens does not know an ext/ key before 2.15, so the kubeconfigs of \
                         a cluster with an authorized endpoint cannot be revoked";
            return ReportLine::note(SUBJECT, limit);
        }
        let loss = "kubeconfig tokens cannot be renewed or revoked";
        ReportLine::required(SUBJECT, self.norman("tokens").await, loss)
    }

    async fn server_routes(&self) -> Vec<ReportLine> {
        let rancher = self.ask();
        let releases = async {
            let releases = rancher.releases(Distribution::Rke2).await?;
            Ok(counted(releases.0.len(), "RKE2 release"))
        };
        // Asking for a name that does not exist shows the right without reading anybody's secret.
        let secrets = async {
            let missing = SECRET.named(DEFAULT_NAMESPACE, "terraform-provider-rke2-check");
            match rancher.get(&missing).await {
                Ok(_) | Err(Error::NotFound(_)) => {
                    Ok(format!("in {DEFAULT_NAMESPACE}, {}", route_taken(false)))
                }
                Err(error) => Err(error),
            }
        };
        let (url, distrust, releases, tokens, credentials, secrets) = tokio::join!(
            rancher.setting("server-url"),
            rancher.agent_distrust(),
            releases,
            self.api_tokens(),
            self.norman("cloudcredentials"),
            secrets
        );
        let no_commands = "Rancher cannot make node commands";
        vec![
            match url {
                Ok(url) if url.is_empty() => ReportLine::fail(
                    "Server URL",
                    format!("{no_commands} until server-url is set"),
                ),
                url => ReportLine::required("Server URL", url, no_commands),
            },
            agent_tls_line(distrust),
            ReportLine::optional(
                "Release list",
                releases,
                "plans cannot warn of settings that Rancher drops",
            ),
            tokens,
            ReportLine::optional("Cloud credentials", credentials, "they cannot be managed"),
            ReportLine::optional(
                "Read secrets",
                secrets,
                "secrets in fleet-default cannot be refreshed or changed",
            ),
        ]
    }

    async fn clusters(&self, mut clusters: Vec<Cluster>, is_filtered: bool) -> Vec<ReportLine> {
        clusters.retain(|cluster| cluster.is_provisioned_by_rancher() && !cluster.is_terminating());
        let count = counted(clusters.len(), "RKE2 or K3s cluster");
        let detail = format!("{count} {}", route_taken(is_filtered));
        let mut lines = vec![ReportLine::ok("List clusters", detail)];
        match clusters.iter().find(|one| !one.management_id().is_empty()) {
            Some(cluster) => lines.extend(self.cluster_routes(cluster).await),
            None => lines.push(ReportLine::note(
                "Cluster routes",
                "not tried: run this again once the token has a cluster",
            )),
        }
        lines.extend(finalizer_lines(&clusters));
        lines.extend(self.stuck_clusters(clusters).await);
        lines
    }

    /// Only notes, so that a pipeline which starts with this check can still apply the repair.
    async fn stuck_clusters(&self, clusters: Vec<Cluster>) -> Vec<ReportLine> {
        let line = async |cluster: Cluster| {
            let id = cluster.reference().to_string();
            stuck_line(
                Grade::Note,
                &id,
                &Diagnosis::read(&self.ask(), cluster).await.ok()?,
            )
        };
        let lines = stream::iter(clusters).map(line).buffered(CLUSTERS_AT_ONCE);
        lines.filter_map(async |line| line).collect().await
    }

    /// A list that is cut down to nothing looks like a cluster without machines.
    async fn machines(&self, cluster: &Cluster, listed: Result<Machines, Error>) -> ReportLine {
        const SUBJECT: &str = "Machines";
        const LOSS: &str = "the safety checks must assume the worst";
        let machines = match listed {
            Ok(machines) => machines,
            Err(error) => return ReportLine::required(SUBJECT, Err(error), LOSS),
        };
        let (count, route) = (machines.all.len(), route_taken(machines.may_be_incomplete));
        let seen = format!("{count} in {} {route}", cluster.reference());

        let doubt = match self.ask().unlisted_nodes(cluster, &machines).await {
            Ok(hidden) if hidden.is_empty() => return ReportLine::ok(SUBJECT, seen),
            Ok(hidden) => format!("which leaves out {}", counted(hidden.len(), "node")),
            Err(_) => "which may leave some out".to_owned(),
        };
        ReportLine::note(SUBJECT, format!("{seen}, {doubt}: {LOSS}"))
    }

    /// The routes whose rights come with a cluster, tried on one.
    async fn cluster_routes(&self, cluster: &Cluster) -> Vec<ReportLine> {
        let (rancher, reference) = (self.ask(), cluster.reference());
        let token = registration::id(cluster.management_id(), registration::DEFAULT_NAME);
        let (read, control_plane, machines, nodes, token) = tokio::join!(
            rancher.get(&reference),
            rancher.control_plane(cluster),
            rancher.machines(cluster),
            rancher.nodes(cluster.management_id()),
            rancher.refresh_registration_token(&token),
        );
        let proxied = format!("{reference} {}", route_taken(false));
        let machines = self.machines(cluster, machines).await;
        let nodes = nodes.map(|nodes| format!("{} in {reference} through /v3/nodes", nodes.len()));
        let route = format!("{reference} through /v3/{}", registration::COLLECTION);
        let blank = Error::Invalid(format!("the token of {reference} has no commands"));
        let token = token.and_then(|token| token.map(|_| route).ok_or(blank));
        vec![
            ReportLine::required(
                "Read a cluster",
                read.map(|_| proxied.clone()),
                "clusters cannot be managed",
            ),
            ReportLine::optional(
                "Control plane",
                control_plane.and_then(Lookup::certain).map(|_| proxied),
                "waits fall back on the cluster's conditions",
            ),
            machines,
            ReportLine::optional("Nodes", nodes, "rke2_cluster_sync cannot be used"),
            ReportLine::optional("Registration token", token, "there is no node command"),
        ]
    }
}

fn route_taken(is_filtered: bool) -> &'static str {
    if is_filtered {
        "through /v1, cut down to what this user may see"
    } else {
        "through /k8s/clusters/local"
    }
}

fn stuck_line(grade: Grade, id: &str, diagnosis: &Diagnosis) -> Option<ReportLine> {
    let cause = (diagnosis.problems.first()).filter(|_| diagnosis.verdict() == Verdict::Stuck)?;
    let detail = format!(
        "{id} is stuck. {} For the next step, run `terraform-provider-rke2 status {id}`.",
        cause.message
    );
    Some(ReportLine(grade, "Status", detail))
}

fn preflight_lines(found: Vec<PreflightFinding>) -> Vec<ReportLine> {
    if found.is_empty() {
        let detail = "nothing blocks a restart of the cluster's nodes";
        return vec![ReportLine::ok("Pre-flight", detail)];
    }
    let line = |found: PreflightFinding| {
        let fails = found.blocks || found.id == CheckId::Unchecked;
        let grade = if fails { Grade::Fail } else { Grade::Note };
        ReportLine(grade, found.id.name(), found.message)
    };
    found.into_iter().map(line).collect()
}

fn parse_version(text: &str) -> Result<String, String> {
    Version::check(text).map(|()| text.into())
}
