//! Finding and counting entries by a filter.

use anyhow::Result;
use procura_api::{Grouping, Order, Tally};
use procura_engine::resource::Resources;
use procura_engine::state::{Kind, Owner};
use procura_engine::time::Time;
use procura_ledger::Filter;
use uuid::Uuid;

use super::entries::{Row, SELECT, Stored, human_id};
use super::{Connection, Query, Slice, Window, passports, signed, time_of, unsigned};

const DAY_MILLIS: i64 = 86_400_000;

/// Which entries to list.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub filter: &'a Filter,
    /// Adds the system's entries to those of the filter's human.
    pub with_system: bool,
    /// Leaves out this index and later ones.
    pub end: u64,
}

impl<'a> Selection<'a> {
    pub fn of(filter: &'a Filter) -> Self {
        Self { filter, with_system: false, end: u64::MAX }
    }
}

pub async fn list(
    db: &mut Connection,
    selection: Selection<'_>,
    window: Window,
) -> Result<Slice<Stored>> {
    list_in(db, selection, window, Order::Oldest).await
}

/// With the newest first, the window's start counts down.
pub async fn list_in(
    db: &mut Connection,
    selection: Selection<'_>,
    window: Window,
    order: Order,
) -> Result<Slice<Stored>> {
    let mut query = Query::new(SELECT);
    push_filter(db, &mut query, selection).await?;
    super::slice::<Row>(db, query, order, window).await
}

/// The last of an owner's entries of some kind before `end`.
pub async fn latest(
    db: &mut Connection,
    owner: Owner,
    kind: Kind,
    end: u64,
) -> Result<Option<Stored>> {
    let filter = Filter {
        human: Some(owner.to_string()),
        kind: Some(kind.as_str().to_owned()),
        ..Filter::default()
    };
    let window = Window { start: u64::MAX, limit: 1 };
    Ok(list_in(db, Selection { end, ..Selection::of(&filter) }, window, Order::Newest)
        .await?
        .items
        .pop())
}

/// Days in order, and anything else by its count. The window's start is an offset.
pub async fn summarise(
    db: &mut Connection,
    selection: Selection<'_>,
    by: Grouping,
    window: Window,
) -> Result<Slice<Tally>> {
    let column = match by {
        Grouping::Human => "human".to_owned(),
        Grouping::Agent => "passport".to_owned(),
        Grouping::Action => "action".to_owned(),
        Grouping::Decision => "decision".to_owned(),
        Grouping::Day => format!("time / {DAY_MILLIS}"),
    };
    let (key, name, joined) = match by {
        Grouping::Human => {
            ("CAST(NULL AS TEXT)", "p.name", "LEFT JOIN principals p ON p.id = part")
        }
        Grouping::Agent => ("p.agent", "CAST(NULL AS TEXT)", "JOIN passports p ON p.id = part"),
        _ => ("CAST(part AS TEXT)", "CAST(NULL AS TEXT)", ""),
    };
    let id = if by == Grouping::Human { "part" } else { "CAST(NULL AS UUID)" };
    let total = |verdict| {
        format!("CAST(sum(CASE WHEN decision = '{verdict}' THEN n ELSE 0 END) AS BIGINT)")
    };
    let mut query = Query::new(format!(
        "SELECT {key}, {id}, {name}, CAST(sum(n) AS BIGINT), {}, {}, {} FROM (
           SELECT {column} AS part, decision, count(*) AS n FROM entries WHERE {column} IS NOT NULL AND",
        total("allow"), total("ask"), total("deny")
    ));
    push_filter(db, &mut query, selection).await?;
    let order = if by == Grouping::Day { "1" } else { "4 DESC, 1, 2" };
    query.push(format_args!(
        " GROUP BY 1, 2) AS counted {joined} GROUP BY 1, 2, 3 ORDER BY {order} LIMIT "
    ));
    query
        .push_bind(signed(window.limit as u64 + 1))
        .push(" OFFSET ")
        .push_bind(signed(window.start).min(i32::MAX.into()));

    type Counted = (Option<String>, Option<Uuid>, Option<String>, i64, i64, i64, i64);
    let rows: Vec<Counted> = query.all(db).await?;
    let next = (rows.len() > window.limit).then(|| window.start + window.limit as u64);
    let tally = |(key, human, name, count, allow, ask, deny): Counted| {
        let key = match (key, human) {
            (Some(day), _) if by == Grouping::Day => {
                time_of(day.parse::<i64>()? * DAY_MILLIS)?.date_naive().to_string()
            }
            (Some(key), _) => key,
            (_, human) => {
                human.filter(|id| !id.is_nil()).map_or(Owner::System, Owner::Human).to_string()
            }
        };
        Ok(Tally {
            key,
            name,
            count: unsigned(count)?,
            allow: unsigned(allow)?,
            ask: unsigned(ask)?,
            deny: unsigned(deny)?,
        })
    };
    Ok(Slice {
        items: rows.into_iter().take(window.limit).map(tally).collect::<Result<_>>()?,
        next,
    })
}

