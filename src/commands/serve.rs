use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, ensure};
use procura_server::{ADMIN_KEY_FILE, Config, LOG_KEY_FILE, Server, Webhook};
use tracing_subscriber::EnvFilter;
use url::Url;

use crate::connect::Connection;
use crate::output::Output;
use crate::values;

const LONGEST_APPROVAL_SECONDS: u64 = 7 * 24 * 3600;

/// Run the service
///
/// On first start the data directory gets the keys, the database, admin.key (the first
/// principal's API key) and log.pub (the key that auditors verify with).
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura serve
  procura serve --data-dir /var/lib/procura --public-url https://procura.example.com")]
pub struct Serve {
    /// The address to listen on
    #[arg(
        long,
        env = "PROCURA_LISTEN",
        default_value = "127.0.0.1:7727",
        value_name = "HOST:PORT"
    )]
    listen: String,
    /// The address that clients use, and the issuer of passports [default: the one listened on]
    #[arg(long, env = "PROCURA_PUBLIC_URL", value_name = "URL")]
    public_url: Option<Url>,
    /// The log's name in checkpoints, fixed on first start [default: procura/ and a random id]
    #[arg(long, env = "PROCURA_LOG_ORIGIN", value_name = "NAME")]
    log_origin: Option<String>,
    /// Checks a second for each root passport; 0 lifts the limit
    #[arg(long, env = "PROCURA_RATE_LIMIT", default_value_t = 1000, value_name = "N")]
    rate_limit: u32,
    /// How long an approval can be answered and used, from when it is asked for
    #[arg(long, env = "PROCURA_APPROVAL_TTL", default_value = "15m", value_name = "DURATION", value_parser = values::seconds)]
    approval_ttl: u64,
    /// Announce each new approval to this address, as a Standard Webhook
    #[arg(
        long,
        env = "PROCURA_WEBHOOK_URL",
        hide_env_values = true,
        value_name = "URL",
        requires = "webhook_secret"
    )]
    webhook_url: Option<Url>,
    /// What signs the webhook: whsec_ and base64. Prefer the variable, which other users cannot see
    #[arg(
        long,
        env = "PROCURA_WEBHOOK_SECRET",
        hide_env_values = true,
        value_name = "SECRET",
        requires = "webhook_url"
    )]
    webhook_secret: Option<String>,
    // Refused rather than unknown, so that the variable cannot be ignored without a word.
    #[arg(long, env = "PROCURA_DATABASE_URL", hide = true)]
    database_url: Option<String>,
}

impl Serve {
    pub async fn run(self, connection: &Connection, output: Output) -> Result<()> {
        ensure!(
            self.database_url.is_none(),
            "this version keeps its ledger in SQLite only; leave out --database-url and PROCURA_DATABASE_URL"
        );
        ensure!(
            self.public_url.as_ref().is_none_or(|url| matches!(url.scheme(), "http" | "https")),
            "--public-url must start with https:// or http://"
        );
        ensure!(
            (1..=LONGEST_APPROVAL_SECONDS).contains(&self.approval_ttl),
            "--approval-ttl must be from 1s to 7d"
        );
        let webhook = self.webhook_url.zip(self.webhook_secret);
        let webhook = webhook.map(|(url, secret)| Webhook::new(url, &secret)).transpose()?;
        tracing_subscriber::fmt()
            .with_env_filter(
                EnvFilter::try_from_env("PROCURA_LOG").unwrap_or_else(|_| "warn,sqlx=error".into()),
            )
            .with_ansi(std::io::stderr().is_terminal())
            .with_writer(std::io::stderr)
            .init();

        let stop = stop_signal()?;
        let data_dir = connection.data_dir()?;
        let (admin_key, log_key) = (data_dir.join(ADMIN_KEY_FILE), data_dir.join(LOG_KEY_FILE));
        let Self { listen, public_url, log_origin, rate_limit, .. } = self;
        let server = Server::start(Config {
            listen,
            public_url,
            log_origin,
            rate_limit: NonZeroU32::new(rate_limit),
            approval_ttl: Duration::from_secs(self.approval_ttl),
            webhook,
            ..Config::local(data_dir)
        })
        .await?;
        let url = format!("http://{}", server.address());
        let (admin_key, log_key) = (admin_key.display().to_string(), log_key.display().to_string());
        let lines = [
            format!("Procura is listening on {url}"),
            format!("  API reference    {url}/docs"),
            format!("  admin's API key  {admin_key}"),
            format!("  auditors' key    {log_key}"),
        ];
        // A closed standard output is no reason to stop serving.
        drop(output.result(
            &serde_json::json!({"url": url, "admin_key_file": admin_key, "log_key_file": log_key}),
            lines,
        ));
        server.serve(stop).await
    }
}

/// Listens from now on, so that a signal during start-up is not lost.
#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
