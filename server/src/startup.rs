//! Starting and stopping the service.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::serve::ListenerExt;
use procura_engine::Role;
use procura_engine::state::{Command, NewPrincipal};
use procura_ledger::Head;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use url::Url;
use uuid::Uuid;

use crate::chains::Chains;
use crate::credentials::{Redactor, api_key};
use crate::data_dir::{ADMIN_KEY_FILE, ANCHOR_FILE, DataDir, LOG_KEY_FILE};
use crate::http::{self, App, RateLimit};
use crate::keys::Keys;
use crate::metrics::Metrics;
use crate::publisher::Publisher;
use crate::sequencer::{Committer, Sequencer};
use crate::store::{self, Store};
use crate::{Clock, Webhook};

const HUMANS_REMEMBERED: usize = 10_000;
const DRAIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Config {
    pub data_dir: PathBuf,
    /// `HOST:PORT`. Port 0 takes any free one.
    pub listen: String,
    pub public_url: Option<Url>,
    /// Taken on first start, and checked on later ones.
    pub log_origin: Option<String>,
    /// Checks a second for each root passport.
    pub rate_limit: Option<NonZeroU32>,
    pub approval_ttl: Duration,
    pub webhook: Option<Webhook>,
    pub clock: Clock,
}

impl Config {
    /// A service on a free port of this machine, with no rate limit.
    pub fn local(data_dir: PathBuf) -> Self {
        Self {
            data_dir,
            listen: "127.0.0.1:0".to_owned(),
            public_url: None,
            log_origin: None,
            rate_limit: None,
            approval_ttl: Duration::from_mins(15),
            webhook: None,
            clock: Clock::default(),
        }
    }
}

/// A service that has its port and a sound ledger, and is ready to [serve](Server::serve).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: Arc<App>,
    tasks: Vec<JoinHandle<()>>,
    stop: watch::Sender<bool>,
    dir: Arc<DataDir>,
}

impl Server {
    pub async fn start(config: Config) -> Result<Self> {
        let dir = Arc::new(DataDir::open(&config.data_dir)?);
        let listener = TcpListener::bind(&config.listen).await.with_context(|| {
            format!("cannot listen on {}; choose another HOST:PORT with --listen", config.listen)
        })?;
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            tracing::warn!(
                "{address} is reachable from other machines without TLS; put a TLS proxy in front"
            );
        }

        let keys = Arc::new(Keys::open(&dir, config.log_origin.as_deref())?);
        let database = dir.database()?;
        let store = Store::open(&database)
            .await
            .with_context(|| format!("cannot open {}", database.display()))?;
        let redactor = Arc::new(Redactor::new(keys.passport.token_prefix()?));
        let committer = Committer {
            store: store.clone(),
            keys: keys.clone(),
            redactor: redactor.clone(),
            clock: config.clock.clone(),
        };
        begin_if_new(&committer, &dir).await?;
        let (published, publishing) =
            Publisher { store: store.clone(), keys: keys.clone(), dir: dir.clone() }
                .start()
                .await?;
        // Only now are the keys known to be this ledger's.
        dir.write(LOG_KEY_FILE, &format!("{}\n", keys.log.public()))?;
        let (sequencer, sequencing) = Sequencer::spawn(committer);

        let public_url = config.public_url.map_or_else(
            || format!("http://{address}"),
            |url| url.as_str().trim_end_matches('/').to_owned(),
        );
        let (stop, is_stopping) = watch::channel(false);
        let app = Arc::new(App {
            chains: Chains::new(store.clone()),
            rate_limit: RateLimit::new(config.rate_limit),
            last_above: quick_cache::sync::Cache::new(HUMANS_REMEMBERED),
            metrics: Metrics::new(),
            store,
            keys,
            redactor,
            sequencer,
            published,
            public_url,
            clock: config.clock,
            approval_ttl: chrono::TimeDelta::from_std(config.approval_ttl)?,
            approvals_changed: watch::Sender::new(()),
            is_stopping,
        });
        let announcing = config.webhook.map(|webhook| tokio::spawn(webhook.run(app.clone())));
        let tasks = announcing.into_iter().chain([sequencing, publishing]).collect();
        Ok(Self { listener, address, app, tasks, stop, dir })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`, then lets running requests finish and publishes a last checkpoint.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { listener, app, tasks, stop: drain, dir, .. } = self;
        let store = app.store.clone();
        let mut is_stopping = app.is_stopping.clone();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, http::router(app))
            .with_graceful_shutdown(async move { drop(is_stopping.changed().await) });
        let serving = tokio::spawn(serving.into_future());
        stop.await;
        drain.send_replace(true);
        let wind_down = async {
            serving.await??;
            for task in tasks {
                task.await?;
            }
            store.close().await;
            anyhow::Ok(())
        };
        // Everything answered is durable already, so a slow client need not be waited for.
        let result = tokio::time::timeout(DRAIN, wind_down).await.unwrap_or(Ok(()));
        drop(dir);
        result
    }
}

/// Each step can be repeated, so a first start that is cut short is finished by the next one.
async fn begin_if_new(committer: &Committer, dir: &DataDir) -> Result<()> {
    let mut db = committer.store.write().await?;
    if let Some(head) =
        store::head::load(&mut db, &committer.keys).await?.filter(|head| head.frontier.size() > 0)
    {
        committer.clock.stamp(head.time);
        return Ok(());
    }
    ensure!(
        dir.read(ANCHOR_FILE)?.is_none(),
        "the database is empty, but these keys have signed a ledger; put the database back, or use a new --data-dir"
    );
    store::head::save(&mut db, &Head::default(), &committer.keys).await?;
    db.commit().await?;

    let key = api_key::generate();
    dir.write(ADMIN_KEY_FILE, &format!("{key}\n"))?;
    let principal = NewPrincipal {
        id: Uuid::now_v7(),
        name: "admin".to_owned().try_into()?,
        roles: BTreeSet::from([Role::Admin]),
        ceiling: None,
        key_hash: api_key::hash(&key),
    };
    let commands = vec![
        Command::Begin { keys: committer.keys.public_details() },
        Command::CreatePrincipal { by: None, principal },
    ];
    let (_, answers) = committer.commit(None, commands).await?;
    answers.into_iter().try_for_each(|answer| answer.map(drop))?;
    Ok(())
}
