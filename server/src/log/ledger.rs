//! Opens a ledger, which is a directory, a database, keys and a clock, and detects its rollback.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use procura_ledger::{Checkpoint, Hash};

use crate::clock::Clock;
use crate::damage::{DamageAlarm, LedgerDamage};
use crate::data_dir::{ANCHOR_FILE, DATABASE_FILE, DataDir, RECOVERY_FILE, SEEN_FILE};
use crate::keys::KeysFile;
use crate::log::keyring::Keyring;
use crate::log::tree::{grow, stored_edge};
use crate::store::{self, Connection, Database, Store};

/// Says where a ledger is kept.
#[derive(Clone)]
pub struct LedgerLocation {
    pub data_dir: PathBuf,
    /// Holds PostgreSQL's address. Without one, the database is a file in the directory.
    pub database_url: Option<String>,
}

pub(crate) struct Ledger {
    pub dir: Arc<DataDir>,
    pub store: Store,
    pub keyring: Keyring,
    pub clock: Clock,
    pub alarm: DamageAlarm,
    /// Holds the index and hash of the newest leaf that this process has met.
    newest_seen: Mutex<Option<(u64, Hash)>>,
    /// Identifies the SQLite file, if that is the database.
    file_identity: Option<u64>,
}

impl LedgerLocation {
    pub(crate) fn database(&self) -> Result<Database> {
        match &self.database_url {
            Some(url) => Database::postgres(url),
            None => Ok(Database::Sqlite(self.data_dir.join(DATABASE_FILE).into())),
        }
    }

    /// Opens the database, and creates it if there is none.
    pub(crate) async fn create_store(&self, dir: &DataDir) -> Result<Store> {
        let database = self.database()?;
        if !database.is_remote() {
            dir.create_database(DATABASE_FILE)?;
        }
        Store::open(&database).await
    }

    pub(crate) async fn existing_store(&self, dir: &DataDir, may_upgrade: bool) -> Result<Store> {
        ensure!(
            self.database_url.is_some() || dir.path(DATABASE_FILE).exists(),
            LedgerDamage::Emptied
        );
        Store::open_existing(&self.database()?, may_upgrade).await
    }
}

impl Ledger {
    /// Opens a ledger that has begun, and checks that it holds all that the directory's anchor
    /// vouches for.
    pub async fn open(
        location: &LedgerLocation,
        dir: Arc<DataDir>,
        clock: Clock,
        may_upgrade: bool,
    ) -> Result<Arc<Self>> {
        require_no_recovery(&dir)?;
        KeysFile::require(&dir)?;
        let database = location.database()?;
        let opened = async {
            let store = location.existing_store(&dir, may_upgrade).await?;
            let ledger = Self::open_unanchored(dir, store, clock).await?;
            ledger.require_anchor().await.map(|()| ledger)
        };
        let ledger = opened.await.with_context(|| format!("cannot use {database}"))?;
        if let Err(error) =
            KeysFile::finish_rotation(&ledger.dir, ledger.keyring.current().generation)
        {
            tracing::warn!("keys.json still holds retired private keys: {error:#}");
        }
        Ok(ledger)
    }

    /// Opens the ledger in `store`, without comparing it with the anchor.
    pub async fn open_unanchored(
        dir: Arc<DataDir>,
        store: Store,
        clock: Clock,
    ) -> Result<Arc<Self>> {
        Self::open_with_keys_of(dir.clone(), dir, store, clock).await
    }

    /// Works like [`Ledger::open_unanchored`] with another directory's keys, so that a copy of the
    /// database can be checked without a copy of them.
    pub async fn open_with_keys_of(
        keys_dir: Arc<DataDir>,
        dir: Arc<DataDir>,
        store: Store,
        clock: Clock,
    ) -> Result<Arc<Self>> {
        let mut db = store.read().await?;
        let keyring = Keyring::open(keys_dir, &mut db).await?;
        clock.stamp(keyring.head(&mut db).await?.0.time);
        let file_identity = dir.identity_of(DATABASE_FILE)?.filter(|_| !store.is_remote());
        Ok(Arc::new(Self {
            dir,
            store,
            keyring,
            clock,
            alarm: DamageAlarm::default(),
            newest_seen: Mutex::default(),
            file_identity,
        }))
    }

