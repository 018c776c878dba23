//! What the versions of a launch template hold. EC2's own crate would take longer to build than all
//! the rest, so its one call is made here.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sdk_autoscaling::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sdk_autoscaling::config::http::HttpRequest;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_types::byte_stream::ByteStream;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;
use reqwest::Url;
use roxmltree::{Document, Node};

use super::connection::{Connection, setting};
use super::http::{self, PER_CALL};
use crate::kube::Error;
use crate::rancher::Rancher;
use crate::seal::sha256;

/// As many as one reply holds.
const MOST_VERSIONS: i64 = 200;
const MOST_USER_DATA: u64 = 1 << 20;

/// A digest of what each version makes of an instance.
pub type Contents = BTreeMap<i64, String>;

impl Connection {
    /// Of the newest versions in the range, if it is long.
    pub(super) async fn template_contents(
        &self,
        rancher: &Rancher,
        id: &str,
        versions: RangeInclusive<i64>,
    ) -> Result<Contents, Error> {
        let (first, last) = versions.into_inner();
        let first = first.max(last.saturating_sub(MOST_VERSIONS - 1));
        let mut url = self.ec2_endpoint().await?;
        url.query_pairs_mut().extend_pairs([
            ("Action", "DescribeLaunchTemplateVersions"),
            ("Version", "2016-11-15"),
            ("LaunchTemplateId", id),
            ("MinVersion", &first.to_string()),
            ("MaxVersion", &last.to_string()),
            ("MaxResults", &MOST_VERSIONS.to_string()),
        ]);
        let send = |credentials| async {
            let reply = tokio::time::timeout(PER_CALL, self.get(&url, credentials)).await;
            let late = |_| Error::Unreachable("EC2 did not answer in time".into());
            let (status, body) = reply.map_err(late)??;
            contents(status, &String::from_utf8_lossy(&body))
        };
        self.with_patience(rancher, send).await
    }

    /// Auto Scaling's resolver knows each partition's domain.
    async fn ec2_endpoint(&self) -> Result<Url, Error> {
        let unknown = || Error::Misconfigured(format!("EC2 has no address in {}", self.region()));
        if let Some(url) = setting(&self.config, "EC2", "AWS_ENDPOINT_URL", "endpoint_url") {
            return url.parse().map_err(|_| unknown());
        }
        let place = Params::builder()
            .region(self.region())
            .set_use_fips(self.config.use_fips())
            .set_use_dual_stack(self.config.use_dual_stack());
        let (place, resolver) = (
            place.build().map_err(|_| unknown())?,
            DefaultResolver::new(),
        );
        let endpoint = resolver.resolve_endpoint(&place).await;
        let url = endpoint.map_err(|_| unknown())?;
        let url = url.url().replacen("//autoscaling", "//ec2", 1);
        url.parse().map_err(|_| unknown())
    }

    async fn get(&self, url: &Url, credentials: Credentials) -> Result<(u16, Vec<u8>), Error> {
        let unsigned = |_| Error::Misconfigured("the request to EC2 cannot be signed".into());
        let request = signed(url, self.region(), credentials).map_err(unsigned)?;
        let reply = http::connector(self.ca_bundle.as_deref())?.call(request);
        let mut reply = reply.await.map_err(|error| http::unreachable(&error))?;
        let body = ByteStream::new(reply.take_body()).collect().await;
        let body = body.map_err(|error| http::unreachable(&error))?;
        Ok((reply.status().as_u16(), body.to_vec()))
    }
}

fn signed(
    url: &Url,
    region: &str,
    credentials: Credentials,
) -> Result<HttpRequest, Box<dyn std::error::Error>> {
    let identity = credentials.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("ec2")
        .time(SystemTime::now())
        .settings(SigningSettings::default());
    let plain = SignableRequest::new("GET", url.as_str(), [].into_iter(), SignableBody::empty())?;
    let (signature, _) = sign(plain, &parameters.build()?.into())?.into_parts();
    let mut request = HttpRequest::get(url)?;
    for (name, value) in signature.headers() {
        (request.headers_mut()).try_insert(name.to_owned(), value.to_owned())?;
    }
    Ok(request)
}