async fn push_filter(
    db: &mut Connection,
    query: &mut Query,
    selection: Selection<'_>,
) -> Result<()> {
    let Filter { human, agent, passport, descendants, resource, kind, action, decision, from, to } =
        selection.filter;
    // Time never decreases, so a period is a range of indexes.
    let mut end = selection.end;
    if let Some(to) = to {
        end = end.min(first_since(db, *to).await?);
        // Entries may have arrived since the end of the range was looked up.
        query.push(" time + 0 < ").push_bind(millis_rounded_up(*to)).push(" AND");
    }
    query.push(" idx < ").push_bind(signed(end));
    if let Some(from) = from {
        query.push(" AND idx >= ").push_bind(signed(first_since(db, *from).await?));
    }
    if let Some(human) = human {
        query.push(" AND human IN (").push_bind(human_id(human));
        if selection.with_system {
            query.push(", ").push_bind(Uuid::nil());
        }
        query.push(")");
    }
    if let Some(agent) = agent {
        query
            .push(" AND passport IN (SELECT id FROM passports WHERE agent = ")
            .push_bind(agent.as_str())
            .push(")");
    }
    match passport {
        Some(id) if *descendants => passports::push_family(query.push(" AND passport IN "), *id),
        Some(id) => _ = query.push(" AND passport = ").push_bind(*id),
        None => {}
    }
    if let Some(resource) = resource {
        query.push(" AND idx IN (SELECT idx FROM resources WHERE hash IN (NULL");
        Resources::sought(resource).keys().for_each(|hash| _ = query.push(", ").push_bind(hash));
        query.push("))");
    }
    let texts = [
        ("kind", kind.as_deref()),
        ("action", action.as_deref()),
        ("decision", decision.map(|verdict| verdict.as_str())),
    ];
    for (column, text) in texts {
        if let Some(text) = text {
            query.push(format_args!(" AND {column} = ")).push_bind(text);
        }
    }
    if kind.as_deref().is_some_and(|kind| kind != Kind::Decision.as_str()) {
        // Written out, so that the planner sees that the index of other kinds applies.
        query.push(" AND kind != 'decision'");
    }
    Ok(())
}

/// The index of the first entry at or after `time`, or one past every index.
pub async fn first_since(db: &mut Connection, time: Time) -> Result<u64> {
    let index: Option<i64> =
        Query::new("SELECT idx FROM entries WHERE time >= $1 ORDER BY time, idx LIMIT 1")
            .bind(millis_rounded_up(time))
            .value(db)
            .await?;
    index.map_or(Ok(u64::MAX), unsigned)
}

fn millis_rounded_up(time: Time) -> i64 {
    time.timestamp_millis() + i64::from(!time.timestamp_subsec_nanos().is_multiple_of(1_000_000))
}
