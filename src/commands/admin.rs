//! Implements `procura admin`.

use std::path::PathBuf;

use anyhow::Result;
use procura_files as files;
use procura_server::admin::{self, KeyRotation, RecoveryOptions, Roster, RosterItem};
use serde_json::json;

use crate::connection::{ConnectionFlags, DatabaseFlag};
use crate::output::{self, Exit, Output};
use crate::progress::ProgressLine;

/// Back up, restore, check and re-key a ledger, with its data directory and not an API key
#[derive(clap::Args)]
pub struct AdminArgs {
    #[command(subcommand)]
    command: AdminCommand,
    #[command(flatten)]
    database: DatabaseFlag,
}

#[derive(clap::Subcommand)]
enum AdminCommand {
    /// Make the keys and begin the ledger, as a first start would
    #[command(
        after_help = "Example:\n  procura admin init --data-dir seed --log-origin example.com/procura"
    )]
    Init {
        /// The log's name in checkpoints [default: procura/ and a random id]
        #[arg(long, env = "PROCURA_LOG_ORIGIN", value_name = "NAME")]
        log_origin: Option<String>,
    },
    /// Copy the ledger and its keys while the service runs, and check the copy
    ///
    /// The backup holds the private keys: guard it as you do the data directory.
    #[command(after_help = "Example:\n  procura admin backup /backups/procura-2026-03-01")]
    Backup {
        /// A new directory
        directory: PathBuf,
    },
    /// Fill an empty database, of either kind, from a backup
    ///
    /// Exits with 1 if the backup lacks entries that a known checkpoint vouches for. The service
    /// will then not start on it, and `procura admin recover` is the way on.
    #[command(after_help = "\
Examples:
  procura admin restore /backups/procura-2026-03-01
  procura admin restore /backups/procura-2026-03-01 --database-url postgres://procura@db/procura")]
    Restore {
        /// What `procura admin backup` made
        directory: PathBuf,
        /// The latest checkpoint that was kept elsewhere, to compare with
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
    },
    /// Start a new log that cites the old one, and void every passport
    ///
    /// For a ledger that has lost entries or keys. The old files are kept. The policy, the default
    /// ceiling, teams, templates and most suspensions are carried over, and so are the
    /// principals, disabled until an admin has looked at each. They are listed with the roles and
    /// status that the old database gave them. No trust is carried over.
    #[command(
        after_help = "Example:\n  procura admin recover --reason 'disk lost; restored the backup of 1 March'"
    )]
    Recover {
        /// Why, for the new log's first entry
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// The new log's name [default: procura/ and a random id]
        #[arg(long, value_name = "NAME")]
        log_origin: Option<String>,
        /// With PostgreSQL: an empty database for the new log
        #[arg(long, env = "PROCURA_NEW_DATABASE_URL", hide_env_values = true, value_name = "URL")]
        new_database_url: Option<String>,
        /// The old database is lost, and so is every backup: carry nothing over
        #[arg(long)]
        without_old_database: bool,
    },
    /// Replace keys, and record that in the ledger; the service may be running
    #[command(after_help = "\
Examples:
  procura admin rotate-key
  procura admin rotate-key passport
  procura admin rotate-key admin    # if the admin's API key is lost")]
    RotateKey {
        /// Only this one [default: log and passport]
        key: Option<KeyKind>,
        /// Only add the new keys to keys.json, to be copied to the other replicas first
        #[arg(long)]
        prepare: bool,
        /// With admin: whose API key [default: admin]
        #[arg(long, value_name = "WHO", conflicts_with = "prepare")]
        principal: Option<String>,
    },
    /// Check every entry, and every table against the entries; the service may be running
    ///
    /// Exits with 1 if anything is not as the log signed it.
    #[command(after_help = "Example:\n  procura admin fsck")]
    Fsck,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum KeyKind {
    /// Signs receipts, checkpoints and exports
    Log,
    /// Signs passports
    Passport,
    /// An admin's API key
    Admin,
}

impl AdminArgs {
    /// An interrupt drops the work, which removes its drafts and rolls its transaction back.
    pub async fn run(self, connection: &ConnectionFlags, output: Output) -> Result<Exit> {
        crate::signal::unless_stopped(self.work(connection, output)).await
    }

