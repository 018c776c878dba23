//! What a test holds of AWS: one region of one account.

use std::io;
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::fence;
use super::front::{AwsCall, AwsFault, Front};
use super::moto::Moto;
use super::wire::{self, Message, encode_form};
use crate::harness::go;
use crate::harness::run::Running;
use crate::harness::tools::Tool;
use crate::harness::workspace::Workspace;

/// An instance that an autoscaling group launched.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct GroupInstance {
    pub id: String,
    pub group: String,
    /// Its lifecycle state, such as `InService` or `Standby`.
    pub state: String,
    /// False for one that has died and that its group still lists.
    pub running: bool,
    pub image: String,
    /// The version of the launch template that it came from.
    pub version: u64,
    user_data: String,
}

impl GroupInstance {
    pub fn user_data(&self) -> String {
        let bytes = BASE64_STANDARD.decode(&self.user_data).expect("base64");
        // cloud-init unpacks what starts with gzip's magic number.
        let text = match bytes.starts_with(&[0x1f, 0x8b]) {
            true => io::read_to_string(GzDecoder::new(&bytes[..])),
            false => io::read_to_string(&bytes[..]),
        };
        text.expect("user data that is text")
    }
}

/// The text of the first element of this name.
pub(crate) fn element<'a>(xml: &'a str, name: &str) -> &'a str {
    let rest = xml.split_once(&format!("<{name}>")).unwrap_or_default().1;
    rest.split('<').next().unwrap_or_default()
}

/// An AWS that belongs to one test, and ends with its last clone.
///
/// Its methods bypass the front, so they are neither recorded nor hit by faults.
#[derive(Clone)]
pub struct Aws {
    moto: Arc<Moto>,
    front: Arc<Front>,
    account: &'static str,
    region: &'static str,
}

impl Aws {
    pub const ACCOUNT: &str = "123456789012";
    pub const REGION: &str = "eu-west-1";
    /// Two images that moto knows.
    pub const IMAGES: [&str; 2] = ["ami-1e749f67", "ami-785db401"];

    pub fn start() -> Self {
        let moto = Moto::start();
        Self {
            front: Front::start(moto.address).into(),
            moto: moto.into(),
            account: Self::ACCOUNT,
            region: Self::REGION,
        }
    }

    /// Another account or region of the same AWS.
    pub fn elsewhere(&self, account: &'static str, region: &'static str) -> Self {
        Self {
            account,
            region,
            ..self.clone()
        }
    }

    /// `http://127.0.0.1:{port}`, for every service.
    pub fn url(&self) -> String {
        format!("http://{}", self.moto.address)
    }

