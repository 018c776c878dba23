//! The provider block, and the `RANCHER_*` variables that stand in for it.

use std::time::Duration;

use reqwest::Url;

use crate::fields::duration;
use crate::kube::{Endpoint, Trust};
use crate::terraform::Presence::Optional;
use crate::terraform::{Block, Diagnostic, Diagnostics, Result, Value};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const BOOTSTRAP: &str = "This provider does not set Rancher up, so only `false` is accepted. Keep \
                         `rancher2_bootstrap` with its own provider block, and give this one its \
                         `token` as `token_key`.";
const RETRIES: &str = "It is ignored. Take it out, and set `timeout` to how long a request may be \
    retried.";

pub fn schema() -> Block {
    Block::new(
        "Manages RKE2 and K3s clusters that Rancher provisions. It honours `HTTPS_PROXY` and \
         `NO_PROXY`.",
        [
            Optional.text(
                "api_url",
                "Rancher's address, such as `https://rancher.example.com`. Defaults to \
                 `RANCHER_URL`.",
            ),
            Optional.text(
                "token_key",
                "An API token that is not scoped to one cluster. Defaults to `RANCHER_TOKEN_KEY`.",
            )
            .sensitive(),
            Optional.text(
                "access_key",
                "The part of a token before the colon, instead of `token_key`. Defaults to \
                 `RANCHER_ACCESS_KEY`.",
            )
            .sensitive(),
            Optional.text(
                "secret_key",
                "The part of a token after the colon. Defaults to `RANCHER_SECRET_KEY`.",
            )
            .sensitive(),
            Optional.text(
                "ca_certs",
                "PEM certificates to trust instead of the system's. Defaults to \
                 `RANCHER_CA_CERTS`.",
            ),
            Optional.flag("insecure",
                "Skip the check of Rancher's certificate. Defaults to `RANCHER_INSECURE`, or \
                 `false`.",
            ),
            Optional.text(
                "timeout",
                "How long to retry a request through an outage. Defaults to `RANCHER_TIMEOUT`, or \
                 `120s`.",
            ),
            Optional.flag("bootstrap", BOOTSTRAP).deprecated(),
            Optional.number("retries", RETRIES).deprecated(),
        ],
    )
}

pub fn validate(config: &Value, diagnostics: &mut Diagnostics) {
    if config.get("bootstrap").is_true() {
        diagnostics
            .push(Diagnostic::error("bootstrap is not supported", BOOTSTRAP).at("bootstrap"));
    }
    if !config.get("retries").is_null() {
        diagnostics.push(Diagnostic::warning("retries has no effect", RETRIES).at("retries"));
    }
}

/// `config` is null for a subcommand, which has no provider block.
pub fn endpoint(config: &Value) -> Result<Endpoint> {
    let environment = &|name: &str| std::env::var(name).ok();
    Settings {
        config,
        environment,
    }
    .endpoint()
}

struct Settings<'a> {
    config: &'a Value,
    environment: &'a dyn Fn(&str) -> Option<String>,
}

