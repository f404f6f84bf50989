//! Builds and runs one statement on either database. `sqlx::Any` would not do: it has no UUIDs, and
//! its builder writes `?` for parameters.

use std::fmt::{Display, Write};

use anyhow::{Context, Result};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::connection::{Connection, ConnectionHealth};
use super::database::DriverConnection;
use super::row::{DriverRow, FromDriverRow};

/// A value that is bound to a parameter. A null keeps its type, as PostgreSQL requires.
#[derive(Clone, Debug)]
pub(super) enum SqlValue {
    Integer(Option<i64>),
    Flag(Option<bool>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    Id(Option<Uuid>),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for SqlValue {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for SqlValue {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }
    )*};
}
value_from!(i64 => Integer, bool => Flag, &str => Text, String => Text, &[u8] => Bytes, Vec<u8> => Bytes, Uuid => Id);

/// An SQL statement and its parameters. Users' text reaches it only as a bound value.
pub(super) struct Query {
    sql: String,
    values: Vec<SqlValue>,
}

/// Yields a statement's rows as they arrive.
pub(super) struct RowStream<'a> {
    stream: BoxStream<'a, sqlx::Result<DriverRow>>,
    health: &'a mut ConnectionHealth,
}

macro_rules! bind_all {
    ($statement:expr, $values:expr) => {
        $values.into_iter().fold($statement, |statement, value| match value {
            SqlValue::Integer(value) => statement.bind(value),
            SqlValue::Flag(value) => statement.bind(value),
            // PostgreSQL refuses NUL. No stored text holds a control character, so neither matches.
            SqlValue::Text(value) => statement.bind(value.map(|text| text.replace('\0', "\u{1}"))),
            SqlValue::Bytes(value) => statement.bind(value),
            SqlValue::Id(value) => statement.bind(value),
        })
    };
}

impl Query {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    /// Binds the next of the `$1`, `$2`… that the text holds.
    pub fn bind(mut self, value: impl Into<SqlValue>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn push(&mut self, sql: impl Display) -> &mut Self {
        // Writing to a string cannot fail.
        let _ = write!(self.sql, "{sql}");
        self
    }

    pub fn push_bind(&mut self, value: impl Into<SqlValue>) -> &mut Self {
        self.values.push(value.into());
        let number = self.values.len();
        self.push(format_args!("${number}"))
    }

    /// Adds ` IN (…)`, which holds for no row if there are no values. It cannot be negated.
    pub fn push_in(&mut self, values: impl IntoIterator<Item = impl Into<SqlValue>>) -> &mut Self {
        self.push(" IN (NULL");
        values.into_iter().for_each(|value| _ = self.push(", ").push_bind(value));
        self.push(")")
    }

    pub fn push_rows(
        &mut self,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = SqlValue>>,
    ) -> &mut Self {
        for (n, row) in rows.into_iter().enumerate() {
            self.push(if n == 0 { " VALUES (" } else { ", (" });
            for (column, value) in row.into_iter().enumerate() {
                self.push(if column == 0 { "" } else { ", " }).push_bind(value);
            }
            self.push(")");
        }
        self
    }

    pub async fn execute(self, db: &mut Connection) -> Result<()> {
        self.for_each(db, &mut |_| Ok(())).await
    }

    /// Runs a last statement and commits. SQLite takes both in one call, and stops at an error.
    pub async fn execute_and_commit(mut self, mut db: Connection) -> Result<()> {
        if db.is_remote() {
            self.execute(&mut db).await?;
            return db.commit().await;
        }
        self.push("; COMMIT");
        self.execute(&mut db).await?;
        db.mark_committed();
        Ok(())
    }

    pub async fn all<T: FromDriverRow>(self, db: &mut Connection) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.for_each(db, &mut |row| T::from_driver_row(row).map(|row| all.push(row))).await?;
        Ok(all)
    }

    /// Runs a statement that gives one row at most.
    pub async fn optional<T: FromDriverRow>(self, db: &mut Connection) -> Result<Option<T>> {
        Ok(self.all(db).await?.pop())
    }

    /// Runs a statement that gives one row at most, and returns that row's only column.
    pub async fn value<T>(self, db: &mut Connection) -> Result<Option<T>>
    where
        (T,): FromDriverRow,
    {
        Ok(self.optional::<(T,)>(db).await?.map(|(value,)| value))
    }

    /// Starts the statement, and leaves it to the caller to read the rows.
    pub fn rows(self, db: &mut Connection) -> Result<RowStream<'_>> {
        let sql = AssertSqlSafe(self.sql);
        let (driver, health) = db.begin_statement().context("the connection has failed")?;
        let stream = match driver {
            DriverConnection::Sqlite(driver) => bind_all!(sqlx::query(sql), self.values)
                .fetch(driver)
                .map_ok(DriverRow::Sqlite)
                .boxed(),
            DriverConnection::Postgres(session) => bind_all!(sqlx::query(sql), self.values)
                .persistent(!session.is_behind_pooler)
                .fetch(&mut session.driver)
                .map_ok(DriverRow::Postgres)
                .boxed(),
        };
        Ok(RowStream { stream, health })
    }

    /// Gives `take` every row. This is not generic, so it is compiled once for all types of row.
    async fn for_each(
        self,
        db: &mut Connection,
        take: &mut (dyn FnMut(&DriverRow) -> sqlx::Result<()> + Send),
    ) -> Result<()> {
        let mut rows = self.rows(db)?;
        while let Some(row) = rows.next_driver_row().await? {
            take(&row).map_err(|error| rows.health.fail(Some(error)))?;
        }
        Ok(())
    }
}

impl RowStream<'_> {
    pub async fn next<T: FromDriverRow>(&mut self) -> Result<Option<T>> {
        self.next_with(T::from_driver_row).await
    }

    /// Reads the next row with `decode`, for a row whose shape is known only at run time.
    pub async fn next_with<T>(
        &mut self,
        decode: impl FnOnce(&DriverRow) -> sqlx::Result<T>,
    ) -> Result<Option<T>> {
        let row = self.next_driver_row().await?;
        row.as_ref().map(decode).transpose().map_err(|error| self.health.fail(Some(error)))
    }

    async fn next_driver_row(&mut self) -> Result<Option<DriverRow>> {
        let row = self.health.watch(self.stream.try_next()).await?;
        self.health.is_busy = row.is_some();
        Ok(row)
    }
}
