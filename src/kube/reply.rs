//! From a reply that is not a success to the [`Error`] that it stands for.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::{Value as Json, json};

use super::{Error, Request, redact, text};

/// How Rancher, etcd and etcd's client each say it, with a status that otherwise means an outage.
const TOO_LARGE: [&str; 3] = [
    "http: request body too large",
    "etcdserver: request is too large",
    "trying to send message larger than max",
];

impl Error {
    /// Sorts a reply that is not a success. `body` is the one that [`explained`] gives.
    pub(super) fn from_reply(
        request: &Request,
        status: StatusCode,
        retry_after: Option<Duration>,
        body: &Json,
    ) -> Self {
        let raw = text(&body["message"]);
        let message = match redact(raw) {
            said if said.is_empty() => format!("{request} answered {status}"),
            said => said,
        };
        let from_webhook = raw.starts_with("admission webhook");
        match status.as_u16() {
            300..=399 => Self::Misconfigured(format!(
                "{request} answered with a redirect, which is never followed with the token; set \
                 api_url (RANCHER_URL) to Rancher's own https address"
            )),
            // Rancher's webhook uses 401 for a cloud credential that the user cannot read.
            401 if from_webhook => Self::Invalid(format!(
                "{message} (the token is valid, but its user may not read the cloud credential)"
            )),
            401 => Self::Unauthorized,
            403 if raw.contains("system:unauthenticated")
                || raw.contains("system:cattle:error") =>
            {
                Self::Unauthorized
            }
            403 => Self::Forbidden(message),
            404 => Self::from_not_found(request, body, message),
            409 if body["reason"] == "AlreadyExists" || body["code"] == "AlreadyExists" => {
                Self::AlreadyExists(message)
            }
            409 => Self::Conflict(message),
            500 if let Some(failure) = Self::from_webhook(raw) => failure,
            500 if raw.contains(" operation does not apply") => Self::Invalid(format!(
                "an admission webhook answered with a patch that does not fit the request, so \
                 nothing was stored: {message}"
            )),
            500 if TOO_LARGE.iter().any(|limit| raw.contains(limit)) => Self::Invalid(message),
            501 => Self::NotServed(message),
            500 | 502 | 504 if retry_after.is_none() => request.in_doubt(message),
            408 | 429 | 500..=599 => Self::Transient {
                message,
                retry_after,
            },
            _ => match unknown_fields(raw) {
                fields if !fields.is_empty() => Self::UnknownFields(fields),
                _ if status == StatusCode::UNPROCESSABLE_ENTITY
                    && raw.starts_with("the server rejected our request") =>
                {
                    Self::Unpatchable
                }
                _ => Self::Invalid(message),
            },
        }
    }

    /// A 500 that a webhook chose to give, as opposed to its being out of reach.
    ///
    /// Rancher's sends the whole AdmissionReview, request first, of which Kubernetes quotes 2 KiB.
    fn from_webhook(raw: &str) -> Option<Self> {
        const CACHE_RACES: [&str; 2] = ["still exists", "failed to get secret"];
        let reason = if raw.starts_with("admission webhook") {
            redact(raw)
        } else {
            let (_, quoted) = raw.split_once("failed to call webhook: an error on the server (")?;
            if !quoted.starts_with(r#""{\"kind\":\"AdmissionReview\""#) {
                return None;
            }
            let Some(reason) = reason_in_review(quoted) else {
                return Some(Self::WebhookFailed);
            };
            redact(&reason)
        };
        Some(if CACHE_RACES.iter().any(|race| reason.contains(race)) {
            Self::transient(reason)
        } else {
            Self::Invalid(reason)
        })
    }

    fn from_not_found(request: &Request, body: &Json, message: String) -> Self {
        let from_kubernetes = body["kind"] == "Status";
        let from_rancher = body["type"] == "error";
        let about_the_object = if request.is_kubernetes() {
            from_kubernetes && body["details"]["name"] == request.last_segment()
        } else {
            from_rancher
        };
        if about_the_object {
            Self::NotFound(message)
        } else if from_kubernetes || from_rancher || request.optional {
            Self::NotServed(message)
        } else {
            Self::Unreachable(format!(
                "{request} answered 404 from something other than Rancher's API; check api_url \
                 (RANCHER_URL) and the ingress in front of Rancher"
            ))
        }
    }
}

/// The message of the AdmissionReview that `quoted` starts with; `None` unless it is whole.
fn reason_in_review(quoted: &str) -> Option<String> {
    let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
    let review: Json = serde_json::from_str(&strings.next()?.ok()?).ok()?;
    let message = review["response"]["status"]["message"].as_str();
    message.map(str::to_owned)
}

/// A failure's body, with the server's reason as its `message`. The proxy to downstream clusters
/// gives that as `Message`, or as plain text. A gateway's HTML says no more than its status.
pub(super) fn explained(
    request: &Request,
    status: StatusCode,
    body: Option<Json>,
    bytes: &[u8],
) -> Json {
    let plain = str::from_utf8(bytes).unwrap_or_default().trim();
    match body {
        Some(body) if body["Code"].is_object() => {
            json!({"type": "error", "message": body["Message"]})
        }
        Some(body) => body,
        None if plain.starts_with(char::is_alphabetic) => {
            json!({"message": format!("{request} answered {status}: {plain}")})
        }
        None => Json::Null,
    }
}

