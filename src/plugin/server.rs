//! The life of a plugin process: handshake, listener, signals and exit.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use futures_util::{Stream, TryStreamExt, stream};
use tempfile::TempDir;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tonic::transport::server::{Connected, Server};
use tonic::{Request, Response, Status};

use super::proto::controller::Empty;
use super::proto::controller::grpc_controller_server::{GrpcController, GrpcControllerServer};
use super::proto::provider_server::ProviderServer;
use super::rpc::Service;
use super::tls::{Tls, TlsError};
use super::{bug, logger};
use crate::terraform::Provider;

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// The limit of providers written in Go. A plan carries three copies of each manifest.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// Calls mostly wait for Rancher. A second thread keeps them moving while one parses a manifest.
const WORKER_THREADS: usize = 2;

const PARENT_CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// How long a write that is under way may take to finish once Terraform has gone.
const EXIT_GRACE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("this provider needs plugin protocol 6: use Terraform 1.0 or later, or OpenTofu")]
    Protocol,
    #[error("cannot listen on a socket in TMPDIR or /tmp: {0}")]
    Listen(#[source] io::Error),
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
    // Signals reach the whole process group, and dying of one would lose the object being created.
    // Terraform follows up with StopProvider and Shutdown.
    let _ignored = signal(SignalKind::interrupt())?;
    tokio::spawn(stop_on(signal(SignalKind::terminate())?, provider.clone()));
    let parent = parent_id();

    let client = env::var_os("PLUGIN_CLIENT_CERT").filter(|pem| !pem.is_empty());
    let tls = client.map(|pem| Tls::for_client(pem.as_encoded_bytes()));
    let tls = tls.transpose()?;
    let socket = Socket::bind_in(&env::temp_dir())
        .or_else(|_| Socket::bind_in(Path::new("/tmp")))
        .map_err(ServeError::Listen)?;
    announce(&socket.path, tls.as_ref())?;

    let service = Service::new(provider);
    match tls {
        Some(tls) => answer(service, secured(socket.connections(), &tls), parent).await,
        None => answer(service, socket.connections(), parent).await,
    }
}

async fn stop_on(mut signal: Signal, provider: Arc<dyn Provider>) {
    signal.recv().await;
    provider.stop();
}

/// A listener in a directory that only this user can enter, removed on drop.
struct Socket {
    listener: UnixListener,
    path: PathBuf,
    _directory: TempDir,
}

impl Socket {
    /// Fails in a deep directory too: a socket's path is limited to about a hundred bytes.
    fn bind_in(parent: &Path) -> io::Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("rke2-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let path = directory.path().join("plugin");
        Ok(Self {
            listener: UnixListener::bind(&path)?,
            path,
            _directory: directory,
        })
    }

    fn connections(&self) -> impl Stream<Item = io::Result<UnixStream>> {
        stream::poll_fn(|context| self.listener.poll_accept(context).map(Some))
            .map_ok(|(connection, _address)| connection)
    }
}

/// Completes TLS handshakes side by side, so that a silent client cannot hold up Terraform.
fn secured(
    connections: impl Stream<Item = io::Result<UnixStream>>,
    tls: &Tls,
) -> impl Stream<Item = io::Result<tokio_rustls::server::TlsStream<UnixStream>>> {
    connections
        .map_ok(|connection| tls.acceptor.accept(connection))
        .try_buffer_unordered(usize::MAX)
        .inspect_err(|error| log::error!("refused a connection: {error}"))
}

/// Prints the line that tells Terraform where to connect and which certificate to expect.
fn announce(socket: &Path, tls: Option<&Tls>) -> io::Result<()> {
    let certificate = tls.map(|tls| BASE64_STANDARD_NO_PAD.encode(&tls.certificate));
    let certificate = certificate.unwrap_or_default();
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "1|6|unix|{}|grpc|{certificate}", socket.display())?;
    stdout.flush()
}

async fn answer<C>(
    service: Service,
    connections: impl Stream<Item = io::Result<C>>,
    parent: u32,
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
        shutdown.run_until_cancelled(orphaned(parent)).await;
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

/// Completes when the process that started this one has died without a word.
async fn orphaned(parent: u32) {
    while parent_id() == parent {
        sleep(PARENT_CHECK_INTERVAL).await;
    }
}

struct Controller(CancellationToken);

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(self: Arc<Self>, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        self.0.cancel();
        Ok(Response::new(Empty {}))
    }
}
