//! One HTTP request, before it is sent.

use std::fmt;

use reqwest::{Method, Url};
use serde_json::Value as Json;

use super::Error;

/// Path segments are escaped, so they can be a user's text.
#[derive(Default)]
pub struct Request {
    pub(super) method: Method,
    segments: Vec<String>,
    query: Vec<(String, String)>,
    pub(super) body: Option<(&'static str, Vec<u8>)>,
    pub(super) token: Option<String>,
    pub(super) optional: bool,
    /// A media type other than JSON's.
    pub(super) accepted: Option<&'static str>,
    unrepeatable: bool,
}

impl Request {
    pub(super) fn new(
        method: Method,
        segments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let segments = segments.into_iter().map(Into::into).collect();
        Self {
            method,
            segments,
            ..Self::default()
        }
    }

    pub fn get(segments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Method::GET, segments)
    }

    pub fn post(segments: impl IntoIterator<Item = impl Into<String>>, body: &Json) -> Self {
        Self::new(Method::POST, segments).json(body)
    }

    pub fn delete(segments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Method::DELETE, segments)
    }

    pub fn query(self, name: &str, value: &str) -> Self {
        self.queries([(name, value)])
    }

    pub fn queries<T: Into<String>>(mut self, pairs: impl IntoIterator<Item = (T, T)>) -> Self {
        for (name, value) in pairs {
            self.query.push((name.into(), value.into()));
        }
        self
    }

    /// Marks a route that may answer a bare 404, which is then an answer and not an outage.
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// Marks one that is not sent again if it may have taken effect.
    pub fn unrepeatable(mut self) -> Self {
        self.unrepeatable = true;
        self
    }

    pub fn accepting(mut self, media_type: &'static str) -> Self {
        self.accepted = Some(media_type);
        self
    }

    pub fn authorized_by(mut self, token: &str) -> Self {
        self.token = Some(token.to_owned());
        self
    }

    pub(super) fn json(self, body: &Json) -> Self {
        self.body("application/json", body)
    }

    pub(super) fn body(mut self, content_type: &'static str, body: &Json) -> Self {
        self.body = Some((content_type, body.to_string().into_bytes()));
        self
    }

    /// For a success whose body is not the `expected` one.
    pub fn unanswered(&self, expected: &str) -> Error {
        Error::NotServed(format!("{self} did not answer with {expected}"))
    }

    /// What a failure stands for, if it leaves open whether the request took effect.
    pub(super) fn in_doubt(&self, message: String) -> Error {
        match self.unrepeatable {
            true => Error::InDoubt(message),
            false => Error::transient(message),
        }
    }

    pub(super) fn is_kubernetes(&self) -> bool {
        self.segments
            .first()
            .is_some_and(|first| first == "k8s" || first == "apis")
    }

    pub(super) fn last_segment(&self) -> &str {
        self.segments.last().map_or("", String::as_str)
    }

    pub(super) fn url(&self, base: &Url) -> Result<Url, Error> {
        // These would turn a request for one object into a request for its whole collection.
        let is_invalid = |segment: &String| matches!(segment.as_str(), "" | "." | "..");
        if self.segments.iter().any(is_invalid) {
            return Err(Error::Invalid(format!(
                "{self} has an empty or invalid name in it"
            )));
        }
        let mut url = base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(&self.segments);
        }
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Ok(url)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} /{}", self.method, self.segments.join("/"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_path_segment() {
        let base = Url::parse("https://rancher.test/prefix/").unwrap();
        let url = Request::get(["v3", "a/../b?c#d%"])
            .query("q", "x&y=z")
            .url(&base)
            .unwrap();
        assert_eq!(
            url.as_str(),
            "https://rancher.test/prefix/v3/a%2F..%2Fb%3Fc%23d%25?q=x%26y%3Dz"
        );
        for name in ["", ".", ".."] {
            assert!(Request::delete(["clusters", name]).url(&base).is_err());
        }
    }
}