impl Settings<'_> {
    fn endpoint(&self) -> Result<Endpoint> {
        Ok(Endpoint {
            url: self.url()?,
            token: self.token()?,
            trust: self.trust()?,
            patience: self.timeout()?,
        })
    }

    /// Values read from files end in a newline, and modules pass `""` for "not set".
    fn argument(&self, name: &str) -> Option<String> {
        tidy(self.config.get(name).text())
    }

    fn variable(&self, name: &str) -> Option<String> {
        tidy(&(self.environment)(name)?)
    }

    fn text(&self, argument: &str, variable: &str) -> Option<String> {
        self.argument(argument).or_else(|| self.variable(variable))
    }

    fn url(&self) -> Result<Url> {
        let advice = "Set api_url (RANCHER_URL) to Rancher's address, such as \
                      https://rancher.example.com.";
        let given = self.text("api_url", "RANCHER_URL").unwrap_or_default();
        let mut url = Url::parse(&given).map_err(|_| invalid("api_url", advice))?;
        let is_plain = url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && url.fragment().is_none();
        if !matches!(url.scheme(), "https" | "http") || !is_plain {
            return Err(invalid("api_url", advice));
        }
        let path = url.path().trim_end_matches('/');
        // Addresses are copied from the browser, or from a page of either API.
        let path = path.split("/dashboard").next().unwrap_or(path);
        let path = ["/v3", "/v1"]
            .into_iter()
            .fold(path, str::trim_end_matches)
            .to_owned();
        url.set_path(&path);
        Ok(url)
    }

    /// Keys in the provider block win over a token that happens to be in the environment.
    fn token(&self) -> Result<String> {
        let halves = || {
            let access_key = self.text("access_key", "RANCHER_ACCESS_KEY")?;
            let secret_key = self.text("secret_key", "RANCHER_SECRET_KEY")?;
            Some(format!("{access_key}:{secret_key}"))
        };
        let advice = "Set token_key (RANCHER_TOKEN_KEY) to an API token, or set both access_key \
                      and secret_key.";
        self.argument("token_key")
            .or_else(|| self.argument("access_key").and_then(|_| halves()))
            .or_else(|| self.variable("RANCHER_TOKEN_KEY"))
            .or_else(halves)
            .ok_or_else(|| invalid("token_key", advice))
    }

    fn trust(&self) -> Result<Trust> {
        if self.is_insecure()? {
            return Ok(Trust::Anyone);
        }
        let certificates = self.text("ca_certs", "RANCHER_CA_CERTS");
        Ok(certificates.map_or(Trust::System, Trust::Only))
    }

    fn is_insecure(&self) -> Result<bool> {
        if let Some(insecure) = self.config.get("insecure").as_bool() {
            return Ok(insecure);
        }
        let text = self.variable("RANCHER_INSECURE").unwrap_or_default();
        match text.to_lowercase().as_str() {
            "true" | "t" | "1" => Ok(true),
            "false" | "f" | "0" | "" => Ok(false),
            _ => Err(invalid(
                "insecure",
                "Set RANCHER_INSECURE to true or false.",
            )),
        }
    }

    fn timeout(&self) -> Result<Duration> {
        let Some(text) = self.text("timeout", "RANCHER_TIMEOUT") else {
            return Ok(DEFAULT_TIMEOUT);
        };
        let advice =
            "Set timeout (RANCHER_TIMEOUT) to a duration with its unit, such as 120s or 5m.";
        duration::parse(&text).ok_or_else(|| invalid("timeout", advice))
    }
}

pub(super) fn tidy(text: &str) -> Option<String> {
    Some(text.trim_start_matches('\u{feff}').trim())
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

fn invalid(argument: &str, advice: &str) -> Diagnostic {
    Diagnostic::error(format!("Missing or invalid {argument}"), advice).at(argument)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(arguments: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Endpoint> {
        let config = &Value::object(arguments.iter().map(|&(name, text)| (name, text.into())));
        let environment = &|wanted: &str| {
            let found = variables.iter().find(|(name, _)| *name == wanted);
            found.map(|(_, text)| text.to_string())
        };
        Settings {
            config,
            environment,
        }
        .endpoint()
    }

    #[test]
    fn takes_the_address_and_token_as_people_paste_them() {
        for url in [
            "https://r.test",
            "https://r.test/",
            "https://r.test/v3",
            "https://r.test/v1",
            "https://r.test/dashboard/home",
            " https://r.test/v3/\r\n",
        ] {
            let token = ("RANCHER_TOKEN_KEY", "\u{feff}token-a:b\r\n");
            let endpoint = endpoint(&[("api_url", url)], &[token]).unwrap();
            assert_eq!(endpoint.url.as_str(), "https://r.test/");
            assert_eq!(endpoint.token, "token-a:b");
        }
    }

    #[test]
    fn the_block_wins_over_the_environment() {
        let variables = [
            ("RANCHER_URL", "https://r.test"),
            ("RANCHER_TOKEN_KEY", "other:user"),
        ];
        let keys = [
            ("api_url", ""),
            ("access_key", "token-a"),
            ("secret_key", "b\n"),
        ];
        assert_eq!(endpoint(&keys, &variables).unwrap().token, "token-a:b");
    }

    #[test]
    fn an_error_is_at_its_argument_and_quotes_no_secret() {
        let (url, token) = (("api_url", "https://r.test"), ("token_key", "a:hunter2"));
        for (arguments, at) in [
            (vec![token], "api_url"),
            (vec![("api_url", "r.test"), token], "api_url"),
            (
                vec![("api_url", "https://a:hunter2@r.test"), token],
                "api_url",
            ),
            (vec![url, ("secret_key", "hunter2")], "token_key"),
            (vec![url, token, ("timeout", "120")], "timeout"),
        ] {
            let error = endpoint(&arguments, &[]).err().unwrap();
            assert_eq!(error.path.to_string(), at);
            assert!(!error.detail.contains("hunter2"));
        }
    }
}
