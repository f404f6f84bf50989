//! Holds all the SQL, written once for SQLite and PostgreSQL. Nothing outside this module names a
//! column.

pub(crate) mod agent_sessions;
pub(crate) mod announcements;
pub(crate) mod approvals;
mod batch;
mod blocks;
pub(crate) mod budgets;
mod columns;
mod connection;
pub(crate) mod copy;
mod database;
mod detail_search;
pub(crate) mod entries;
pub(crate) mod erasures;
pub(crate) mod head;
mod idempotency;
pub(crate) mod index;
pub(crate) mod manifests;
pub(crate) mod memo_journal;
pub(crate) mod memos;
pub(crate) mod organisation;
pub(crate) mod outcomes;
mod paging;
pub(crate) mod passports;
pub(crate) mod past;
mod pool;
mod postgres;
pub(crate) mod principals;
pub(crate) mod proofs;
mod provenance;
mod query;
pub(crate) mod rollups;
mod row;
pub(crate) mod search;
mod search_keys;
pub(crate) mod sessions;
pub(crate) mod standing_approvals;
pub(crate) mod state;
pub(crate) mod summary;
pub(crate) mod suspensions;
pub(crate) mod teams;
pub(crate) mod templates;
pub(crate) mod tickets;
pub(crate) mod tiles;
pub(crate) mod trusts;
pub(crate) mod unsaved_people;
mod workloads;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

pub(crate) use self::connection::Connection;
use self::connection::{Isolation, is_lock_timeout};
pub(crate) use self::database::Database;
pub(crate) use self::paging::{PageRequest, StoredPage};
use self::pool::{ConnectionPool, Purpose};
use self::postgres::EVICT_FROZEN_HOLDER;
use self::query::Query;
use self::row::FromDriverRow;
use crate::heavy;

const READERS_PER_POOL: usize = 4;
const SCANS: usize = 6;
/// A running replica reads the head several times in this long.
const WATCH_FOR_REPLICAS: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct Store {
    lookups: ConnectionPool,
    /// Heavy work makes its lookups here, so that it keeps no check or revocation from making its own.
    heavy_lookups: ConnectionPool,
    /// The work that has room for a huge entry reads here, since others may hold their connections
    /// while they wait for it.
    with_room: ConnectionPool,
    /// This pool is separate from the lookups', so that slow queries keep no caller from being
    /// recognised.
    scans: ConnectionPool,
    /// This pool has one connection, so that writers take turns here and not in SQLite's
    /// sleep-and-retry loop.
    writer: ConnectionPool,
}

impl Store {
    /// Opens the database and brings its schema up to date.
    pub async fn open(database: &Database) -> Result<Self> {
        database.migrate().await?;
        Ok(Self::attach(database))
    }

    /// Opens a database that already holds a ledger. Nothing is written to it, unless its schema is
    /// another version's and `may_upgrade` is set.
    pub async fn open_existing(database: &Database, may_upgrade: bool) -> Result<Self> {
        let store = Self::attach(database);
        let version: Option<Option<i64>> = Query::new("SELECT max(version) FROM _sqlx_migrations")
            .value(&mut store.read().await?)
            .await?;
        if version.flatten() != database.latest_version() {
            anyhow::ensure!(
                may_upgrade,
                "another version of procura wrote it; use that one, or upgrade the service first"
            );
            store.close().await;
            database.migrate().await?;
        }
        Ok(store)
    }

    /// Counts Procura's other sessions on a remote database.
    pub async fn other_sessions(&self) -> Result<i64> {
        if !self.is_remote() {
            return Ok(0);
        }
        let mut db = self.read().await?;
        let mut query = Query::new(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()
               AND application_name = current_setting('application_name')",
        );
        if db.is_behind_pooler() {
            // A pooler keeps sessions after their clients have gone, so only those in use count.
            tokio::time::sleep(WATCH_FOR_REPLICAS).await;
            query.push(" AND (state != 'idle' OR state_change > now() + interval '1 second')");
        }
        Ok(query.value(&mut db).await?.unwrap_or(0))
    }

    fn attach(database: &Database) -> Self {
        let idle = Arc::default();
        let pool = |size, purpose, seconds| {
            ConnectionPool::new(database, &idle, size, purpose, Duration::from_secs(seconds))
        };
        Self {
            lookups: pool(READERS_PER_POOL, Purpose::Lookups, 5),
            heavy_lookups: pool(READERS_PER_POOL, Purpose::Lookups, 5),
            with_room: pool(2, Purpose::Scans, 35),
            scans: pool(SCANS, Purpose::Scans, 35),
            writer: pool(1, Purpose::Writing, 10),
        }
    }

    /// Returns a connection for reading a few rows by their keys. It sees every committed write.
    /// Reading a huge entry on it does not wait for room, so use [`entries::find`] to parse one.
    pub async fn read(&self) -> Result<Connection> {
        match heavy::is_running() {
            true if heavy::has_room() => self.with_room.acquire().await,
            true => self.heavy_lookups.acquire().await,
            false => self.lookups.acquire().await,
        }
    }

    /// Returns a connection like [`Store::read`]'s, for a query that may take long.
    pub async fn scan(&self) -> Result<Connection> {
        if heavy::has_room() { self.with_room.acquire().await } else { self.scans.acquire().await }
    }

    /// Begins a transaction that sees the database as it is at its first statement, whatever is
    /// written meanwhile.
    pub async fn snapshot(&self) -> Result<Connection> {
        Ok(self.scans.begin::<()>(Isolation::Snapshot, "").await?.0)
    }

    /// Begins a transaction that excludes every other writer, on every replica, until it ends.
    /// Dropping it rolls back.
    pub async fn write(&self) -> Result<Connection> {
        Ok(self.write_and::<()>("").await?.0)
    }

    /// Does what [`Store::write`] does, and reads the last row of `select` in the same round trip.
    async fn write_and<T: FromDriverRow>(&self, select: &str) -> Result<(Connection, Option<T>)> {
        let begun = self.writer.begin(Isolation::Exclusive, select).await;
        if begun.as_ref().is_err_and(is_lock_timeout) {
            Query::new(EVICT_FROZEN_HOLDER).execute(&mut self.read().await?).await?;
        }
        begun
    }

    /// Copies SQLite's write-ahead log into the database, so that no commit has to stop for much of
    /// that.
    pub async fn flush_wal(&self) -> Result<()> {
        if self.is_remote() {
            return Ok(());
        }
        Query::new("PRAGMA wal_checkpoint(PASSIVE)").execute(&mut self.scan().await?).await
    }

    pub fn is_remote(&self) -> bool {
        self.writer.database.is_remote()
    }

    pub async fn close(&self) {
        self.writer.close_idle().await;
    }
}
