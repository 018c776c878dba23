//! The request log, faults, and requests of a test's own.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::Rancher;
use crate::harness::pki::PKI;
use crate::harness::{eventually, lock};
use crate::rancher::faults::{Effect, Fault, Injected, On, Rule};
use crate::rancher::http::Reply;
use crate::rancher::kube::{content_type, exchange};
use crate::rancher::log::{Mark, Request};

impl Rancher {
    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.requests_since(Mark(0))
    }

    /// The present end of the log.
    pub fn mark(&self) -> Mark {
        Mark(lock(&self.state.log).len())
    }

    pub fn requests_since(&self, mark: Mark) -> Vec<Request> {
        lock(&self.state.log)[mark.0..].to_vec()
    }

    /// The requests since `mark` that fit, such as `On::patch("/clusters/demo")`.
    pub fn matching_since(&self, mark: Mark, on: &On) -> Vec<Request> {
        lock(&self.state.log)[mark.0..]
            .iter()
            .filter(|request| on.matches(request))
            .cloned()
            .collect()
    }

    /// The requests since `mark` that could change anything, minted tokens included.
    pub fn writes_since(&self, mark: Mark) -> Vec<Request> {
        self.matching_since(mark, &On::write(""))
    }

    #[track_caller]
    pub fn assert_no_writes_since(&self, mark: Mark) {
        let writes = self.writes_since(mark);
        assert!(
            writes.is_empty(),
            "expected no writes, but Rancher received {writes:#?}"
        );
    }

    /// Blocks until a request that fits has been answered since `mark`.
    #[track_caller]
    pub fn wait_for_request(&self, mark: Mark, on: &On) {
        let answered = || {
            self.matching_since(mark, on)
                .iter()
                .any(|request| request.status.is_some())
        };
        eventually(&format!("Rancher answers {on:?}"), answered);
    }

    /// Makes matching requests fail. Of several faults that fit, the earliest applies.
    pub fn inject(&self, on: On, fault: Fault) -> Injected {
        self.add_rule(Rule::new(on, Effect::Fault(fault)))
    }

    /// Runs `hook` just before each matching request is handled: the place for a racing writer.
    pub fn before(&self, on: On, mut hook: impl FnMut(&Rancher) + Send + 'static) -> Injected {
        let rancher = self.clone();
        self.watch(on, move |_| hook(&rancher))
    }

    /// Like [`before`](Self::before), for a hook that needs the request.
    pub fn watch(&self, on: On, hook: impl FnMut(&Request) + Send + 'static) -> Injected {
        self.add_rule(Rule::new(on, Effect::Hook(Mutex::new(Box::new(hook)))))
    }

    /// While it lasts, kube-apiserver answers users' writes of clusters and machine configs with
    /// its own 500, `failed calling webhook`.
    pub fn set_webhook_outage(&self, outage: bool) {
        self.state.webhook.set_outage(outage);
    }

    /// The webhook answers that many of users' writes with an error of its own.
    pub fn fail_in_webhook(&self, writes: usize) {
        self.state.webhook.fail_next(writes);
    }

    /// Switches on the feature that `scheduling_customization` needs.
    pub fn enable_agent_scheduling(&self) {
        let feature = &self.state.webhook.is_scheduling_on;
        feature.store(true, std::sync::atomic::Ordering::SeqCst);
    }

    /// Removes every fault and hook, and ends a webhook outage.
    pub fn clear_faults(&self) {
        lock(&self.state.rules).clear();
        self.set_webhook_outage(false);
    }

    /// Sends a request through the front, as any client would. An empty token and a null body are
    /// left out; a `PATCH` is a JSON Patch if the body is a list. A cut connection reads as 502.
    pub fn request(&self, token: &str, method: &str, path: &str, body: Value) -> Reply {
        let mut request = PKI.client().request(
            method.parse().expect("a method"),
            format!("{}{path}", self.url()),
        );
        if !token.is_empty() {
            request = request.bearer_auth(token);
        }
        if !body.is_null() {
            request = request
                .header("content-type", content_type(method, &body))
                .body(body.to_string());
        }
        self.block_on(exchange(request))
    }

    fn add_rule(&self, rule: Arc<Rule>) -> Injected {
        lock(&self.state.rules).push(rule.clone());
        Injected(rule)
    }
}
