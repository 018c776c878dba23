//! What STS checks of a web identity, which moto does not. It follows the IAM User Guide's pages on
//! OIDC providers, OpenID Connect Discovery 1.0 and RFC 7515.

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Aws;
use super::account::element;
use crate::rancher::json::Json;

impl Aws {
    /// The token's claims, if the documents that this issuer publishes in S3 verify it.
    pub fn verify_token(&self, issuer: &str, token: &str) -> Result<Value, &'static str> {
        let discovery = self.published(&format!("{issuer}/.well-known/openid-configuration"))?;
        let (signed, signature) = token.rsplit_once('.').ok_or("it is no token")?;
        let (header, claims) = signed.split_once('.').ok_or("it is no token")?;
        let header = parse(header);
        let algorithms = discovery["id_token_signing_alg_values_supported"].items();
        if discovery["issuer"] != issuer || !algorithms.contains(&header["alg"]) {
            return Err("the discovery document does not fit");
        }
        let keys = self.published(discovery["jwks_uri"].text())?;
        let key = keys["keys"]
            .items()
            .iter()
            .find(|key| key["kid"] == header["kid"]);
        let key = key.ok_or("its key is not published")?;
        let (n, e) = (decode(key["n"].text()), decode(key["e"].text()));
        RsaPublicKeyComponents { n, e }
            .verify(
                &RSA_PKCS1_2048_8192_SHA256,
                signed.as_bytes(),
                &decode(signature),
            )
            .map_err(|_| "its signature is wrong")?;
        Ok(parse(claims))
    }

    /// Whether `AssumeRoleWithWebIdentity` would succeed.
    pub fn assume_role_with(&self, role_arn: &str, token: &str) -> Result<(), &'static str> {
        let issuer = parse(token.split('.').nth(1).unwrap_or_default())["iss"].clone();
        let host = issuer.text().trim_start_matches("https://");
        let provider = format!("arn:aws:iam::{}:oidc-provider/{host}", Self::ACCOUNT);
        if !(self.call("iam", "ListOpenIDConnectProviders", &[])).contains(&provider) {
            return Err("IAM does not know its issuer");
        }
        let claims = self.verify_token(issuer.text(), token)?;
        let named = [("OpenIDConnectProviderArn", provider.as_str())];
        let known = self.call("iam", "GetOpenIDConnectProvider", &named);
        let audience = &claims["aud"][0];
        let name = role_arn.rsplit('/').next().unwrap_or_default();
        let role = self.call("iam", "GetRole", &[("RoleName", name)]);
        let policy = percent_decode_str(element(&role, "AssumeRolePolicyDocument"));
        let policy = policy.decode_utf8_lossy().replace("&quot;", "\"");
        let policy: Value = serde_json::from_str(&policy).expect("a trust policy");
        let holds = |(key, wanted): (&String, &Value)| match key.strip_prefix(host) {
            Some(":aud") => wanted == audience,
            Some(":sub") => *wanted == claims["sub"],
            _ => false,
        };
        let allows = |statement: &Value| {
            statement["Effect"] == "Allow"
                && statement["Action"] == "sts:AssumeRoleWithWebIdentity"
                && statement["Principal"]["Federated"] == *provider
                && statement["Condition"]["StringEquals"].fields().all(holds)
        };
        let is_allowed = known.contains(&format!(">{}<", audience.text()))
            && element(&role, "Arn") == role_arn
            && policy["Statement"].items().iter().any(allows);
        is_allowed.then_some(()).ok_or("the role does not trust it")
    }

    /// Without credentials, from `https://BUCKET.s3.REGION.amazonaws.com/KEY`.
    fn published(&self, url: &str) -> Result<Value, &'static str> {
        let suffix = format!(".s3.{}.amazonaws.com/", Self::REGION);
        let place = url
            .strip_prefix("https://")
            .and_then(|it| it.split_once(&suffix));
        let (bucket, key) = place.ok_or("its issuer is not in S3")?;
        let text = self.public_object(bucket, key);
        serde_json::from_str(&text.ok_or("a document is not public")?).map_err(|_| "it is no JSON")
    }
}

fn decode(text: &str) -> Vec<u8> {
    BASE64_URL_SAFE_NO_PAD.decode(text).unwrap_or_default()
}

fn parse(part: &str) -> Value {
    serde_json::from_slice(&decode(part)).unwrap_or_default()
}
