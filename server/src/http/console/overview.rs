use std::cmp::Reverse;
use std::collections::HashMap;

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use chrono::{DurationRound, TimeDelta};
use procura_api::{EntryQuery, Order};
use procura_engine::Verdict;
use procura_engine::time::{self, Time};
use procura_ledger::Filter;

use super::ledger::target_of;
use super::session::{Fields, Session};
use super::{filters, link, page};
use crate::http::entries::{list_entries, permitted_filter};
use crate::http::input::Params;
use crate::http::{ApiResult, Shared};
use crate::store::activity::{self, MOST_CHECKS};

/// A name, and the length of a column in minutes and the number of columns.
const PERIODS: [(&str, i64, i32); 4] =
    [("hour", 2, 30), ("day", 60, 24), ("week", 360, 28), ("month", 1440, 30)];
const LISTED: usize = 6;
const DENIALS_READ: u32 = 500;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    session: Session,
    period: &'static str,
    totals: [usize; 3],
    /// The oldest check that was read, if there are more in the period.
    cut_at: Option<Time>,
    columns: Vec<Column>,
    tallest: usize,
    denials: Vec<Denial>,
    agents: Vec<Agent>,
    size: u64,
    checkpoint_age: f64,
    is_publishing: bool,
    witnesses: Vec<(String, Option<u64>)>,
}

struct Column {
    start: Time,
    counts: [usize; 3],
}

/// One verdict's part of a column, in hundredths of the chart's height from its top.
struct Bar {
    verdict: Verdict,
    top: f64,
    height: f64,
}

struct Denial {
    action: String,
    target: String,
    count: usize,
    newest: u64,
}

struct Agent {
    name: String,
    url: String,
    checks: usize,
    denied: usize,
}

pub(super) async fn show(
    State(app): Shared,
    session: Session,
    query: Fields,
) -> ApiResult<Response> {
    let [_, default, ..] = PERIODS;
    let (period, minutes, count) =
        PERIODS.into_iter().find(|(name, ..)| *name == query.get("period")).unwrap_or(default);
    let step = TimeDelta::minutes(minutes);
    let from = session.now.duration_trunc(step).unwrap_or(session.now) - step * (count - 1);
    let filter =
        Filter { kind: Some("decision".to_owned()), from: Some(from), ..Filter::default() };
    let filter = permitted_filter(&app, &session.member, filter).await?;
    let activity = activity::recent(&mut app.store.scan().await?, &filter).await?;

    let mut columns: Vec<Column> =
        (0..count).map(|n| Column { start: from + step * n, counts: [0; 3] }).collect();
    let mut totals = [0; 3];
    for (time, verdict) in &activity.checks {
        let column = columns.iter_mut().rfind(|column| column.start <= *time);
        for counts in column.map(|column| &mut column.counts).into_iter().chain([&mut totals]) {
            counts.get_mut(*verdict as usize).into_iter().for_each(|count| *count += 1);
        }
    }
    let mut agents: Vec<Agent> = activity
        .agents
        .into_iter()
        .map(|(name, [checks, denied])| Agent {
            url: link("/ledger", &[("agent", &name)]),
            name,
            checks,
            denied,
        })
        .collect();
    agents.sort_by_key(|agent| (Reverse(agent.checks), agent.name.clone()));
    agents.truncate(LISTED);

    let asked = EntryQuery {
        decision: Some(Verdict::Deny),
        from: Some(from),
        order: Some(Order::Newest),
        limit: Some(DENIALS_READ),
        ..EntryQuery::default()
    };
    let mut denials = HashMap::new();
    for item in
        list_entries(State(app.clone()), session.member.clone(), Params(asked)).await?.0.items
    {
        let (action, target) = (item.entry.action.clone().unwrap_or_default(), target_of(&item));
        denials
            .entry((action.clone(), target.clone()))
            .or_insert(Denial { action, target, count: 0, newest: item.entry.index })
            .count += 1;
    }
    let mut denials = Vec::from_iter(denials.into_values());
    denials.sort_by_key(|denial| Reverse((denial.count, denial.newest)));
    denials.truncate(LISTED);

    let latest = app.published.latest();
    page(Overview {
        session,
        period,
        totals,
        cut_at: activity
            .checks
            .last()
            .filter(|_| activity.checks.len() == MOST_CHECKS)
            .map(|(time, _)| *time),
        tallest: columns.iter().map(|column| column.counts.iter().sum()).max().unwrap_or(0),
        columns,
        denials,
        agents,
        size: latest.checkpoint.size,
        checkpoint_age: latest.looked_at.elapsed().as_secs_f64(),
        is_publishing: app.published.is_healthy(),
        witnesses: app.cosigners.iter().map(|cosigner| cosigner.progress()).collect(),
    })
}

impl Overview {
    fn bars(&self, column: &Column) -> Vec<Bar> {
        let mut top = 100.0;
        let parts = [Verdict::Allow, Verdict::Ask, Verdict::Deny].into_iter().zip(column.counts);
        let bar = |(verdict, count): (Verdict, usize)| {
            let height = 100.0 * count as f64 / self.tallest as f64;
            top -= height;
            Bar { verdict, top, height }
        };
        parts.filter(|(_, count)| *count > 0).map(bar).collect()
    }

    /// Each with its place, in hundredths of the chart's width.
    fn ticks(&self) -> Vec<(f64, String)> {
        let part = if matches!(self.period, "hour" | "day") { 11..16 } else { 5..10 };
        let count = self.columns.len();
        let tick = |(n, column): (usize, &Column)| {
            (
                100.0 * n as f64 / count as f64,
                time::format(column.start).get(part.clone()).unwrap_or_default().to_owned(),
            )
        };
        self.columns
            .iter()
            .enumerate()
            .step_by(count.div_ceil(6).max(1))
            .take(6)
            .map(tick)
            .filter(|(at, _)| *at < 88.0)
            .collect()
    }

    fn has_unread_denials(&self) -> bool {
        let [.., denied] = self.totals;
        denied > DENIALS_READ as usize
    }

    fn checks(&self) -> usize {
        self.totals.iter().sum()
    }
}
