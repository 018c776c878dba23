//! Moto's server, with the corrections in `moto/`.

use std::io::Read;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::LazyLock;

use super::wire::{self, Message};
use crate::harness::run::Running;
use crate::harness::shared::checkout;
use crate::harness::tools::Tool;

/// The process that forks a server for each connection, and its port.
static PARENT: LazyLock<(Running, u16)> = LazyLock::new(|| {
    let mut command = Command::new(Tool::Moto.path());
    command
        .arg("-B")
        .arg(checkout().join("acceptance-tests/src/aws/moto/server.py"))
        .env_clear()
        .env("AWS_EC2_METADATA_DISABLED", "true");
    let mut process = Running::spawn(&mut command);
    let port = process.printed_between("port ", "\n");
    (process, port.parse().expect("moto's port"))
});

/// A server that belongs to one test, and ends with its connection.
pub(super) struct Moto {
    pub address: SocketAddr,
    _lease: TcpStream,
}

impl Moto {
    pub fn start() -> Self {
        let mut lease = TcpStream::connect(("127.0.0.1", PARENT.1)).expect("reach moto");
        let mut port = [0; 2];
        lease.read_exact(&mut port).expect("read the port");
        Self {
            address: ([127, 0, 0, 1], u16::from_be_bytes(port)).into(),
            _lease: lease,
        }
    }

    /// The body of the reply to a request that must succeed.
    #[track_caller]
    pub fn must(&self, request: &Message) -> String {
        let reply = wire::exchange(self.address, request).expect("reach moto");
        assert!(
            reply.status() == Some(200),
            "moto answered {} with {}\n{}",
            request.body,
            reply.body,
            PARENT.0.printed()
        );
        reply.body
    }
}
