//! Accepts connections, within a bound on their number and on how slow each may be.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::metrics::gauge::Gauge;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;

use super::Doors;
use super::middleware::overload::OverflowConnection;
use super::tls::ReloadingTls;

/// So many connections are taken past the limit, each for one short request.
const RESERVE_CONNECTIONS: u32 = 128;
pub(super) const RESERVE_TIMEOUT: Duration = Duration::from_secs(2);
/// So many files are kept free for the database, the data directory and the webhook.
const SPARE_FILES: u32 = 128;
const MAX_HEAD_BYTES: usize = 128 << 10;

pub(crate) struct Listener {
    pub socket: TcpListener,
    pub tls: Option<ReloadingTls>,
    pub max_connections: u32,
    pub client_timeout: Duration,
    pub open: Gauge,
}

struct ClientConnection {
    doors: Arc<Doors>,
    is_overflow: bool,
    client_timeout: Duration,
    is_stopping: watch::Receiver<bool>,
}

impl Listener {
    /// Returns once the service is stopping and every request in hand has been answered.
    pub async fn serve(mut self, doors: Doors, mut is_stopping: watch::Receiver<bool>) {
        let doors = Arc::new(doors);
        let most = within_file_limit(self.max_connections);
        let all = Arc::new(Semaphore::new((most + RESERVE_CONNECTIONS) as usize));
        let usual = Arc::new(Semaphore::new(most as usize));
        loop {
            let next = async { (all.clone().acquire_owned().await, self.socket.accept().await) };
            let (slot, accepted) = tokio::select! {
                next = next => next,
                _ = is_stopping.wait_for(|is_stopping| *is_stopping) => break,
            };
            let Ok((stream, _)) =
                accepted.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}"))
            else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let usual_slot = usual.clone().try_acquire_owned().ok();
            let is_overflow = usual_slot.is_none();
            let client_timeout = if is_overflow {
                RESERVE_TIMEOUT.min(self.client_timeout)
            } else {
                self.client_timeout
            };
            let connection = ClientConnection {
                doors: doors.clone(),
                is_overflow,
                client_timeout,
                is_stopping: is_stopping.clone(),
            };
            let acceptor = self.tls.as_mut().map(ReloadingTls::acceptor);
            let open = self.open.clone();
            tokio::spawn(async move {
                open.inc();
                connection.handshake_and_serve(stream, acceptor).await;
                open.dec();
                drop((slot, usual_slot));
            });
        }
        drop(self.socket);
        drop(all.acquire_many(most + RESERVE_CONNECTIONS).await);
    }
}

impl ClientConnection {
    async fn handshake_and_serve(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        drop(stream.set_nodelay(true));
        let mut stream = TimeoutStream::new(stream);
        // Whoever reads an export may pause to work on it.
        stream.set_write_timeout(Some(self.client_timeout * 4));
        let stream = Box::pin(stream);
        match tls {
            None => self.serve(stream).await,
            Some(tls) => {
                if let Ok(Ok(stream)) = timeout(self.client_timeout, tls.accept(stream)).await {
                    self.serve(stream).await;
                }
            }
        }
    }

    async fn serve(mut self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let doors = &*self.doors;
        let is_overflow = self.is_overflow;
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            if is_overflow {
                request.extensions_mut().insert(OverflowConnection);
            }
            doors.answer(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.client_timeout)
            // Copying an answer into one buffer costs less than having the kernel gather it.
            .writev(false)
            .max_buf_size(MAX_HEAD_BYTES)
            .keep_alive(!is_overflow)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            _ = &mut connection => return,
            _ = self.is_stopping.wait_for(|is_stopping| *is_stopping) => {}
        }
        connection.as_mut().graceful_shutdown();
        drop(connection.await);
    }
}

/// Lowers the limit on connections to fit that on open files. Out of files, the service could
/// neither reach its database nor hear a revocation.
fn within_file_limit(wanted: u32) -> u32 {
    let spare = u64::from(RESERVE_CONNECTIONS + SPARE_FILES);
    let limit = rlimit::increase_nofile_limit(u64::from(wanted) + spare).unwrap_or(u64::MAX);
    let most = u32::try_from(limit.saturating_sub(spare)).unwrap_or(wanted).clamp(1, wanted.max(1));
    if most < wanted {
        tracing::warn!(
            "the limit of {limit} open files leaves room for only {most} connections; raise it"
        );
    }
    most
}
