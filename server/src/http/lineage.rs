use std::collections::{HashSet, VecDeque};

use anyhow::{Context, Result};
use axum::Json;
use axum::extract::State;
use procura_api::{Artifact, Lineage, LineageQuery, LineageStep, Order, RecordedEntry};
use procura_engine::resource::{digest_of, folded};
use procura_engine::state::Kind;
use procura_ledger::Filter;

use super::caller::Member;
use super::entries::{permitted_filter, shown};
use super::explain::{explain, item_at};
use super::input::Params;
use super::{ApiResult, Shared};
use crate::store::search::{self, Selection};
use crate::store::{Connection, Window};

const MOST_STEPS: usize = 100;
/// Bounds the work that one request can cause.
const MOST_SEARCHES: usize = 2000;

/// Trace a file or a digest
///
/// The outcomes that produced it, and for each input of theirs the last earlier outcome that
/// produced that digest, and so on. Each comes with the authority behind it.
#[utoipa::path(get, path = "/v1/lineage", tag = "Ledger", params(LineageQuery),
    responses((status = 200, description = "The lineage", body = Lineage)))]
pub(super) async fn trace(
    State(app): Shared,
    caller: Member,
    Params(LineageQuery { resource }): Params<LineageQuery>,
) -> ApiResult<Json<Lineage>> {
    let outcomes = Filter {
        kind: Some(Kind::Outcome.as_str().to_owned()),
        resource: Some(resource.clone()),
        ..Filter::default()
    };
    let mut tracer = Tracer {
        outcomes: permitted_filter(&app, &caller, outcomes).await?,
        db: app.store.scan().await?,
        searches: 0,
    };
    let (mut wanted, mut met) = (VecDeque::from([(resource, u64::MAX, 0)]), HashSet::new());
    let mut steps = Vec::new();
    while let Some((resource, end, depth)) = wanted.pop_front() {
        let most = if depth == 0 { MOST_STEPS + 1 } else { 1 };
        for (produced, outcome) in tracer.producers(resource, end, most).await? {
            let index = outcome.entry.index;
            if !met.insert((index, produced.sha256.clone())) {
                continue;
            }
            if steps.len() == MOST_STEPS {
                return Ok(Json(Lineage { steps, truncated: true }));
            }
            let inputs = artifacts(&outcome, "inputs");
            wanted.extend(inputs.iter().map(|input| (input.sha256.clone(), index, depth + 1)));
            let allow = item_at(
                &mut tracer.db,
                outcome.entry.follows.context("an outcome follows nothing")?,
            )
            .await?;
            steps.push(LineageStep {
                depth,
                produced,
                inputs,
                index,
                authority: explain(&mut tracer.db, allow).await?,
            });
        }
    }
    Ok(Json(Lineage { steps, truncated: tracer.searches >= MOST_SEARCHES }))
}

struct Tracer {
    /// Those that the caller may read.
    outcomes: Filter,
    db: Connection,
    searches: usize,
}

impl Tracer {
    /// The last `most` outcomes before `end` that have it among their outputs.
    async fn producers(
        &mut self,
        resource: String,
        end: u64,
        most: usize,
    ) -> Result<Vec<(Artifact, RecordedEntry)>> {
        let (digest, path) = (digest_of(&resource), folded(&resource));
        let is_meant = |one: &Artifact| {
            one.name == resource
                || Some(&one.sha256) == digest.as_ref()
                || (path.is_some() && folded(&one.name) == path)
        };
        let filter = Filter { resource: Some(resource.clone()), ..self.outcomes.clone() };
        let (mut found, mut next) = (Vec::new(), Some(u64::MAX));
        while let Some(start) = next.filter(|_| found.len() < most && self.searches < MOST_SEARCHES)
        {
            self.searches += 1;
            let slice = search::list_in(
                &mut self.db,
                Selection { end, ..Selection::of(&filter) },
                Window { start, limit: 32 },
                Order::Newest,
            )
            .await?;
            for outcome in slice.items.into_iter().map(shown) {
                let outcome = outcome?;
                found.extend(
                    artifacts(&outcome, "outputs")
                        .into_iter()
                        .find(is_meant)
                        .map(|produced| (produced, outcome)),
                );
            }
            next = slice.next;
        }
        found.truncate(most);
        Ok(found)
    }
}

fn artifacts(outcome: &RecordedEntry, field: &str) -> Vec<Artifact> {
    outcome
        .details
        .get(field)
        .and_then(|list| serde_json::from_str(&list.to_string()).ok())
        .unwrap_or_default()
}