/// The names in a strict decoding error. What comes before them quotes the whole object.
fn unknown_fields(message: &str) -> Vec<String> {
    let Some((_, list)) = message.rsplit_once("strict decoding error: ") else {
        return Vec::new();
    };
    let names = list.split("unknown field \"").skip(1);
    names
        .filter_map(|rest| Some(rest.split_once('"')?.0.to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(path: &str, status: u16, body: &str) -> Error {
        let request = Request::get(path.split('/'));
        let status = StatusCode::from_u16(status).unwrap();
        let parsed = serde_json::from_str(body).ok();
        let body = explained(&request, status, parsed, body.as_bytes());
        Error::from_reply(&request, status, None, &body)
    }

    fn reply(status: u16, body: Json) -> Error {
        let path = "k8s/clusters/local/apis/g/v1/things/demo";
        sorted(path, status, &body.to_string())
    }

    #[test]
    fn only_a_status_that_names_the_object_means_gone() {
        let named = json!({"kind": "Status", "details": {"name": "demo"}});
        assert!(matches!(reply(404, named), Error::NotFound(_)));
        for body in [
            Json::Null,
            json!({"message": "no route matched"}),
            json!({"kind": "Status", "details": {}}),
            json!({"kind": "Status", "details": {"name": "fleet-default"}}),
            json!({"type": "error", "code": "NotFound"}),
        ] {
            let error = reply(404, body.clone());
            assert!(!matches!(error, Error::NotFound(_)), "{body}");
        }
    }

    #[test]
    fn a_strict_error_yields_field_names_and_nothing_of_the_object() {
        let message = r#" "" is invalid: patch: Invalid value: "{\"manifest\":\"hunter2\"}": strict decoding error: unknown field "spec.a", unknown field "spec.b[0].c""#;
        assert_eq!(
            reply(422, json!({"message": message})),
            Error::UnknownFields(vec!["spec.a".into(), "spec.b[0].c".into()])
        );
    }

    #[test]
    fn a_webhooks_own_500_is_an_outage_only_for_a_stale_cache() {
        let failed = |body: &str| {
            let message = format!(
                "Internal error occurred: failed calling webhook \"x\": failed to call webhook: an \
                 error on the server ({}) has prevented the request from succeeding",
                json!(body)
            );
            reply(500, json!({"message": message}))
        };
        let review = |reason: &str| {
            let response = json!({"status": {"message": reason}});
            format!(r#"{{"kind":"AdmissionReview","request":"hunter2","response":{response}}}"#)
        };
        let denied = |reason: &str| {
            let message = format!("admission webhook \"x\" denied the request: {reason}");
            reply(500, json!({"message": message}))
        };

        assert_eq!(
            failed(&review("no slice")),
            Error::Invalid("no slice".into())
        );
        assert!(matches!(denied("no slice"), Error::Invalid(_)));
        for race in ["the secret s still exists", "failed to get secret: s"] {
            assert!(failed(&review(race)).is_transient() && denied(race).is_transient());
        }
        assert_eq!(failed(&review("no slice")[..50]), Error::WebhookFailed);
        assert!(failed("no endpoints available").is_transient());
    }

    #[test]
    fn the_downstream_proxy_is_understood() {
        let sorted = |status, body: &str| sorted("k8s/clusters/c-m-a/version", status, body);
        let refusal = |user: &str| {
            let message = format!("forbidden: User \"{user}\" cannot get resource");
            json!({"Code": {"Status": 403}, "Message": message}).to_string()
        };
        assert_eq!(
            sorted(403, &refusal("system:unauthenticated")),
            Error::Unauthorized
        );
        assert!(matches!(sorted(403, &refusal("u-a")), Error::Forbidden(_)));
        let missing = r#"{"Code": {"Status": 404}, "Message": "cluster not found"}"#;
        assert!(matches!(sorted(404, missing), Error::NotServed(_)));
        assert!(!sorted(500, "http: request body too large\n").is_transient());
        assert!(!sorted(500, r#"{"message": "etcdserver: request is too large"}"#).is_transient());

        for (body, ending) in [
            (
                "cluster agent disconnected\n",
                ": cluster agent disconnected",
            ),
            (
                "cannot send {\"a\": \"hunter2\"}\nhunter2",
                ": cannot send (hidden)",
            ),
            ("<html>hunter2</html>", "500 Internal Server Error"),
        ] {
            let error = sorted(500, body);
            assert!(
                error.is_transient() && error.to_string().ends_with(ending),
                "{error}"
            );
        }
    }

    #[test]
    fn a_webhook_401_does_not_blame_the_token() {
        let denied =
            json!({"message": "admission webhook \"x\" denied the request without explanation"});
        assert!(matches!(reply(401, denied), Error::Invalid(_)));
        assert_eq!(reply(401, Json::Null), Error::Unauthorized);
    }
}
