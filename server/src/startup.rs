//! Puts the service together, starts it and stops it.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::TimeDelta;
use futures_util::future::{BoxFuture, LocalBoxFuture};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use url::Url;

use crate::clock::Clock;
use crate::data_dir::DataDir;
use crate::http::listener::Listener;
use crate::http::tls::{ReloadingTls, TlsFiles};
use crate::identity::provider::{OidcProvider, ProviderConfig};
use crate::log::ledger::{Ledger, LedgerLocation};
use crate::log::sequencer::Sequencer;
use crate::log::witnesses::{Cosigner, Witness};
use crate::log::{fsck, publisher};
use crate::metrics::Metrics;
use crate::service::{Service, ServiceParts, sessions};
use crate::workers::webhook::Webhook;
use crate::workers::{indexer, janitor, witnesses};
use crate::{http, workers};

const LISTEN_BACKLOG: u32 = 4096;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Config {
    pub location: LedgerLocation,
    /// Says where to listen, as `HOST:PORT`. Port 0 takes any free one.
    pub listen: String,
    pub tls: Option<TlsFiles>,
    pub public_url: Option<Url>,
    /// Names the log. It is taken on first start, and checked on later ones.
    pub log_origin: Option<String>,
    /// Limits the checks a second of each root passport.
    pub rate_limit: Option<NonZeroU32>,
    pub max_connections: u32,
    pub client_timeout: Duration,
    pub approval_ttl: Duration,
    pub webhook: Option<Webhook>,
    pub provider: Option<ProviderConfig>,
    pub witnesses: Vec<Witness>,
    /// The details of checks, answers and outcomes are erased after this long.
    pub retention: Option<Duration>,
    pub clock: Clock,
}

impl Config {
    /// Configures a service on a free port of this machine, with no rate limit.
    pub fn local(location: LedgerLocation) -> Self {
        Self {
            location,
            listen: "127.0.0.1:0".to_owned(),
            tls: None,
            public_url: None,
            log_origin: None,
            rate_limit: None,
            max_connections: 256,
            client_timeout: Duration::from_secs(30),
            approval_ttl: Duration::from_mins(15),
            webhook: None,
            provider: None,
            witnesses: Vec::new(),
            retention: None,
            clock: Clock::default(),
        }
    }
}

/// A service that has its port and a sound ledger, and is ready to [serve](Server::serve).
pub struct Server {
    listener: Listener,
    url: String,
    service: Arc<Service>,
    ledger: Arc<Ledger>,
    tasks: Vec<JoinHandle<()>>,
    stop: watch::Sender<bool>,
}

/// Makes one-time links to the console, for as long as its service runs.
pub struct SignInLinks(Weak<Service>);

impl SignInLinks {
    pub async fn of(&self, principal: &str) -> Result<String> {
        let service = self.0.upgrade().context("the service has stopped")?;
        sessions::make_link(&service, principal).await
    }
}

