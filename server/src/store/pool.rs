//! Keeps connections to the database for reuse.
//!
//! sqlx's pool waits without limit on a connection that has gone silent, and so loses its place for
//! good. Here one is reused only if all its work ended cleanly.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::connection::{Connection, Isolation, is_lock_timeout};
use super::database::{Database, DriverConnection};
use super::row::FromDriverRow;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// Firewalls forget an idle connection without telling either end, some after four minutes.
const MAX_REMOTE_IDLE: Duration = Duration::from_mins(3);

/// The connections to one database that are not in use, each with the time of its last use.
#[derive(Default)]
pub(super) struct IdleConnections {
    readers: Vec<(DriverConnection, Instant)>,
    writers: Vec<(DriverConnection, Instant)>,
}

#[derive(Clone)]
pub(super) struct ConnectionPool {
    pub database: Database,
    /// Limits how long a remote database may be silent.
    pub response_timeout: Duration,
    idle: Arc<Mutex<IdleConnections>>,
    slots: Arc<Semaphore>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Others need the connection soon, so its holder waits for nothing else.
    Lookups,
    Scans,
    Writing,
}

impl ConnectionPool {
    pub fn new(
        database: &Database,
        idle: &Arc<Mutex<IdleConnections>>,
        size: usize,
        purpose: Purpose,
        response_timeout: Duration,
    ) -> Self {
        Self {
            database: database.clone(),
            idle: idle.clone(),
            slots: Arc::new(Semaphore::new(size)),
            purpose,
            response_timeout,
        }
    }

    /// Returns a connection whose statements each stand alone.
    pub async fn acquire(&self) -> Result<Connection> {
        Ok(self.begin::<()>(Isolation::None, "").await?.0)
    }

    /// Returns a connection that has just answered, and the last row of `select`, which it ran
    /// under `isolation`.
    ///
    /// The server may have closed a connection while it was idle, so a new one is tried next. That
    /// is safe because nothing has been written yet. No later statement is ever sent again.
    pub async fn begin<T: FromDriverRow>(
        &self,
        isolation: Isolation,
        select: &str,
    ) -> Result<(Connection, Option<T>)> {
        let slot = timeout(ACQUIRE_TIMEOUT, self.slots.clone().acquire_owned()).await;
        let slot = Arc::new(slot.context("every connection to the database is busy")??);
        if let Some(driver) = self.take_idle() {
            let mut db = Connection::new(driver, self.clone(), slot.clone());
            match db.begin(isolation, select).await {
                Ok(row) => return Ok((db, row)),
                Err(error) if !self.database.is_remote() || is_lock_timeout(&error) => {
                    return Err(error);
                }
                Err(error) => tracing::info!("replacing an idle connection: {error:#}"),
            }
        }
        let driver = self.database.connect(self.purpose == Purpose::Writing).await?;
        let mut db = Connection::new(driver, self.clone(), slot);
        let row = db.begin(isolation, select).await?;
        Ok((db, row))
    }

    pub fn put_back(&self, driver: DriverConnection) {
        self.idle_of_own_kind(&mut self.idle()).push((driver, Instant::now()));
    }

    /// Drops the idle connections of every pool on this database.
    pub fn discard_idle(&self) {
        *self.idle() = IdleConnections::default();
    }

    /// Lets SQLite fold its write-ahead log into the database's file.
    pub async fn close_idle(&self) {
        let IdleConnections { readers, writers } = std::mem::take(&mut *self.idle());
        for (driver, _) in readers.into_iter().chain(writers) {
            if let DriverConnection::Sqlite(driver) = driver {
                drop(sqlx::Connection::close(driver).await);
            }
        }
    }

    fn take_idle(&self) -> Option<DriverConnection> {
        let mut idle = self.idle();
        let idle = self.idle_of_own_kind(&mut idle);
        if self.database.is_remote() {
            idle.retain(|(_, last_used)| last_used.elapsed() < MAX_REMOTE_IDLE);
        }
        idle.pop().map(|(driver, _)| driver)
    }

    fn idle(&self) -> MutexGuard<'_, IdleConnections> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn idle_of_own_kind<'a>(
        &self,
        idle: &'a mut IdleConnections,
    ) -> &'a mut Vec<(DriverConnection, Instant)> {
        if self.purpose == Purpose::Writing { &mut idle.writers } else { &mut idle.readers }
    }
}
