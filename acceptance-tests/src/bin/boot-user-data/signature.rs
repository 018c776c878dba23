//! Verifies Signature Version 4, as AWS specifies it, for a `POST` to `/`.

use std::collections::BTreeMap;

use aws_lc_rs::{digest, hmac};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};

pub const REGION: &str = "eu-west-1";
pub const ACCESS_KEY: &str = "ASIANOTAREALKEY00000";
/// As long as a real one, and with the same signs.
pub const SECRET_KEY: &str = "not/a+real/secret+key/0123456789abcdefgh";
pub const SESSION_TOKEN: &str = "not/a+real/session+token==";

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const LONGEST_SKEW: SignedDuration = SignedDuration::from_mins(5);

pub struct Request {
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

/// Fails with the name of AWS's error.
pub fn verify(request: &Request, service: &str) -> Result<(), &'static str> {
    let fields = request.header("authorization").strip_prefix(ALGORITHM);
    let fields = fields.ok_or("MissingAuthenticationToken")?.split(',');
    let fields = BTreeMap::from_iter(fields.filter_map(|field| field.trim().split_once('=')));
    let field = |name| fields.get(name).copied().ok_or("IncompleteSignature");

    let stamp = request.header("x-amz-date");
    let time =
        DateTime::strptime("%Y%m%dT%H%M%SZ", stamp).and_then(|it| Offset::UTC.to_timestamp(it));
    let time = time.map_err(|_| "IncompleteSignature")?;
    if Timestamp::now().duration_since(time).abs() > LONGEST_SKEW {
        return Err("RequestExpired");
    }

    let (key_id, claimed_scope) = field("Credential")?.split_once('/').unwrap_or_default();
    if key_id != ACCESS_KEY || request.header("x-amz-security-token") != SESSION_TOKEN {
        return Err("InvalidClientTokenId");
    }

    let signed = field("SignedHeaders")?;
    let names = Vec::from_iter(signed.split(';'));
    let mut required = request.headers.keys().map(String::as_str);
    let is_left_out =
        |name: &str| (name == "host" || name.starts_with("x-amz-")) && !names.contains(&name);
    if !names.is_sorted() || required.any(is_left_out) {
        return Err("IncompleteSignature");
    }

    let line = |name: &&str| {
        let words = Vec::from_iter(request.header(name).split_whitespace());
        format!("{name}:{}\n", words.join(" "))
    };
    let headers = String::from_iter(names.iter().map(line));
    let canonical = format!("POST\n/\n\n{headers}\n{signed}\n{}", sha256(&request.body));
    let scope = format!(
        "{}/{REGION}/{service}/aws4_request",
        time.strftime("%Y%m%d")
    );
    let text = format!("{ALGORITHM}\n{stamp}\n{scope}\n{}", sha256(&canonical));
    let key = (scope.split('/')).fold(format!("AWS4{SECRET_KEY}").into_bytes(), sign);
    if claimed_scope != scope || field("Signature")? != hex(&sign(key, &text)) {
        return Err("SignatureDoesNotMatch");
    }
    Ok(())
}

fn sign(key: Vec<u8>, text: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
    hmac::sign(&key, text.as_bytes()).as_ref().into()
}

fn sha256(text: &str) -> String {
    hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
