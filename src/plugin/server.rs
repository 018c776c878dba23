//! The life of a plugin process: handshake, listener and exit.

use std::env;
use std::fmt::Display;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use futures_util::{Stream, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::{Connected, Server, TcpIncoming};
use tonic::{Request, Response, Status};

use super::proto::controller::Empty;
use super::proto::controller::grpc_controller_server::{GrpcController, GrpcControllerServer};
use super::proto::provider_server::ProviderServer;
use super::rpc::Service;
use super::tls::{Tls, TlsError};
use super::{bug, logger, system};
use crate::terraform::Provider;

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// The limit of providers written in Go. A plan carries three copies of each manifest.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// Calls mostly wait for Rancher. A second thread keeps them moving while one parses a manifest.
const WORKER_THREADS: usize = 2;

/// `tcp` picks the transport of Windows.
#[cfg(unix)]
const TRANSPORT: &str = "RKE2_PLUGIN_TRANSPORT";

/// How long a write that is under way may take to finish once Terraform has gone.
const EXIT_GRACE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("this provider needs plugin protocol 6: use Terraform 1.0 or later, or OpenTofu")]
    Protocol,
    #[error("cannot listen on a socket in TMPDIR or /tmp: {0}")]
    Listen(#[source] io::Error),
    #[error("a TCP port is served only with mutual TLS: unset TF_DISABLE_PLUGIN_TLS")]
    OpenPort,
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Transport(#[from] tonic::transport::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Whether Terraform or OpenTofu started this process, rather than a person.
pub fn is_launched_by_terraform() -> bool {
    env::var_os("TF_PLUGIN_MAGIC_COOKIE").is_some_and(|cookie| cookie == MAGIC_COOKIE)
}

/// Serves the provider until Terraform shuts it down or dies.
///
/// Takes over the process: it starts the runtime, and sets the logger, the panic hook and the
/// signal handlers.
pub fn serve(provider: Arc<dyn Provider>) -> Result<(), ServeError> {
    let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_default();
    if !offered.split(',').any(|version| version == "6") {
        return Err(ServeError::Protocol);
    }
    logger::init();
    bug::hide_panic_messages();

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKER_THREADS)
        .enable_all()
        .build()?;
    let served = runtime.block_on(run(provider));
    // Dropping the runtime would wait for a DNS lookup that hangs.
    runtime.shutdown_background();
    served
}

async fn run(provider: Arc<dyn Provider>) -> Result<(), ServeError> {
    let orphaned = system::take_over_signals(provider.clone())?;
    let client = env::var_os("PLUGIN_CLIENT_CERT").filter(|pem| !pem.is_empty());
    let tls = client.map(|pem| Tls::for_client(pem.as_encoded_bytes()));
    let (service, tls) = (Service::new(provider), tls.transpose()?);

    #[cfg(unix)]
    if env::var_os(TRANSPORT).is_none_or(|transport| transport != "tcp") {
        let socket = system::Socket::bind().map_err(ServeError::Listen)?;
        announce("unix", socket.path.display(), tls.as_ref())?;
        return match tls {
            Some(tls) => answer(service, secured(socket.connections(), &tls), orphaned).await,
            None => answer(service, socket.connections(), orphaned).await,
        };
    }

    // Every user of the machine can reach a port.
    let tls = tls.ok_or(ServeError::OpenPort)?;
    let port = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into())?.with_nodelay(Some(true));
    announce("tcp", port.local_addr()?, Some(&tls))?;
    answer(service, secured(port, &tls), orphaned).await
}

/// Completes TLS handshakes side by side, so that a silent client cannot block Terraform.
fn secured<C: AsyncRead + AsyncWrite + Unpin>(
    connections: impl Stream<Item = io::Result<C>>,
    tls: &Tls,
) -> impl Stream<Item = io::Result<tokio_rustls::server::TlsStream<C>>> {
    connections
        .map_ok(|connection| tls.acceptor.accept(connection))
        .try_buffer_unordered(usize::MAX)
        .inspect_err(|error| log::error!("refused a connection: {error}"))
}

/// Prints the line that tells Terraform where to connect and which certificate to expect.
fn announce(network: &str, address: impl Display, tls: Option<&Tls>) -> io::Result<()> {
    let certificate = tls.map(|tls| BASE64_STANDARD_NO_PAD.encode(&tls.certificate));
    let certificate = certificate.unwrap_or_default();
    log::debug!("listening on {network} {address}");
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "1|6|{network}|{address}|grpc|{certificate}")?;
    stdout.flush()
}

async fn answer<C>(
    service: Service,
    connections: impl Stream<Item = io::Result<C>>,
    orphaned: impl Future<Output = ()>,
) -> Result<(), ServeError>
where
    C: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
{
    let service = Arc::new(service);
    let shutdown = CancellationToken::new();
    let calls = ProviderServer::from_arc(service.clone());
    let server = Server::builder()
        .add_service(calls.max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(GrpcControllerServer::new(Controller(shutdown.clone())))
        .serve_with_incoming_shutdown(connections, shutdown.cancelled());
    let overdue = async {
        shutdown.run_until_cancelled(orphaned).await;
        shutdown.cancel();
        service.stop();
        sleep(EXIT_GRACE).await;
    };
    let drained = async {
        server.await?;
        service.writes_finished().await;
        Ok(())
    };
    let served = tokio::select! {
        biased;
        () = overdue => Ok(()),
        result = drained => result,
    };
    service.close_leftovers().await;
    served
}

struct Controller(CancellationToken);

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(self: Arc<Self>, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        self.0.cancel();
        Ok(Response::new(Empty {}))
    }
}
