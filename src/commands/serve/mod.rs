//! Implements `procura serve`.

mod provider;

use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use procura_server::{
    ADMIN_KEY_FILE, Config, LOG_KEY_FILE, Server, TlsFiles, Webhook, Witness, admin,
};
use tracing_subscriber::EnvFilter;
use url::Url;

use self::provider::ProviderFlags;
use crate::connection::{ConnectionFlags, DatabaseFlag};
use crate::output::Output;
use crate::signal::{stop_signal, unless_stopped};
use crate::values;

const MAX_APPROVAL_SECONDS: u64 = 7 * 24 * 3600;

/// Run the service
///
/// On first start the data directory gets the keys, the database, admin.key (the first
/// principal's API key) and log.pub (the key that auditors verify with).
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura serve
  procura serve --data-dir /var/lib/procura --public-url https://procura.example.com")]
pub struct ServeArgs {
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
    /// Have this witness cosign the log: the line of its witness.pub, @, and its address; repeat for more
    #[arg(long, env = "PROCURA_WITNESS", value_name = "KEY@URL", value_delimiter = ' ')]
    witness: Vec<Witness>,
    /// Erase the details of checks, answers and outcomes once they are this old, such as 400d
    /// [default: never]
    #[arg(long, env = "PROCURA_RETENTION", value_name = "DURATION", value_parser = values::retention)]
    retention: Option<Duration>,
    /// Serve HTTPS with this certificate chain, in PEM; it is read again when it changes
    #[arg(long, env = "PROCURA_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "PROCURA_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Past this many connections, only a few checks and changes of each human are served at once
    #[arg(long, env = "PROCURA_MAX_CONNECTIONS", default_value_t = 4096, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
    /// How long a client may idle, or take over its headers or its body
    #[arg(long, env = "PROCURA_CLIENT_TIMEOUT", default_value = "30s", value_name = "DURATION", value_parser = values::seconds)]
    client_timeout: u64,
    /// How to log to standard error; PROCURA_LOG=info adds a line for each request
    /// [default: text on a terminal, else json]
    #[arg(long, env = "PROCURA_LOG_FORMAT", value_parser = ["text", "json"], value_name = "FORMAT")]
    log_format: Option<String>,
    #[command(flatten)]
    database: DatabaseFlag,
    #[command(flatten)]
    provider: ProviderFlags,
}

impl ServeArgs {
    pub async fn run(self, connection: &ConnectionFlags, output: Output) -> Result<()> {
        ensure!(
            (1..=3600).contains(&self.client_timeout),
            "--client-timeout must be from 1s to 1h"
        );
        ensure!(
            self.public_url.as_ref().is_none_or(|url| matches!(url.scheme(), "http" | "https")),
            "--public-url must start with https:// or http://"
        );
        ensure!(
            self.public_url.as_ref().is_none_or(|url| {
                url.as_str() == url.origin().ascii_serialization() + url.path()
                    && !url.path().trim_end_matches('/').contains("//")
                    && !url.path().contains(';')
            }),
            "--public-url takes only a host, a port and a plain path, as in https://example.com/procura"
        );
        ensure!(
            (1..=MAX_APPROVAL_SECONDS).contains(&self.approval_ttl),
            "--approval-ttl must be from 1s to 7d"
        );
        let webhook = self.webhook_url.zip(self.webhook_secret);
        let webhook = webhook.map(|(url, secret)| Webhook::new(url, &secret)).transpose()?;
        start_logging(self.log_format.as_deref());

        let stop = stop_signal()?;
        let location = self.database.location(connection)?;
        let admin_key = location.data_dir.join(ADMIN_KEY_FILE);
        let log_key = location.data_dir.join(LOG_KEY_FILE);
        // Only the start that makes the keys prints a link, so a new replica's output holds none.
        let was_set_up = admin::has_keys(&location);
        let server = unless_stopped(Server::start(Config {
            listen: self.listen,
            tls: self
                .tls_cert
                .zip(self.tls_key)
                .map(|(certificate, key)| TlsFiles { certificate, key }),
            public_url: self.public_url,
            log_origin: self.log_origin,
            rate_limit: NonZeroU32::new(self.rate_limit),
            max_connections: self.max_connections,
            client_timeout: Duration::from_secs(self.client_timeout),
            approval_ttl: Duration::from_secs(self.approval_ttl),
            webhook,
            witnesses: self.witness,
            provider: self.provider.config(),
            retention: self.retention,
            ..Config::local(location)
        }))
        .await?;
        let url = server.url();
        let has_admin_key = admin_key.exists();
        let link = if was_set_up { None } else { server.sign_in_links().of("admin").await.ok() };
        let admin_key = admin_key.display().to_string();
        let log_key = log_key.display().to_string();
        let lines = [
            format!("Procura is listening on {url}"),
            match &link {
                Some(link) => {
                    format!("  console          {link}  (signs you in once, within an hour)")
                }
                None => format!("  console          {url}/"),
            },
            format!("  API reference    {url}/docs"),
            format!(
                "  admin's API key  {}",
                if has_admin_key { &admin_key } else { "(not on this machine)" }
            ),
            format!("  auditors' key    {log_key}"),
        ];
        // A closed standard output is no reason to stop serving.
        drop(output.result(
            &serde_json::json!({"url": url, "admin_key_file": admin_key, "log_key_file": log_key, "sign_in_link": link}),
            lines,
        ));
        server.serve(stop).await
    }
}

fn start_logging(format: Option<&str>) {
    let is_terminal = std::io::stderr().is_terminal();
    let filter = EnvFilter::try_from_env("PROCURA_LOG").unwrap_or_else(|_| "warn".into());
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(is_terminal)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match format.map_or(is_terminal, |format| format == "text") {
        true => logger.init(),
        false => logger.json().flatten_event(true).init(),
    }
}