    /// The variables that point any AWS client here, with keys that are good nowhere else.
    pub fn environment(&self) -> [(&'static str, String); 6] {
        let front = format!("http://{}", self.front.address);
        [
            ("AWS_ENDPOINT_URL", self.url()),
            ("AWS_ENDPOINT_URL_AUTO_SCALING", front),
            ("AWS_REGION", self.region.into()),
            ("AWS_ACCESS_KEY_ID", self.account.into()),
            ("AWS_SECRET_ACCESS_KEY", "not-a-real-secret-key".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }

    /// Gives a workspace that [`environment`](Self::environment).
    pub fn serve(&self, workspace: &Workspace) {
        for (name, value) in self.environment() {
            workspace.env(name, value);
        }
    }

    /// Has a workspace's calls of EC2 and STS recorded and intercepted too.
    pub fn watch_every_call(&self, workspace: &Workspace) {
        workspace.env("AWS_ENDPOINT_URL", format!("http://{}", self.front.address));
    }

    /// What anybody can read from S3.
    pub(super) fn public_object(&self, bucket: &str, key: &str) -> Option<String> {
        let request = Message::new(format!("GET /{bucket}/{key} HTTP/1.1"), "");
        let request = request.with("host", self.moto.address.to_string());
        let reply = wire::exchange(self.moto.address, &request).expect("reach moto");
        (reply.status() == Some(200)).then_some(reply.body)
    }

    /// Runs one AWS provider for all of a workspace's commands, since each start takes a second.
    pub fn attach_provider(&self, workspace: &Workspace) -> Running {
        let mut command = Command::new(Tool::AwsProvider.path());
        command.arg("-debug").env_clear().envs(fence::environment());
        command.envs(self.environment());
        command.envs([("TF_LOG_SDK", "off"), ("TF_LOG_PROVIDER_AWS", "off")]);
        go::tune_cli(command.env("TMPDIR", workspace.home()));
        let mut provider = Running::spawn(&mut command);
        let address = provider.printed_between("TF_REATTACH_PROVIDERS='", "'");
        let address = address.replace("registry.terraform.io/", "");
        workspace.env("TF_REATTACH_PROVIDERS", address);
        provider
    }

    /// Creates a group of a fixed size, and a launch template of the same name.
    #[track_caller]
    pub fn create_group(&self, group: &str, size: usize, image: &str, user_data: &str) {
        self.write_template("CreateLaunchTemplate", group, image, user_data);
        let (size, zone) = (size.to_string(), format!("{}a", self.region));
        let parameters = [
            ("AutoScalingGroupName", group),
            ("LaunchTemplate.LaunchTemplateName", group),
            ("LaunchTemplate.Version", "1"),
            ("MinSize", &size),
            ("MaxSize", &size),
            ("AvailabilityZones.member.1", &zone),
        ];
        self.call("autoscaling", "CreateAutoScalingGroup", &parameters);
    }

    /// Adds a version to the template of such a group, has the group launch from it, and gives its
    /// number.
    #[track_caller]
    pub fn add_version(&self, group: &str, image: &str, user_data: &str) -> u64 {
        let reply = self.write_template("CreateLaunchTemplateVersion", group, image, user_data);
        let version = element(&reply, "versionNumber").parse().expect("a number");
        self.use_version(group, version);
        version
    }

    #[track_caller]
    pub fn use_version(&self, group: &str, version: u64) {
        let parameters = [
            ("AutoScalingGroupName", group),
            ("LaunchTemplate.LaunchTemplateName", group),
            ("LaunchTemplate.Version", &version.to_string()),
        ];
        self.call("autoscaling", "UpdateAutoScalingGroup", &parameters);
    }

    /// Sets both bounds of a group. It scales in from its oldest instance.
    #[track_caller]
    pub fn resize(&self, group: &str, size: usize) {
        let size = size.to_string();
        let parameters = [
            ("AutoScalingGroupName", group),
            ("MinSize", &size),
            ("MaxSize", &size),
        ];
        self.call("autoscaling", "UpdateAutoScalingGroup", &parameters);
    }

    /// The instances of every group, oldest first. One that is terminated and has left is not listed.
    #[track_caller]
    pub fn instances(&self) -> Vec<GroupInstance> {
        serde_json::from_str(&self.ask("instances", "", "")).expect("a list of instances")
    }

    #[track_caller]
    pub fn instances_of(&self, group: &str) -> Vec<GroupInstance> {
        let mut instances = self.instances();
        instances.retain(|instance| instance.group == group);
        instances
    }

    /// Ends an instance behind its group's back. The group replaces it, unless it is on Standby.
    #[track_caller]
    pub fn kill(&self, instance: &str) {
        self.call("ec2", "TerminateInstances", &[("InstanceId.1", instance)]);
    }

    /// Has a group's instances stay `Pending`, `EnteringStandby` or `Terminating` until it has been
    /// described this often. Zero, as at first, also ends what is under way.
    #[track_caller]
    pub fn set_lag(&self, group: &str, descriptions: usize) {
        self.ask("lag", group, &descriptions.to_string());
    }

    /// While it lasts, a group's launches fail for lack of capacity.
    #[track_caller]
    pub fn set_shortage(&self, group: &str, shortage: bool) {
        self.ask("shortage", group, &shortage.to_string());
    }

    /// Makes all that a group has done so far an hour older, its launches included.
    #[track_caller]
    pub fn age_activities(&self, group: &str) {
        self.ask("age", group, "");
    }

    /// Gives a group this many more activities, as a group of spot instances soon has.
    #[track_caller]
    pub fn add_activities(&self, group: &str, count: usize) {
        self.ask("churn", group, &count.to_string());
    }

    /// Drops a group's scaling activities, as AWS does after six weeks.
    #[track_caller]
    pub fn forget_activities(&self, group: &str) {
        self.ask("forget", group, "");
    }

    /// Every call of the autoscaling API by a workspace so far, in order of arrival.
    pub fn calls(&self) -> Vec<AwsCall> {
        self.front.calls()
    }

    /// Runs `hook` before each such call, which meets the fault that it gives. It takes the place of
    /// any earlier hook.
    pub fn intercept(&self, hook: impl FnMut(&AwsCall) -> Option<AwsFault> + Send + 'static) {
        self.front.set_hook(Some(Box::new(hook)));
    }

    pub fn clear_faults(&self) {
        self.front.set_hook(None);
    }

    /// Makes a call of a query API, such as `ec2` or `autoscaling`, and gives the XML of its success.
    #[track_caller]
    pub fn call(&self, service: &str, action: &str, parameters: &[(&str, &str)]) -> String {
        let version = match service {
            "ec2" => "2016-11-15",
            "elasticloadbalancing" => "2015-12-01",
            "iam" => "2010-05-08",
            _ => "2011-01-01",
        };
        let form = encode_form(&[&[("Action", action), ("Version", version)], parameters].concat());
        let request = Message::new("POST / HTTP/1.1", form)
            .with("content-type", "application/x-www-form-urlencoded");
        self.send(service, request)
    }

    /// Makes a call of Systems Manager, such as `PutParameter`.
    #[track_caller]
    pub fn call_ssm(&self, action: &str, input: &serde_json::Value) -> serde_json::Value {
        let request = Message::new("POST / HTTP/1.1", input.to_string())
            .with("content-type", "application/x-amz-json-1.1")
            .with("x-amz-target", format!("AmazonSSM.{action}"));
        serde_json::from_str(&self.send("ssm", request)).expect("a reply in JSON")
    }

    #[track_caller]
    fn write_template(&self, action: &str, name: &str, image: &str, user_data: &str) -> String {
        let user_data = BASE64_STANDARD.encode(user_data);
        let parameters = [
            ("LaunchTemplateName", name),
            ("LaunchTemplateData.ImageId", image),
            ("LaunchTemplateData.InstanceType", "m5.large"),
            ("LaunchTemplateData.UserData", &user_data),
        ];
        self.call("ec2", action, &parameters)
    }

    /// Moto reads the service, the region and the account from a signature, and checks nothing.
    #[track_caller]
    fn send(&self, service: &str, request: Message) -> String {
        let scope = format!("{}/20250101/{}/{service}", self.account, self.region);
        let signature = format!(
            "AWS4-HMAC-SHA256 Credential={scope}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let request = request
            .with("host", self.moto.address.to_string())
            .with("authorization", signature);
        self.moto.must(&request)
    }

    #[track_caller]
    fn ask(&self, what: &str, group: &str, value: &str) -> String {
        let query = encode_form(&[
            ("account", self.account),
            ("region", self.region),
            ("group", group),
            ("value", value),
        ]);
        let request = Message::new(format!("POST /rig/{what}?{query} HTTP/1.1"), "");
        self.moto.must(&request)
    }
}
