//! A small HTTPS server, speaking HTTP/1.1 and HTTP/2, with whole requests and replies.

use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::harness::pki::PKI;

pub(crate) struct Call {
    pub method: String,
    /// Percent-decoded.
    pub path: String,
    /// As it was sent.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    }

    pub fn parameters(&self) -> impl Iterator<Item = (String, String)> {
        let pairs = self
            .query
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        pairs.map(|(key, value)| (decoded(key), decoded(&value.replace('+', " "))))
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    }

    /// The body, or null if it is not a JSON object.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .ok()
            .filter(Value::is_object)
            .unwrap_or_default()
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A step that can end early with the reply that explains why.
pub(crate) type Outcome<T = Reply> = Result<T, Reply>;

/// An HTTP response.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<String>) -> Self {
        Self {
            status,
            headers: vec![("content-type", content_type.into())],
            body: body.into(),
        }
    }

    pub fn with_header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub(crate) fn empty(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: String::new(),
        }
    }

    pub(crate) fn text(status: u16, body: impl Into<String>) -> Self {
        Self::new(status, "text/plain; charset=utf-8", body)
    }

    pub fn object(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// An error as kube-apiserver words it.
    pub(crate) fn kubernetes_error(code: u16, message: &str) -> Self {
        let status = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
            "reason": reason(code), "message": message, "code": code,
        });
        Self::object(code, &status)
    }

    /// An error as Steve and Norman word it.
    pub(crate) fn rancher_error(status: u16, code: &str, message: &str) -> Self {
        Self::object(
            status,
            &json!({"type": "error", "status": status, "code": code, "message": message}),
        )
    }

    /// The refusal of `pkg/auth/requests/filter.go`. Unlike other errors, its `status` is a string.
    pub(crate) fn login_required() -> Self {
        Self::object(
            401,
            &json!({"type": "error", "status": "401", "message": "Unauthorized 401: must authenticate"}),
        )
    }

    /// Rewords an error of kube-apiserver as Steve and Norman pass it on.
    pub(crate) fn reworded(self) -> Self {
        let status = self.json();
        let code = status["reason"].as_str().unwrap_or("ServerError");
        Self::rancher_error(
            self.status,
            code,
            status["message"].as_str().unwrap_or(&self.body),
        )
    }

    /// The body of a success, and anything else as the error.
    pub(crate) fn into_json(self) -> Outcome<Value> {
        if self.status < 300 {
            Ok(self.json())
        } else {
            Err(self)
        }
    }
}

/// Kubernetes' name for a status code.
pub(crate) fn reason(code: u16) -> String {
    match code {
        422 => "Invalid".into(),
        500 => "InternalError".into(),
        504 => "Timeout".into(),
        _ => phrase(code).replace(' ', ""),
    }
}

pub(crate) fn phrase(code: u16) -> &'static str {
    StatusCode::from_u16(code)
        .ok()
        .and_then(|code| code.canonical_reason())
        .unwrap_or("Unknown")
}

/// Binds a free loopback port and gives its URL.
pub(crate) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0")
        .await
        .expect("bind a loopback port");
    let url = format!("https://{}", listener.local_addr().expect("read the port"));
    (listener, url)
}

/// Answers each call with `handler`. When that gives no reply, the connection is cut.
pub(crate) async fn serve<H, F>(listener: TcpListener, handler: H)
where
    H: Fn(Call) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Option<Reply>> + Send + 'static,
{
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            continue;
        };
        let _ = socket.set_nodelay(true);
        let handler = handler.clone();
        tokio::spawn(async move {
            let Ok(stream) = PKI.acceptor.accept(socket).await else {
                return;
            };
            let cut = Arc::new(Notify::new());
            let service = hyper::service::service_fn(|request| {
                let (handler, cut) = (handler.clone(), cut.clone());
                async move {
                    // A task of its own, so that a write lands even if the client hangs up.
                    match tokio::spawn(handler(receive(request).await?)).await {
                        Ok(Some(reply)) => Ok::<_, hyper::Error>(response(reply)),
                        Err(panic) => Ok(response(Reply::text(500, panic.to_string()))),
                        Ok(None) => {
                            cut.notify_one();
                            std::future::pending().await
                        }
                    }
                }
            });
            let server = auto::Builder::new(TokioExecutor::new());
            tokio::select! {
                _ = server.serve_connection(TokioIo::new(stream), service) => {}
                () = cut.notified() => {}
            }
        });
    }
}

async fn receive(request: hyper::Request<Incoming>) -> Result<Call, hyper::Error> {
    let (head, body) = request.into_parts();
    Ok(Call {
        method: head.method.to_string(),
        path: decoded(head.uri.path()),
        query: head.uri.query().unwrap_or_default().to_owned(),
        headers: head.headers,
        body: body.collect().await?.to_bytes(),
    })
}

fn response(reply: Reply) -> hyper::Response<Full<Bytes>> {
    let mut response = hyper::Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    response
        .body(reply.body.into())
        .expect("a valid status and headers")
}
