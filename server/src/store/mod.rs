//! All the SQL. Nothing outside this module names a database or a column.

pub(crate) mod announcements;
pub(crate) mod approvals;
mod budgets;
pub(crate) mod entries;
pub(crate) mod head;
mod idempotency;
pub(crate) mod passports;
pub(crate) mod principals;
pub(crate) mod state;
pub(crate) mod tickets;
pub(crate) mod tiles;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use procura_engine::Scope;
use procura_engine::json::{Json, MAX_DEPTH};
use procura_engine::state::Owner;
use procura_engine::time::Time;
use sqlx::migrate::MigrateError;
use sqlx::pool::{PoolConnection, PoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{Pool, Sqlite};
use uuid::Uuid;

type Db = Sqlite;
type Query = sqlx::QueryBuilder<Db>;
pub(crate) type Connection = sqlx::SqliteConnection;
pub(crate) type Transaction = sqlx::Transaction<'static, Db>;

const READERS: u32 = 4;
const PATIENCE: Duration = Duration::from_secs(5);
/// Bounds how long clearing out old rows holds up a commit.
const SWEPT_AT_ONCE: i64 = 2048;

#[derive(Clone)]
pub(crate) struct Store {
    readers: Pool<Db>,
    /// One connection, so that writers take turns here and not in SQLite's sleep-and-retry loop.
    writer: Pool<Db>,
}

impl Store {
    /// Opens the database and brings its schema up to date.
    pub async fn open(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // Without it, macOS reports a write as durable while it is still in the drive's cache.
            .pragma("fullfsync", "ON")
            .busy_timeout(PATIENCE);
        let pool = |size| {
            PoolOptions::new()
                .max_connections(size)
                .acquire_timeout(PATIENCE * 2)
                .test_before_acquire(false)
        };
        let writer = pool(1).connect_with(options.clone()).await?;
        match sqlx::migrate!("migrations/sqlite").run(&writer).await {
            Err(MigrateError::VersionMissing(_)) => {
                anyhow::bail!("a newer procura wrote it; upgrade this one")
            }
            other => other?,
        }
        Ok(Self {
            readers: pool(READERS).connect_with(options.pragma("query_only", "ON")).await?,
            writer,
        })
    }

    /// Sees every committed write.
    pub async fn read(&self) -> Result<PoolConnection<Db>> {
        Ok(self.readers.acquire().await?)
    }

    /// Excludes every other writer until it ends. Dropping it rolls back.
    pub async fn write(&self) -> Result<Transaction> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// Which rows of a list are wanted, by the index of the entry that made each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub start: u64,
    pub limit: usize,
}

/// Some rows of a list, and the `start` of the window after them.
pub(crate) struct Slice<T> {
    pub items: Vec<T>,
    pub next: Option<u64>,
}

/// Bounds the memory that one page of large rows can take.
const SLICE_BYTES: usize = 8 << 20;

/// A row of a list.
trait Listed: for<'r> sqlx::FromRow<'r, <Db as sqlx::Database>::Row> + Send + Unpin {
    type Item;
    fn index(&self) -> i64;
    fn bytes(&self) -> usize;
    fn into_item(self) -> Result<Self::Item>;
}

/// Runs `query`, which ends in a `WHERE` clause over a table with an `idx`, for one window.
async fn slice<R: Listed>(
    db: &mut Connection,
    mut query: Query,
    idx: &str,
    window: Window,
) -> Result<Slice<R::Item>> {
    use futures_util::TryStreamExt;
    query.push(format_args!(" AND {idx} >= ")).push_bind(signed(window.start));
    query.push(format_args!(" ORDER BY {idx} LIMIT ")).push_bind(signed(window.limit as u64 + 1));
    let mut rows = query.build_query_as::<R>().fetch(db);
    let (mut items, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        if items.len() == window.limit || bytes > SLICE_BYTES {
            return Ok(Slice { items, next: Some(unsigned(row.index())?) });
        }
        bytes += row.bytes();
        items.push(row.into_item()?);
    }
    Ok(Slice { items, next: None })
}

/// No index comes near the end of the signed range, so a larger one finds nothing.
fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

fn unsigned(number: i64) -> Result<u64> {
    u64::try_from(number).context("the database holds a negative count")
}

fn time_of(millis: i64) -> Result<Time> {
    Time::from_timestamp_millis(millis).context("the database holds an impossible time")
}

fn digest_of(bytes: &[u8]) -> Result<[u8; 32]> {
    bytes.try_into().context("the database holds a damaged digest")
}

fn owner_id(owner: Owner) -> Uuid {
    match owner {
        Owner::System => Uuid::nil(),
        Owner::Human(id) => id,
    }
}

fn json_of(bytes: &[u8]) -> Result<Json> {
    Json::parse_nested(bytes, MAX_DEPTH).context("the database holds damaged JSON")
}

fn scope_of(bytes: &[u8]) -> Result<Scope> {
    Scope::parse(json_of(bytes)?).context("the database holds a damaged scope")
}

fn scope_bytes(scope: &Scope) -> Vec<u8> {
    scope.source().to_string().into_bytes()
}

/// Splits rows into runs whose lengths are powers of two, so that a few prepared statements
/// insert a batch of any size.
fn runs<T>(mut rows: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let (run, rest) = rows.split_at(1 << rows.len().checked_ilog2()?.min(6));
        rows = rest;
        Some(run)
    })
}