impl Server {
    // The futures here are boxed so that their code is compiled, and optimised, in this crate and
    // not in the caller's.
    #[inline(never)]
    pub fn start(config: Config) -> LocalBoxFuture<'static, Result<Self>> {
        Box::pin(Self::assemble(config))
    }

    async fn assemble(config: Config) -> Result<Self> {
        let database = config.location.database()?;
        let tls = config.tls.map(ReloadingTls::open).transpose()?;
        let provider = config.provider.map(OidcProvider::new).transpose()?;
        let dir = Arc::new(DataDir::open(&config.location.data_dir)?);
        let socket = bind(&config.listen).await.with_context(|| {
            format!("cannot listen on {}; choose another HOST:PORT with --listen", config.listen)
        })?;
        let address = socket.local_addr()?;
        if tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "{address} is reachable from other machines without TLS; give --tls-cert and --tls-key, or put a TLS proxy in front"
            );
        }
        if database.is_unverified() {
            tracing::warn!(
                "nothing proves that {database} is the real one; add sslmode=verify-full to --database-url"
            );
        }

        let ledger = Ledger::open_or_begin(
            &config.location,
            dir,
            config.clock.clone(),
            config.log_origin.as_deref(),
        )
        .await?;
        fsck::require_sound_end(&ledger).await?;
        let (published, publishing) = publisher::start(ledger.clone()).await?;
        let metrics = Arc::new(Metrics::new());
        let (sequencer, sequencing) = Sequencer::start(ledger.clone(), metrics.clone()).await;

        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let public_url = config
            .public_url
            .map_or_else(|| url.clone(), |url| url.as_str().trim_end_matches('/').to_owned());
        let listener = Listener {
            socket,
            tls,
            max_connections: config.max_connections,
            client_timeout: config.client_timeout,
            open: metrics.connections.clone(),
        };
        let (stop, is_stopping) = watch::channel(false);
        let published = Arc::new(published);
        let cosigners: Arc<[_]> = config.witnesses.into_iter().map(Cosigner::new).collect();
        let service = Arc::new(Service::new(ServiceParts {
            ledger: ledger.clone(),
            sequencer,
            published: published.clone(),
            cosigners: cosigners.clone(),
            provider,
            metrics: metrics.clone(),
            public_url,
            listening_url: url.clone(),
            checks_per_second: config.rate_limit,
            approval_ttl: TimeDelta::from_std(config.approval_ttl)?,
            is_stopping: is_stopping.clone(),
        }));
        let announcing = config.webhook.map(|webhook| webhook.run(service.clone()));
        let mut tasks =
            Vec::from_iter(announcing.map(|worker| workers::spawn(&is_stopping, worker)));
        tasks.extend([
            workers::spawn(&is_stopping, janitor::run(service.clone(), config.retention)),
            workers::spawn(&is_stopping, indexer::run(ledger.clone(), metrics.clone())),
            workers::spawn(&is_stopping, witnesses::run(cosigners, published, metrics)),
            sequencing,
            publishing,
        ]);
        Ok(Self { listener, url, service, ledger, tasks, stop })
    }

    /// Returns the address that it listens on.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn sign_in_links(&self) -> SignInLinks {
        SignInLinks(Arc::downgrade(&self.service))
    }

    /// Serves until `stop`, then lets running requests finish and publishes a last checkpoint.
    /// If it finds the ledger damaged, it stops by itself with that error.
    pub async fn serve(self, stop: impl Future<Output = ()> + Send) -> Result<()> {
        self.serve_boxed(Box::pin(stop)).await
    }

    #[inline(never)]
    fn serve_boxed(self, stop: BoxFuture<'_, ()>) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.serve_until(stop))
    }

    async fn serve_until(self, stop: BoxFuture<'_, ()>) -> Result<()> {
        let Self { listener, service, ledger, tasks, stop: drain, .. } = self;
        let doors = http::Doors::new(service, listener.client_timeout);
        let serving = tokio::spawn(listener.serve(doors, drain.subscribe()));
        tokio::select! {
            () = stop => {}
            () = ledger.alarm.raised() => {
                if let Err(error) = ledger.write_down_newest_seen() {
                    tracing::error!("a restart may not notice this damage: {error:#}");
                }
            }
        }
        drain.send_replace(true);
        let wind_down = async {
            for task in [serving].into_iter().chain(tasks) {
                task.await?;
            }
            ledger.store.close().await;
            anyhow::Ok(())
        };
        // Everything answered is durable already, so a slow client need not be waited for.
        tokio::time::timeout(SHUTDOWN_TIMEOUT, wind_down).await.unwrap_or(Ok(()))?;
        Ok(ledger.alarm.require_not_raised()?)
    }
}

/// Listens with a longer queue of new connections than the default, which a burst would overflow.
async fn bind(listen: &str) -> Result<TcpListener> {
    let address: SocketAddr =
        tokio::net::lookup_host(listen).await?.min().context("it names no address")?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket.listen(LISTEN_BACKLOG)?)
}
