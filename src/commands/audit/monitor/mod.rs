mod memory;
mod witness;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use procura_client::Client;
use procura_ledger::Hash;
use procura_ledger::tree::verify_consistency;
use serde_json::json;
use tokio::sync::{Mutex, Notify};

use self::memory::{Memory, Signed};
use super::verify::read_key;
use crate::connect::Connection;
use crate::output::{self, Exit, Output};
use crate::signal::stop_signal;
use crate::values;

const FORK: &str = "fork";

/// Watch that a log only ever grows; with --listen, also cosign it as a witness
///
/// Run it on a machine that the log's operator does not control. It needs no credential. It
/// remembers the last checkpoint, and exits with 1, printing both, if a later one does not extend it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura audit monitor --url https://procura.example.com --key log.pub --once
  procura audit monitor --url https://procura.example.com --key log.pub --listen 0.0.0.0:7728")]
pub struct Monitor {
    /// The log's public key
    #[arg(long, value_name = "KEY_FILE")]
    key: PathBuf,
    /// Where to keep the last checkpoint [default: monitor, in the data directory]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Look once and exit, as from cron
    #[arg(long, conflicts_with = "listen")]
    once: bool,
    /// How often to look
    #[arg(long, default_value = "10s", value_name = "DURATION", value_parser = values::seconds)]
    interval: u64,
    /// Also be a C2SP witness at this address; its key is witness.pub, in the state's directory
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The witness's name, fixed on first start [default: witness/ and a random id]
    #[arg(long, requires = "listen")]
    name: Option<String>,
}

struct Shared {
    memory: Mutex<Memory>,
    look_now: Notify,
}

/// Two checkpoints that are not of one history.
struct Fork {
    cause: &'static str,
    remembered: String,
    found: String,
}

impl Monitor {
    pub async fn run(self, connection: &Connection, output: Output) -> Result<Exit> {
        let client = Client::anonymous(&connection.url()?)?;
        let dir = self
            .state
            .clone()
            .map_or_else(|| connection.data_dir().map(|dir| dir.join("monitor")), Ok)?;
        let shared = Arc::new(Shared {
            memory: Mutex::new(Memory::open(&dir, read_key(&self.key)?)?),
            look_now: Notify::new(),
        });
        if let Some(text) = shared.memory.lock().await.read(FORK)? {
            let advice = format!(
                "This was found earlier. To watch again, move {} away.",
                dir.join(FORK).display()
            );
            output
                .result(&json!({"fork": text}), text.lines().map(str::to_owned).chain([advice]))?;
            return Ok(Exit::Refused);
        }
        let stop = stop_signal()?;
        if let Some(listen) = &self.listen {
            let signer = witness::signer(&*shared.memory.lock().await, self.name.clone())?;
            let socket = tokio::net::TcpListener::bind(listen)
                .await
                .with_context(|| format!("cannot listen on {listen}"))?;
            let (key, url) =
                (signer.public.to_string(), format!("http://{}", socket.local_addr()?));
            output.result(
                &json!({"witness": key, "url": url}),
                [format!("Witnessing. Start the service with: --witness '{key}@{url}'")],
            )?;
            tokio::spawn(
                axum::serve(socket, witness::router(shared.clone(), signer)).into_future(),
            );
        }
        let fork = tokio::select! {
            fork = self.watch(&client, &shared, output) => fork?,
            () = stop => None,
        };
        let Some(Fork { cause, remembered, found }) = fork else { return Ok(Exit::Success) };
        let text = format!("FORK: {cause}.\n\nRemembered:\n{remembered}\nFound:\n{found}");
        let kept = shared.memory.lock().await.write(FORK, &text);
        output.result(
            &json!({"fork": cause, "remembered": remembered, "found": found}),
            text.lines().map(str::to_owned),
        )?;
        kept?;
        Ok(Exit::Refused)
    }

    async fn watch(
        &self,
        client: &Client,
        shared: &Shared,
        output: Output,
    ) -> Result<Option<Fork>> {
        let mut last_said = String::new();
        loop {
            let (report, line) = match look(client, shared).await {
                Ok(Err(fork)) => return Ok(Some(fork)),
                Ok(Ok(size)) => {
                    let origin = shared.memory.lock().await.origin().to_owned();
                    (
                        json!({"origin": origin, "size": size}),
                        format!(
                            "The log {origin} has only grown, to {}.",
                            output::count(size, "entry", "entries")
                        ),
                    )
                }
                Err(error) if self.once => return Err(error),
                Err(error) => (
                    json!({"error": format!("{error:#}")}),
                    format!("Cannot look at the log: {error:#}"),
                ),
            };
            if std::mem::replace(&mut last_said, line.clone()) != line {
                output.result(&report, [line])?;
            }
            if self.once {
                return Ok(None);
            }
            // Requests to the witness can bring the next look forward, but only so far.
            tokio::time::sleep(Duration::from_secs(1)).await;
            drop(
                tokio::time::timeout(
                    Duration::from_secs(self.interval.saturating_sub(1)),
                    shared.look_now.notified(),
                )
                .await,
            );
        }
    }
}

/// The log's size, if its checkpoint and the remembered one are of one history.
async fn look(client: &Client, shared: &Shared) -> Result<Result<u64, Fork>> {
    let last = shared.memory.lock().await.last.clone();
    let (note, handovers) = (client.checkpoint().await?, client.log_keys().await?.handovers);
    let fork = |cause| {
        Ok(Err(Fork {
            cause,
            remembered: last.as_ref().map(|last| last.note.clone()).unwrap_or_default(),
            found: note.clone(),
        }))
    };
    let verified = {
        let mut memory = shared.memory.lock().await;
        memory.learn(handovers)?;
        memory.verify(&note)
    };
    let found = match verified {
        Ok(found) => found,
        Err(error @ procura_ledger::CheckpointError::Malformed) => {
            Err(error).context("is the address right?")?
        }
        Err(_) if last.is_some() => {
            return fork("the checkpoint is of another log, or is signed with another key");
        }
        Err(error) => Err(error).context("check --key and --url")?,
    };
    if let Some(Signed { checkpoint: known, .. }) = last {
        // A replica may be behind the one that was asked before, but it can still prove the later size.
        let (old, new) = if known.size <= found.checkpoint.size {
            (known, found.checkpoint)
        } else {
            (found.checkpoint, known)
        };
        let proof = match client.consistency_proof(old.size, new.size).await {
            Err(error) if error.code() == Some("invalid_parameter") => {
                return fork("the log has lost entries");
            }
            other => other?.proof,
        };
        let proof: Vec<Hash> = proof.iter().filter_map(|hash| Hash::from_base64(hash)).collect();
        if !verify_consistency(old.size, old.root, new.size, new.root, &proof) {
            return fork("the log does not start with the entries that it had before");
        }
    }
    let mut memory = shared.memory.lock().await;
    let size_of = |last: &Option<Signed>| last.as_ref().map_or(0, |last| last.checkpoint.size);
    // The witness may have moved on meanwhile, and this checkpoint was not compared with that one.
    if size_of(&memory.last) == size_of(&last) && size_of(&last) < found.checkpoint.size {
        memory.advance(found)?;
    }
    Ok(Ok(size_of(&memory.last)))
}