    async fn work(self, connection: &ConnectionFlags, output: Output) -> Result<Exit> {
        let location = self.database.location(connection)?;
        let progress = ProgressLine::new("entries");
        let report = &|done, all| progress.show(done, Some(all));
        let entries = |number| output::count(number, "entry", "entries");
        match self.command {
            AdminCommand::Init { log_origin } => {
                let key = admin::init(&location, log_origin.as_deref()).await?;
                output.result(
                    &json!({"log_key": key}),
                    [format!("The ledger is ready. Its key is {key}")],
                )?;
            }
            AdminCommand::Backup { directory } => {
                let backup = admin::backup(&location, &directory, report).await?;
                progress.clear();
                output.result(
                    &backup,
                    [format!(
                        "Backed up and checked {} in {}.",
                        entries(backup.entries),
                        directory.display()
                    )],
                )?;
            }
            AdminCommand::Restore { directory, checkpoint } => {
                let checkpoint = checkpoint.as_deref().map(files::read_checkpoint).transpose()?;
                let restored =
                    admin::restore(&location, &directory, checkpoint.as_deref(), report).await?;
                progress.clear();
                let verdict = match restored.is_current {
                    Some(true) => {
                        "That is all that the latest known checkpoint vouches for. You can start the service."
                    }
                    Some(false) => {
                        "The log had more, so serving this would fork it and bring revoked passports back. Restore a newer backup, or run `procura admin recover`."
                    }
                    None => {
                        "There is no checkpoint to compare with that is as new as the backup. If the service answered anything after this backup, run `procura admin recover` before you start it."
                    }
                };
                let mut lines = vec![format!("Restored {}.", entries(restored.entries))];
                if let Some(roster) = &restored.restored {
                    lines.extend(describe(roster)?);
                }
                lines.push(verdict.to_owned());
                output.result(&restored, lines)?;
                return Ok(Exit::refused_if(restored.is_current == Some(false)));
            }
            AdminCommand::Recover {
                reason,
                log_origin,
                new_database_url,
                without_old_database,
            } => {
                let is_moved = new_database_url.is_some();
                let recovered = admin::recover(
                    &location,
                    RecoveryOptions {
                        reason,
                        log_origin,
                        new_database_url,
                        is_old_database_lost: without_old_database,
                    },
                    report,
                )
                .await?;
                progress.clear();
                let mut lines = vec![
                    format!("Began a new log. Give auditors its key: {}", recovered.log_key),
                    format!(
                        "Every passport is void, admin.key is new, and the old files are in {}.",
                        recovered.retired.display()
                    ),
                ];
                let policy = match recovered.is_policy_carried {
                    true => {
                        "The policy is the old database's. Check it with `procura policy show`."
                    }
                    false => {
                        "The old policy is lost or cannot be trusted, so nothing is allowed until you run `procura policy set` or `clear`."
                    }
                };
                lines.push(policy.to_owned());
                if recovered.principals > 0 {
                    lines.extend(describe(&recovered.carried)?);
                    lines.extend((!recovered.is_policy_carried).then(|| {
                        "The old database failed its check, so this list may have been edited."
                            .to_owned()
                    }));
                    lines.push(format!("Carried over and disabled: {}. Check each, then run `procura principal enable NAME`.", output::count(recovered.principals as u64, "principal", "principals")));
                }
                lines.push("Anyone who is not listed, and whom your identity provider admits, becomes a new, enabled principal on signing in.".to_owned());
                lines.extend(
                    is_moved
                        .then(|| "Start the service with the new database's address.".to_owned()),
                );
                output.result(&recovered, lines)?;
            }
            AdminCommand::RotateKey { key: Some(KeyKind::Admin), prepare: false, principal } => {
                let reset =
                    admin::reset_admin_key(&location, principal.as_deref().unwrap_or("admin"))
                        .await?;
                if reset.was_promoted {
                    output.warn(&format!("No active admin had an API key, so {} is made one. If it was disabled, its passports work again.", reset.principal));
                }
                output.result(
                    &reset,
                    [format!(
                        "The new API key of {} is in {} (entry {}).",
                        reset.principal,
                        reset.key_file.display(),
                        reset.index
                    )],
                )?;
            }
            AdminCommand::RotateKey { key, prepare, principal } => {
                anyhow::ensure!(
                    key != Some(KeyKind::Admin),
                    "an API key needs no preparing; leave --prepare out"
                );
                anyhow::ensure!(
                    principal.is_none(),
                    "--principal is for an API key; write `rotate-key admin --principal WHO`"
                );
                let rotation = KeyRotation {
                    log: key != Some(KeyKind::Passport),
                    passport: key != Some(KeyKind::Log),
                };
                let rotated = admin::rotate(&location, rotation, prepare).await?;
                let mut lines = vec![match rotated.index {
                    Some(index) => format!("Rotated (entry {index}). The log's key is {}", rotated.log_key),
                    None => "The new keys are in keys.json. Copy it to every replica, then run this again without --prepare.".to_owned(),
                }];
                lines.extend((rotated.was_prepared && !prepare).then(|| "These keys were prepared earlier. If they may have been stolen since, rotate again.".to_owned()));
                lines.extend(
                    (!prepare && location.database_url.is_some())
                        .then(|| "Copy keys.json to every other replica.".to_owned()),
                );
                output.result(&rotated, lines)?;
            }
            AdminCommand::Fsck => {
                let found = admin::fsck(&location, report).await?;
                progress.clear();
                let sound = found
                    .findings
                    .is_empty()
                    .then(|| format!("Checked {}. The ledger is sound.", entries(found.entries)));
                output.result(
                    &found,
                    found.findings.iter().map(|finding| format!("FAILED: {finding}")).chain(sound),
                )?;
                return Ok(Exit::refused_if(!found.findings.is_empty()));
            }
        }
        Ok(Exit::Success)
    }
}

fn describe(roster: &Roster) -> Result<Vec<String>> {
    let moment = roster.as_of.map_or_else(|| "its last entry".to_owned(), output::time);
    let warning = format!(
        "These roles and statuses rest on the database as of {moment}. It does not know who has since left, lost a role, had a key replaced or been erased:"
    );
    let row = |one: &RosterItem| {
        let roles: Vec<&str> = one.roles.iter().map(|role| role.as_str()).collect();
        let notes = [
            Some(if one.federated { "identity provider" } else { "API key" }),
            one.has_ceiling.then_some("ceiling"),
            one.legal_hold.then_some("legal hold"),
        ];
        vec![
            one.name.clone(),
            if one.was_disabled { "disabled" } else { "active" }.to_owned(),
            if roles.is_empty() { "none".to_owned() } else { roles.join(", ") },
            notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]
    };
    let header = ["NAME", "WAS", "ROLES", "HAS"].map(str::to_owned).to_vec();
    let table = output::columns([header].into_iter().chain(roster.principals.iter().map(row)))?;
    Ok([warning].into_iter().chain(table).collect())
}
