use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use procura_api::{EXPORT_HEADER, EntryQuery, Order, Page, RecordedEntry};
use procura_engine::json::Json;
use procura_engine::state::Kind;
use procura_engine::text::{describe_args, excerpt};
use procura_engine::time::{self, Time};
use serde_json::{Map, Value};

use super::session::{Fields, Names, Posted, Session};
use super::{body, download, filters, link, page_after};
use crate::http::entries::list_entries;
use crate::http::input::Params;
use crate::http::{ApiError, ApiResult, App, Shared, exports};

const AT_ONCE: u32 = 50;
const FILTERS: [&str; 10] = [
    "human",
    "agent",
    "decision",
    "kind",
    "action",
    "resource",
    "from",
    "to",
    "passport",
    "descendants",
];

#[derive(Template)]
#[template(path = "ledger.html")]
struct Ledger<'a> {
    session: Session,
    query: &'a Fields,
    /// The filters that are set.
    set: Vec<(&'static str, &'a str)>,
    rows: Vec<Row>,
    next: Option<String>,
    error: Option<&'a ApiError>,
}

struct Row {
    item: RecordedEntry,
    human: String,
    agent: String,
    target: String,
}

pub(super) async fn list(
    State(app): Shared,
    session: Session,
    query: Fields,
) -> ApiResult<Response> {
    let set: Vec<_> = FILTERS
        .into_iter()
        .map(|name| (name, query.get(name).trim()))
        .filter(|(_, value)| !value.is_empty())
        .collect();
    let (rows, cursor, error) = match rows(&app, &session, &query).await {
        Ok((rows, cursor)) => (rows, cursor, None),
        Err(error) => (Vec::new(), None, Some(error)),
    };
    let next =
        cursor.map(|cursor| link("/ledger", &[&set[..], &[("cursor", cursor.as_str())]].concat()));
    page_after(
        error.as_ref(),
        Ledger { session, query: &query, set, rows, next, error: error.as_ref() },
    )
}

pub(super) async fn export(
    State(app): Shared,
    Posted(session, form): Posted,
) -> ApiResult<Response> {
    let format = if form.get("format") == "csv" { "csv" } else { "jsonl" };
    let mut asked = filter_of(&form)?;
    asked.insert("format".to_owned(), format.into());
    let export = exports::export(State(app), session.member, body(asked)?).await?.into_response();
    let index = export.headers().get(EXPORT_HEADER).and_then(|index| index.to_str().ok());
    Ok(download(&format!("procura-export-{}.{format}", index.unwrap_or_default()), export))
}

/// What a check is about: its path, URL or line, or else its arguments.
pub(super) fn target_of(item: &RecordedEntry) -> String {
    let Some(args) = item.details.get("args").and_then(Json::as_object) else {
        return String::new();
    };
    let subject = ["path", "url", "command"].iter().find_map(|name| args.get(*name)?.as_str());
    subject
        .filter(|_| args.keys().filter(|key| *key != "method").count() == 1)
        .map_or_else(|| describe_args(args), excerpt)
}

async fn rows(
    app: &Arc<App>,
    session: &Session,
    query: &Fields,
) -> ApiResult<(Vec<Row>, Option<String>)> {
    let filter = serde_path_to_error::deserialize(Value::Object(filter_of(query)?));
    let filter = filter.map_err(|error| ApiError::bad_parameter(excerpt(&error.to_string())))?;
    let asked = EntryQuery {
        order: Some(Order::Newest),
        cursor: query.given("cursor"),
        limit: Some(AT_ONCE),
        ..filter
    };
    let Page { items, next_cursor } =
        list_entries(State(app.clone()), session.member.clone(), Params(asked)).await?.0;
    let (mut names, mut rows) = (Names::default(), Vec::new());
    for item in items {
        let human = names.of(app, item.entry.human.parse().unwrap_or_default()).await?;
        let agent = item.details.get("agent").and_then(Json::as_str).unwrap_or_default().to_owned();
        let is_check = item.entry.decision.is_some() && item.erased_by.is_none();
        rows.push(Row {
            target: if is_check { target_of(&item) } else { item.gist() },
            human,
            agent,
            item,
        });
    }
    Ok((rows, next_cursor))
}

fn filter_of(fields: &Fields) -> ApiResult<Map<String, Value>> {
    let given = FILTERS.into_iter().filter_map(|name| Some((name, fields.given(name)?)));
    let member = |(name, text): (&str, String)| {
        let value = match name {
            "descendants" => Value::Bool(text != "false"),
            "from" | "to" => {
                let advice = || {
                    ApiError::bad_parameter(format!(
                        "`{}` is not a time; write it as 2026-03-01T09:00",
                        excerpt(&text)
                    ))
                };
                time::format(moment(&text).ok_or_else(advice)?).into()
            }
            _ => text.into(),
        };
        Ok((name.to_owned(), value))
    };
    given.map(member).collect()
}

/// Without an offset it is UTC, as the page says.
fn moment(text: &str) -> Option<Time> {
    let whole = DateTime::parse_from_rfc3339(text).ok().map(|time| time.naive_utc());
    let local = || {
        [text.to_owned(), format!("{text}:00")]
            .iter()
            .find_map(|text| text.parse::<NaiveDateTime>().ok())
    };
    let day = || text.parse::<NaiveDate>().ok().map(|day| day.and_time(NaiveTime::MIN));
    whole.or_else(local).or_else(day).map(|time| time.and_utc())
}

impl Ledger<'_> {
    /// As a `datetime-local` field needs it.
    fn time_in(&self, name: &str) -> String {
        let exact = moment(self.query.get(name).trim()).map(time::format).unwrap_or_default();
        exact
            .get(..if exact.get(17..19) == Some("00") { 16 } else { 19 })
            .unwrap_or_default()
            .to_owned()
    }

    fn kinds(&self) -> impl Iterator<Item = &'static str> {
        Kind::ALL.into_iter().map(Kind::as_str)
    }
}
