//! One statement, for either database. `sqlx::Any` has no ids, and its builder writes `?`.

use std::fmt::{Display, Write};

use anyhow::{Context, Result};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, FromRow};
use uuid::Uuid;

use super::Connection;
use super::connection::{Health, Link};

/// A null keeps its type, as PostgreSQL requires.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Integer(Option<i64>),
    Flag(Option<bool>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    Id(Option<Uuid>),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }
    )*};
}
value_from!(i64 => Integer, bool => Flag, &str => Text, String => Text, &[u8] => Bytes, Vec<u8> => Bytes, Uuid => Id);

/// What a row of either database can be read into.
pub(super) trait Record:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static
{
}

impl<T> Record for T where
    T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin + 'static
{
}

/// Users' text reaches it only as a bound value.
pub(super) struct Query {
    sql: String,
    values: Vec<Value>,
}

/// A result as it arrives.
pub(super) struct Rows<'a, T> {
    stream: BoxStream<'a, sqlx::Result<T>>,
    health: &'a mut Health,
}

macro_rules! bound {
    ($statement:expr, $values:expr) => {
        $values.into_iter().fold($statement, |statement, value| match value {
            Value::Integer(value) => statement.bind(value),
            Value::Flag(value) => statement.bind(value),
            // PostgreSQL refuses NUL. No stored text holds a control character, so neither matches.
            Value::Text(value) => statement.bind(value.map(|text| text.replace('\0', "\u{1}"))),
            Value::Bytes(value) => statement.bind(value),
            Value::Id(value) => statement.bind(value),
        })
    };
}

impl Query {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    /// Gives the next of the `$1`, `$2`… that the text holds.
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn push(&mut self, sql: impl Display) -> &mut Self {
        // Writing to a string cannot fail.
        let _ = write!(self.sql, "{sql}");
        self
    }

    pub fn push_bind(&mut self, value: impl Into<Value>) -> &mut Self {
        self.values.push(value.into());
        let number = self.values.len();
        self.push(format_args!("${number}"))
    }

    pub fn push_rows(
        &mut self,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = Value>>,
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
        self.all::<()>(db).await.map(drop)
    }

    pub async fn all<T: Record>(self, db: &mut Connection) -> Result<Vec<T>> {
        let (mut rows, mut all) = (self.rows(db)?, Vec::new());
        while let Some(row) = rows.next().await? {
            all.push(row);
        }
        Ok(all)
    }

    /// For a statement that gives one row at most.
    pub async fn optional<T: Record>(self, db: &mut Connection) -> Result<Option<T>> {
        Ok(self.all(db).await?.pop())
    }

    /// The only column of [`Query::optional`].
    pub async fn value<T>(self, db: &mut Connection) -> Result<Option<T>>
    where
        (T,): Record,
    {
        Ok(self.optional::<(T,)>(db).await?.map(|(value,)| value))
    }

    pub fn rows<T: Record>(self, db: &mut Connection) -> Result<Rows<'_, T>> {
        self.rows_by(db, (), |(), row| T::from_row(&row), |(), row| T::from_row(&row))
    }

    /// For rows whose shape is known only at run time.
    pub fn rows_by<S: Copy + Send + 'static, T: Send + 'static>(
        self,
        db: &mut Connection,
        shape: S,
        of_sqlite: fn(S, SqliteRow) -> sqlx::Result<T>,
        of_postgres: fn(S, PgRow) -> sqlx::Result<T>,
    ) -> Result<Rows<'_, T>> {
        let (sql, values) = (AssertSqlSafe(self.sql), self.values);
        let (link, health) = db.begin_statement().context("the connection has failed")?;
        let stream = match link {
            Link::Sqlite(link) => bound!(sqlx::query(sql), values)
                .fetch(link)
                .map(move |row| of_sqlite(shape, row?))
                .boxed(),
            Link::Postgres(link) => bound!(sqlx::query(sql), values)
                .fetch(&mut **link)
                .map(move |row| of_postgres(shape, row?))
                .boxed(),
        };
        Ok(Rows { stream, health })
    }
}

impl<T> Rows<'_, T> {
    pub async fn next(&mut self) -> Result<Option<T>> {
        let row = self.health.watch(self.stream.try_next()).await?;
        self.health.is_busy = row.is_some();
        Ok(row)
    }
}
