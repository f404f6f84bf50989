//! One entry with its explanation and proof, and the lineage of an artifact.

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use procura_api::{Artifact, Explanation, Lineage, LineageQuery, RecordedEntry};
use procura_engine::Reason;
use procura_engine::json::Json;
use serde::de::DeserializeOwned;

use super::session::{Fields, Session};
use super::{download, filters, link, page, page_after};
use crate::http::entries::{get_entry, get_proof};
use crate::http::explain::explain_entry;
use crate::http::exports::get_manifest;
use crate::http::input::{Params, Segment};
use crate::http::lineage::trace;
use crate::http::{ApiError, ApiResult, Shared};

#[derive(Template)]
#[template(path = "entry.html")]
struct Single {
    session: Session,
    explanation: Explanation,
    reasons: Vec<Reason>,
    outputs: Vec<Artifact>,
    receipt: String,
    proof: String,
}

#[derive(Template)]
#[template(path = "lineage.html")]
struct Traced<'a> {
    session: Session,
    resource: &'a str,
    lineage: Option<Lineage>,
    error: Option<&'a ApiError>,
}

pub(super) async fn show(
    State(app): Shared,
    session: Session,
    Segment(index): Segment,
) -> ApiResult<Response> {
    let (app, member, index) =
        (|| State(app.clone()), || session.member.clone(), || Segment(index.clone()));
    let explanation = explain_entry(app(), member(), index()).await?.0;
    let receipt = get_entry(app(), member(), index()).await?.0.receipt.unwrap_or_default();
    let proof = get_proof(app(), member(), index()).await?;
    let outputs = listed(explanation.outcome.as_ref().unwrap_or(&explanation.item), "outputs");
    page(Single {
        reasons: listed(&explanation.item, "reasons"),
        session,
        explanation,
        outputs,
        receipt,
        proof,
    })
}

pub(super) async fn proof(app: Shared, session: Session, index: Segment) -> ApiResult<Response> {
    let name = format!("entry-{}.tlog-proof", index.parse::<u64>("an entry's index")?);
    Ok(download(&name, get_proof(app, session.member, index).await?))
}

pub(super) async fn manifest(app: Shared, session: Session, index: Segment) -> ApiResult<Response> {
    let name = format!("procura-export-{}.csv.manifest", index.parse::<u64>("an entry's index")?);
    Ok(download(&name, get_manifest(app, session.member, index).await?))
}

pub(super) async fn lineage(app: Shared, session: Session, query: Fields) -> ApiResult<Response> {
    let traced = match query.given("resource") {
        Some(resource) => {
            Some(trace(app, session.member.clone(), Params(LineageQuery { resource })).await)
        }
        None => None,
    };
    let (lineage, error) = match traced {
        Some(Ok(lineage)) => (Some(lineage.0), None),
        other => (None, other.and_then(Result::err)),
    };
    page_after(
        error.as_ref(),
        Traced { session, resource: query.get("resource"), lineage, error: error.as_ref() },
    )
}

fn listed<T: DeserializeOwned>(item: &RecordedEntry, field: &str) -> Vec<T> {
    item.details
        .get(field)
        .and_then(|list| serde_json::from_str(&list.to_string()).ok())
        .unwrap_or_default()
}

fn lineage_of(artifact: &Artifact) -> String {
    link("/ledger/lineage", &[("resource", &artifact.sha256)])
}

impl Single {
    /// A check's arguments stand by themselves, and its reasons are shown apart.
    fn facts(&self) -> Vec<(String, &Json)> {
        let details = &self.explanation.item.details;
        let args = details.get("args").and_then(Json::as_object).into_iter().flatten();
        let others = details
            .iter()
            .filter(|(name, _)| !["args", "reasons", "agent", "outputs"].contains(&name.as_str()));
        args.map(|(name, value)| (format!("args.{name}"), value))
            .chain(others.map(|(name, value)| (name.clone(), value)))
            .collect()
    }

    fn has_manifest(&self) -> bool {
        let RecordedEntry { entry, details, .. } = &self.explanation.item;
        entry.kind == "export" && details.get("format").and_then(Json::as_str) == Some("csv")
    }
}
