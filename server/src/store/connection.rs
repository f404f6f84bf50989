//! Runs transactions on one connection, and tracks whether it can be reused. Closing it rolls back.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use sqlx::{AssertSqlSafe, Connection as _, Executor, Row};
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::database::DriverConnection;
use super::pool::{ConnectionPool, Purpose};
use super::row::FromDriverRow;
use crate::damage::LedgerDamage;

/// This is PostgreSQL's code for a table that does not exist.
const UNDEFINED_TABLE: &str = "42P01";
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Says how a connection's statements are kept apart from those of others.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Isolation {
    /// Each statement sees every write that was committed before it.
    None,
    /// Every statement sees the database as the first one did.
    Snapshot,
    /// No other writer runs, on any replica.
    Exclusive,
}

pub(crate) struct Connection {
    driver: Option<DriverConnection>,
    health: ConnectionHealth,
    slot: Arc<OwnedSemaphorePermit>,
}

/// Tracks whether a connection may go back to its pool.
pub(super) struct ConnectionHealth {
    pool: ConnectionPool,
    /// This is set while a statement has not been read to its end.
    pub is_busy: bool,
    transaction: Transaction,
}

#[derive(Clone, Copy)]
enum Transaction {
    None,
    /// The caller began it, and must commit it.
    Explicit,
    /// It only keeps some reads on one server process behind a pooler, and ends by itself.
    Implicit,
}

impl Connection {
    pub(super) fn new(
        driver: DriverConnection,
        pool: ConnectionPool,
        slot: Arc<OwnedSemaphorePermit>,
    ) -> Self {
        let health = ConnectionHealth { pool, is_busy: false, transaction: Transaction::None };
        Self { driver: Some(driver), health, slot }
    }

    pub(super) fn is_behind_pooler(&self) -> bool {
        matches!(&self.driver, Some(DriverConnection::Postgres(session)) if session.is_behind_pooler)
    }

    pub(super) fn is_for_scans(&self) -> bool {
        self.health.pool.purpose == Purpose::Scans
    }

    pub(super) fn is_remote(&self) -> bool {
        self.health.pool.database.is_remote()
    }

    pub(super) fn begin_statement(
        &mut self,
    ) -> Option<(&mut DriverConnection, &mut ConnectionHealth)> {
        let driver = self.driver.as_mut().filter(|_| !self.health.is_busy)?;
        self.health.is_busy = true;
        Some((driver, &mut self.health))
    }

    /// Begins the transaction that `isolation` needs, runs `select` in it, and returns the last row
    /// of `select`. Where none is needed, it checks that a remote database still answers.
    pub(super) async fn begin<T: FromDriverRow>(
        &mut self,
        isolation: Isolation,
        select: &str,
    ) -> Result<Option<T>> {
        let (driver, health) = self.begin_statement().context("the connection has failed")?;
        let script = |begin: &str| AssertSqlSafe(format!("{begin}; {select}"));
        if isolation != Isolation::None {
            health.transaction = Transaction::Explicit;
        }
        let row = match driver {
            DriverConnection::Sqlite(_) if isolation == Isolation::None => None,
            DriverConnection::Sqlite(driver) => {
                let begin =
                    if isolation == Isolation::Exclusive { "BEGIN IMMEDIATE" } else { "BEGIN" };
                let rows = health.watch(sqlx::query(script(begin)).fetch_all(driver)).await?;
                rows.last().map(T::from_row)
            }
            DriverConnection::Postgres(session) => match session.begin_script(isolation) {
                None => health.watch(session.driver.ping()).await.map(|()| None)?,
                Some(begin) => {
                    if isolation == Isolation::None {
                        health.transaction = Transaction::Implicit;
                    }
                    let rows = health.watch(session.driver.fetch_all(script(&begin))).await?;
                    // Taking the lock gives a row too, of one column.
                    rows.last().filter(|row| row.len() > 1).map(T::from_row)
                }
            },
        };
        health.is_busy = false;
        Ok(row.transpose()?)
    }

    /// Commits. After an error, the transaction may have been stored or not.
    pub async fn commit(mut self) -> Result<()> {
        self.script("COMMIT", "COMMIT").await?;
        self.mark_committed();
        Ok(())
    }

    /// Lets the connection be reused, after a statement that ended its transaction.
    pub(super) fn mark_committed(mut self) {
        self.health.transaction = Transaction::None;
    }

    pub(super) async fn script(
        &mut self,
        sqlite: &'static str,
        postgres: &'static str,
    ) -> Result<()> {
        // PostgreSQL answers COMMIT without an error after a failed statement, so none may follow
        // one.
        let (driver, health) = self.begin_statement().context("the connection has failed")?;
        match driver {
            DriverConnection::Sqlite(driver) => {
                health.watch(driver.execute(sqlite)).await?.rows_affected()
            }
            DriverConnection::Postgres(session) => {
                health.watch(session.driver.execute(postgres)).await?.rows_affected()
            }
        };
        health.is_busy = false;
        Ok(())
    }
}

impl ConnectionHealth {
    /// Waits for one step of a statement. A remote database must answer in time.
    pub async fn watch<T>(&mut self, step: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let result = match self.pool.database.is_remote() {
            true => timeout(self.pool.response_timeout, step)
                .await
                .map_err(|_| None)
                .and_then(|result| result.map_err(Some)),
            false => step.await.map_err(Some),
        };
        result.map_err(|error| self.fail(error))
    }

    /// Turns the driver's error, or a timeout (`None`), into the store's.
    pub fn fail(&self, error: Option<sqlx::Error>) -> anyhow::Error {
        if self.pool.database.is_remote() {
            // What broke this connection has probably broken the others.
            self.pool.discard_idle();
        }
        match error {
            Some(error) if is_table_missing(&error) => LedgerDamage::Emptied.into(),
            Some(error) => anyhow!("{error}").context(StatementFailed(
                error.as_database_error().and_then(|error| error.code()).map(Into::into),
            )),
            None => anyhow!("the database does not answer"),
        }
    }
}

/// Marks a failed statement, and holds the database's code for the cause if it gave one.
#[derive(Debug, thiserror::Error)]
#[error("a statement failed")]
struct StatementFailed(Option<String>);

/// Tells whether another writer kept the lock for too long.
pub(super) fn is_lock_timeout(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(StatementFailed(Some(code))) if code == LOCK_NOT_AVAILABLE)
}

fn is_table_missing(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| {
        error.code().as_deref() == Some(UNDEFINED_TABLE)
            || error.message().starts_with("no such table")
    })
}

impl Drop for Connection {
    fn drop(&mut self) {
        let ConnectionHealth { pool, is_busy, transaction } = &self.health;
        let Some(driver) = self.driver.take().filter(|_| !is_busy) else { return };
        match transaction {
            Transaction::None => pool.put_back(driver),
            Transaction::Explicit => {}
            Transaction::Implicit => {
                let mut ending = Self::new(driver, pool.clone(), self.slot.clone());
                ending.health.transaction = Transaction::Explicit;
                if let Ok(runtime) = Handle::try_current() {
                    runtime.spawn(ending.commit());
                }
            }
        }
    }
}