fn contents(status: u16, reply: &str) -> Result<Contents, Error> {
    let document = Document::parse(reply).map_err(|_| http::refusal(status, None, None))?;
    let root = document.root();
    let Some(versions) = find(root, "launchTemplateVersionSet").filter(|_| status == 200) else {
        let text = |name| find(root, name)?.text();
        return Err(http::refusal(status, text("Code"), text("Message")));
    };
    let entry = |version: Node| {
        let number = find(version, "versionNumber")?.text()?.parse().ok()?;
        let data = find(version, "launchTemplateData")?;
        // A parameter can name another image at each launch.
        let image = find(data, "imageId").and_then(|image| image.text());
        let is_fixed = !image.is_some_and(|image| image.starts_with("resolve:"));
        is_fixed.then(|| (number, sha256(&canonical(data))))
    };
    Ok(versions.children().filter_map(entry).collect())
}

fn find<'a, 'b>(within: Node<'a, 'b>, name: &str) -> Option<Node<'a, 'b>> {
    within.descendants().find(|one| one.has_tag_name(name))
}

/// Without the tags, which are no reason to replace a node, and without the order of its parts.
fn canonical(element: Node) -> String {
    let parts = element.children().filter(Node::is_element).map(canonical);
    let mut parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
    parts.sort();
    let (name, text) = (element.tag_name().name(), element.text());
    let text = text.unwrap_or_default().trim();
    match name {
        "tagSpecificationSet" => String::new(),
        "userData" => format!("{name}={:?}", unpacked(text).as_deref().unwrap_or(text)),
        _ if parts.is_empty() && text.is_empty() => String::new(),
        _ => format!("{name}={text:?}{parts:?}"),
    }
}

/// Two releases of Terraform may compress one script differently.
fn unpacked(user_data: &str) -> Option<String> {
    let (packed, mut text) = (BASE64_STANDARD.decode(user_data).ok()?, String::new());
    let mut unpacker = GzDecoder::new(&packed[..]).take(MOST_USER_DATA);
    unpacker.read_to_string(&mut text).ok()?;
    (unpacker.limit() > 0).then_some(text)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    fn are_equal(data: [&str; 2]) -> bool {
        let item = |(number, data)| {
            format!(
                "<item><versionNumber>{number}</versionNumber>\
                 <launchTemplateData>{data}</launchTemplateData></item>"
            )
        };
        let items = String::from_iter((1..).zip(data).map(item));
        let reply = format!(
            "<R xmlns=\"ec2\"><launchTemplateVersionSet>{items}</launchTemplateVersionSet></R>"
        );
        let contents = contents(200, &reply).unwrap();
        contents.contains_key(&1) && contents.get(&1) == contents.get(&2)
    }

    fn user_data(text: &str, level: u32) -> String {
        let mut packed = Vec::new();
        let mut packer = GzEncoder::new(text.as_bytes(), Compression::new(level));
        packer.read_to_end(&mut packed).unwrap();
        format!("<userData>{}</userData>", BASE64_STANDARD.encode(packed))
    }

    #[test]
    fn only_what_an_instance_runs_on_makes_two_versions_differ() {
        let image = "<imageId>ami-1</imageId>";
        let tags = "<tagSpecificationSet><item><key>a</key></item></tagSpecificationSet>";
        assert!(are_equal([image, &format!("{tags}\n{image}<monitoring/>")]));
        assert!(are_equal([&user_data("a", 0), &user_data("a", 9)]));
        assert!(!are_equal([&user_data("a", 9), &user_data("b", 9)]));
        assert!(!are_equal([image, "<imageId>ami-2</imageId>"]));
        assert!(!are_equal([image, &format!("{image}<new><a>1</a></new>")]));
        assert!(!are_equal(["<imageId>resolve:ssm:/image</imageId>"; 2]));
    }

    #[test]
    fn a_reply_that_lists_nothing_is_an_error() {
        let error = |code| {
            format!("<Response><Errors><Error><Code>{code}</Code></Error></Errors></Response>")
        };
        let throttled = contents(503, &error("RequestLimitExceeded"));
        assert!(matches!(throttled, Err(Error::Throttled(_))));
        let denied = contents(403, &error("UnauthorizedOperation"));
        assert!(matches!(denied, Err(Error::Misconfigured(_))));
        for page in ["", "<html/>", "{}"] {
            assert!(matches!(contents(200, page), Err(Error::Unreachable(_))));
        }
    }
}
