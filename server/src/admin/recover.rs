//! Starting a new log when the old one cannot go on without forking.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use procura_engine::json::Json;
use procura_engine::state::Command;
use procura_engine::{Principal, Scope};
use serde::Serialize;

use crate::data_dir::{ANCHOR_FILE, DataDir, LOG_KEY_FILE};
use crate::keys::KeysFile;
use crate::ledger::Ledger;
use crate::store::{self, Window};
use crate::{Clock, Location, publisher};

pub struct Recovery {
    pub reason: String,
    pub log_origin: Option<String>,
    /// An empty PostgreSQL database for the new log, if the old one is in use.
    pub new_database_url: Option<String>,
}

#[derive(Serialize)]
pub struct Recovered {
    pub log_key: String,
    /// Where the old log's files now are.
    pub retired: PathBuf,
    /// How many were carried over, all disabled.
    pub principals: usize,
    pub has_policy: bool,
    /// Why nothing was carried over, if the old database could not be read.
    pub unreadable: Option<String>,
}

/// No passport is carried over, so all are void. Principals are, but disabled: the old database
/// may lack the entry that took one's key or role away.
pub async fn recover(location: &Location, recovery: Recovery) -> Result<Recovered> {
    let dir = Arc::new(DataDir::open(&location.data_dir)?);
    let (old_key, old_checkpoint) = (dir.read(LOG_KEY_FILE)?, dir.read(ANCHOR_FILE)?);
    let keys = KeysFile::generate(recovery.log_origin.as_deref())?;
    let is_same_name =
        old_key.as_ref().is_some_and(|key| key.split('+').next() == Some(&keys.origin));
    ensure!(!is_same_name, "the new log needs a name of its own; choose another --log-origin");
    let (policy, principals, unreadable) = match salvage(location, &dir).await {
        Ok((policy, principals)) => (policy, principals, None),
        Err(error) => (
            None,
            Vec::new(),
            Some(error.to_string().split(". ").next().unwrap_or_default().to_owned()),
        ),
    };
    ensure!(
        old_key.is_some() || old_checkpoint.is_some() || !principals.is_empty(),
        "there is no log to recover from in {}; check --data-dir",
        location.data_dir.display()
    );

    let new = Location {
        database_url: recovery.new_database_url.or(location.database_url.clone()),
        ..location.clone()
    };
    let mut remote = None;
    if new.database_url.is_some() {
        let store = remote.insert(new.create_store(&dir).await?);
        let is_used = store::copy::holds_anything(&mut store.read().await?).await?;
        ensure!(
            !is_used,
            "the old log is kept as it is, so the new one needs an empty database; create one, and give it as --new-database-url"
        );
    }
    let retired =
        retire(&dir, &location.data_dir).context("cannot move the old log's files aside")?;
    let store = match remote {
        Some(store) => store,
        None => new.create_store(&dir).await?,
    };

    let citation = [
        ("reason", Some(recovery.reason)),
        ("log_key", old_key.map(|key| key.trim().to_owned())),
        ("checkpoint", old_checkpoint),
    ];
    let citation = Json::object(citation.into_iter().map(|(name, text)| (name, text.into())));
    let (carried, has_policy) = (principals.len(), policy.is_some());
    let ledger = Ledger::begin(dir, store, Clock::default(), keys, |keys, admin| {
        let mut details = keys.public_details();
        details.insert("recovers".to_owned(), citation);
        let disabled =
            |principal| Command::PutPrincipal(Box::new(Principal { disabled: true, ..principal }));
        let policy = policy.map(|scope| Command::PutPolicy(Some(scope)));
        [Command::Keys(details), admin]
            .into_iter()
            .chain(policy)
            .chain(principals.into_iter().map(disabled))
            .collect()
    })
    .await?;
    publisher::publish(&ledger).await?;
    ledger.store.close().await;
    let log_key = ledger.keyring.current().log.public().to_string();
    Ok(Recovered { log_key, retired, principals: carried, has_policy, unreadable })
}

/// The policy, and every principal but `admin`, which is made anew.
async fn salvage(
    location: &Location,
    dir: &DataDir,
) -> Result<(Option<Arc<Scope>>, Vec<Principal>)> {
    let store = location.existing_store(dir).await?;
    let mut db = store.read().await?;
    let (policy, mut principals, mut next) =
        (store::state::policy(&mut db).await?, Vec::new(), Some(0));
    while let Some(start) = next {
        let slice = store::principals::list(&mut db, Window { start, limit: 1000 }).await?;
        principals
            .extend(slice.items.into_iter().filter(|principal| principal.name.as_str() != "admin"));
        next = slice.next;
    }
    drop(db);
    store.close().await;
    Ok((policy, principals))
}

fn retire(dir: &DataDir, root: &std::path::Path) -> Result<PathBuf> {
    let name = chrono::Utc::now().format("retired-%Y%m%dT%H%M%S%3fZ").to_string();
    let retired = dir.path(&name);
    fs::create_dir(&retired)?;
    for file in fs::read_dir(root)? {
        let name = file?.file_name().to_string_lossy().into_owned();
        if DataDir::is_part_of_a_log(&name) {
            fs::rename(dir.path(&name), retired.join(&name))?;
        }
    }
    Ok(retired)
}
