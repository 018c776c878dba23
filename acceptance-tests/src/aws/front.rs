//! Stands before moto's autoscaling API, to record each call and to break some.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::wire::{self, Message};
use crate::harness::lock;

/// One call of the autoscaling API.
#[derive(Clone, Debug)]
pub struct AwsCall {
    pub action: String,
    pub parameters: BTreeMap<String, String>,
    /// The access key that signed it.
    pub key: String,
}

impl AwsCall {
    pub fn is_write(&self) -> bool {
        !self.action.starts_with("Describe")
    }

    /// The instances that it names.
    pub fn instances(&self) -> Vec<&str> {
        let named = self.parameters.iter();
        named
            .filter(|(name, _)| name.starts_with("InstanceId"))
            .map(|(_, id)| id.as_str())
            .collect()
    }
}

/// What goes wrong with a call. Only `LoseReply` lets it reach moto.
#[derive(Clone, Debug)]
pub enum AwsFault {
    /// This status and error code, such as 400 and `Throttling`.
    Error(u16, &'static str),
    /// A 200 with this body.
    Body(String),
    /// The connection is cut.
    Disconnect,
    /// The call is carried out, and then the connection is cut.
    LoseReply,
}

type Hook = Box<dyn FnMut(&AwsCall) -> Option<AwsFault> + Send>;

#[derive(Default)]
struct State {
    calls: Mutex<Vec<AwsCall>>,
    hook: Mutex<Option<Hook>>,
}

pub(super) struct Front {
    pub address: SocketAddr,
    state: Arc<State>,
}

impl Front {
    pub fn start(moto: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let address = listener.local_addr().expect("the listener's address");
        let state = Arc::<State>::default();
        let shared = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(state) = shared.upgrade() else { break };
                // A client that hangs up was killed by its test.
                std::thread::spawn(move || drop(state.serve(&stream, moto)));
            }
        });
        Self { address, state }
    }

    pub fn calls(&self) -> Vec<AwsCall> {
        lock(&self.state.calls).clone()
    }

    pub fn set_hook(&self, hook: Option<Hook>) {
        *lock(&self.state.hook) = hook;
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.state = Arc::default();
        // Wakes the thread that waits in `accept`.
        let _ = TcpStream::connect(self.address);
    }
}

impl State {
    fn serve(&self, client: &TcpStream, moto: SocketAddr) -> io::Result<()> {
        let request = Message::read(client)?;
        let query = request
            .first_line
            .split(['?', ' '])
            .nth(2)
            .unwrap_or_default();
        let mut parameters = wire::decode_form(&format!("{query}&{}", request.body));
        let action = parameters.remove("Action").unwrap_or_default();
        let signature = request
            .headers
            .get("authorization")
            .map_or("", String::as_str);
        let key = signature
            .split(['=', '/'])
            .nth(1)
            .unwrap_or_default()
            .into();
        let call = AwsCall {
            action,
            parameters,
            key,
        };
        lock(&self.calls).push(call.clone());
        let fault = lock(&self.hook).as_mut().and_then(|hook| hook(&call));
        let reply = match fault {
            None => wire::exchange(moto, &request)?,
            Some(AwsFault::Error(status, code)) => Message::error(status, code, "Injected."),
            Some(AwsFault::Body(body)) => Message::new("HTTP/1.1 200 OK", body),
            Some(AwsFault::Disconnect) => return Ok(()),
            Some(AwsFault::LoseReply) => return wire::exchange(moto, &request).map(drop),
        };
        reply.write(client)
    }
}