    pub fn note_seen(&self, index: u64, leaf_hash: Hash) {
        let mut newest = self.newest_seen.lock().unwrap_or_else(PoisonError::into_inner);
        if newest.is_none_or(|(newest, _)| newest < index) {
            *newest = Some((index, leaf_hash));
        }
    }

    pub fn newest_seen(&self) -> Option<(u64, Hash)> {
        *self.newest_seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn require_file_in_place(&self) -> Result<()> {
        let is_in_place = self.file_identity.is_none()
            || self.dir.identity_of(DATABASE_FILE)? == self.file_identity;
        ensure!(is_in_place, LedgerDamage::Emptied);
        Ok(())
    }

    /// Refuses a database that is behind the anchor. A rollback would fork the log and bring
    /// revoked passports back.
    pub async fn require_anchor(&self) -> Result<()> {
        if let Some(note) = self.dir.read(ANCHOR_FILE)? {
            self.require_holds(&note).await?;
        }
        self.require_last_seen_in(&self.dir).await
    }

    /// Saves the newest entry seen. Otherwise a restart would forget a rollback of entries that the
    /// anchor does not cover yet.
    pub fn write_down_newest_seen(&self) -> Result<()> {
        self.newest_seen()
            .map_or(Ok(()), |(index, hash)| self.dir.write(SEEN_FILE, &format!("{index} {hash}\n")))
    }

    pub async fn require_last_seen_in(&self, dir: &DataDir) -> Result<()> {
        let Some(line) = dir.read(SEEN_FILE)? else { return Ok(()) };
        let seen = line
            .trim()
            .split_once(' ')
            .and_then(|(index, hash)| index.parse().ok().zip(Hash::from_hex(hash)));
        let (index, hash) =
            seen.with_context(|| format!("{} is damaged", dir.path(SEEN_FILE).display()))?;
        let stored = store::entries::find(&self.store, index).await?;
        ensure!(
            stored.is_some_and(|stored| Hash::leaf(&stored.leaf) == hash),
            LedgerDamage::RolledBack
        );
        Ok(())
    }

    /// Checks that the ledger starts with the tree of this checkpoint, and returns that tree's
    /// size. The caller has read the checkpoint already, so a sound database cannot be behind it.
    pub async fn require_holds(&self, note: &str) -> Result<u64> {
        let mut db = self.store.snapshot().await?;
        let (head, keys) = self.keyring.head(&mut db).await?;
        let Checkpoint { size, root } = match keys.open_checkpoint(note) {
            // Only a key from a rotation that the database lacks can have signed it.
            Err(procura_ledger::CheckpointError::Forged) => Err(LedgerDamage::RolledBack)?,
            other => other?,
        };
        ensure!(size <= head.frontier.size(), LedgerDamage::RolledBack);
        let mut edge = stored_edge(&mut db, &keys.log_keys, size).await?;
        grow(&mut db, &mut edge, size).await?;
        ensure!(edge.root() == root, LedgerDamage::RolledBack);
        self.note_seen_at(&mut db, size).await?;
        db.commit().await.map(|()| size)
    }

    async fn note_seen_at(&self, db: &mut Connection, size: u64) -> Result<()> {
        let last = size.saturating_sub(1);
        store::entries::leaf_hashes(db, last..size)
            .await?
            .into_iter()
            .for_each(|hash| self.note_seen(last, hash));
        Ok(())
    }
}

pub(super) fn require_no_recovery(dir: &DataDir) -> Result<()> {
    ensure!(
        dir.read(RECOVERY_FILE)?.is_none(),
        "a recovery was cut short here; run `procura admin recover` again"
    );
    Ok(())
}
