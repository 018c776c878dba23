//! Whether node groups can reach AWS.

use super::report_line::{Grade, ReportLine};
use crate::aws::{AssumeRole, Settings};
use crate::hcl::Session;
use crate::rancher::Rancher;

/// These stand for the provider's block `aws`, which a command cannot read.
#[derive(clap::Args)]
pub struct AwsOptions {
    /// Try AWS as a node group would, and fail if that does not work
    #[arg(long, conflicts_with = "cluster_id")]
    aws: bool,
    /// Likewise, with this profile
    #[arg(long, conflicts_with = "cluster_id", value_name = "NAME")]
    aws_profile: Option<String>,
    /// Likewise, in this role
    #[arg(long, conflicts_with = "cluster_id", value_name = "ARN")]
    aws_role_arn: Option<String>,
    /// The external id that the role asks for
    #[arg(long, requires = "aws_role_arn", value_name = "ID")]
    aws_external_id: Option<String>,
}

impl AwsOptions {
    /// Unasked, it tries only credentials that the environment names, and a failure is a note.
    pub async fn line(&self, session: &Session, rancher: &Rancher) -> Option<ReportLine> {
        let is_asked = self.aws || self.aws_profile.is_some() || self.aws_role_arn.is_some();
        let signs = ["AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_ROLE_ARN"];
        if !is_asked && signs.iter().all(|name| std::env::var_os(name).is_none()) {
            return None;
        }
        session.aws.configure(Settings {
            profile: self.aws_profile.clone(),
            region: None,
            role: self.aws_role_arn.clone().map(|arn| AssumeRole {
                arn,
                session_name: None,
                external_id: self.aws_external_id.clone(),
            }),
        });
        let tried = async {
            let aws = session.aws.to(None).await?;
            let account = aws.account(rancher).await?;
            let place = format!("node groups use account {account} in {}", aws.region());
            aws.try_groups(rancher).await.map(|()| place)
        };
        let mut line = ReportLine::required("AWS", tried.await, "node groups cannot be managed");
        if line.0 == Grade::Fail && !is_asked {
            line.0 = Grade::Note;
        }
        Some(line)
    }
}
