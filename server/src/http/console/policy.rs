use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use procura_api::{EntryQuery, Order, PolicyUpdate};
use procura_engine::advice::{self, Change, Diff, Effort, Lint, Shift, Simulation};
use procura_engine::json::{Json, Object};
use procura_engine::text::laid_out;
use procura_engine::{
    Action, EffectVerdict, Judgement, Link, LinkName, Request, Scope, digest, explain,
};

use super::session::{Fields, Posted, Session};
use super::{body, filters, page, page_after};
use crate::http::entries::list_entries;
use crate::http::input::Params;
use crate::http::policy::{get_policy, set_policy};
use crate::http::{ApiError, ApiResult, App, Shared};

const CHECKS_SIMULATED: u32 = 1000;
const PATIENCE: Duration = Duration::from_secs(5);
const STARTER: &str = "{\n  \"allow\": [\n    \"*\"\n  ],\n  \"deny\": [\n    \"fs.read(**/.env)\",\n    \"fs.read(**/.ssh/**)\"\n  ]\n}\n";

#[derive(Template)]
#[template(path = "policy.html")]
struct Editor<'a> {
    session: Session,
    draft: String,
    /// A digest of the policy that the draft began from.
    basis: String,
    is_set: bool,
    form: &'a Fields,
    report: Report,
    error: Option<&'a ApiError>,
}

enum Report {
    Nothing,
    Saved,
    Checked(Lint, Diff),
    Tried(Judgement, Vec<EffectVerdict>),
    Simulated(usize, Vec<Shift>),
}

pub(super) async fn show(app: Shared, session: Session, query: Fields) -> ApiResult<Response> {
    let current = get_policy(app, session.member.clone()).await?.0.scope;
    page(Editor {
        session,
        draft: current.as_ref().map_or_else(|| STARTER.to_owned(), laid_out),
        basis: basis_of(&current),
        is_set: current.is_some(),
        form: &Fields::default(),
        report: if query.get("saved").is_empty() { Report::Nothing } else { Report::Saved },
        error: None,
    })
}

pub(super) async fn submit(
    State(app): Shared,
    Posted(session, form): Posted,
) -> ApiResult<Response> {
    let current = get_policy(State(app.clone()), session.member.clone()).await?.0.scope;
    let (report, error) = match act(&app, &session, &form, &current).await {
        Ok(Report::Saved) => return Ok(Redirect::to("/policy?saved=1").into_response()),
        Ok(report) => (report, None),
        Err(error) => (Report::Nothing, Some(error)),
    };
    let was_warned = error.as_ref().is_some_and(|error| error.0.status == StatusCode::CONFLICT);
    let basis = if was_warned { basis_of(&current) } else { form.get("basis").to_owned() };
    let (draft, error) = (form.get("draft").to_owned(), error.as_ref());
    page_after(
        error,
        Editor { session, draft, basis, is_set: current.is_some(), form: &form, report, error },
    )
}

async fn act(
    app: &Arc<App>,
    session: &Session,
    form: &Fields,
    current: &Option<Json>,
) -> ApiResult<Report> {
    let draft = || -> ApiResult<Scope> {
        Ok(Scope::parse(form.get("draft").parse().map_err(|error| {
            ApiError::invalid(format!(
                "{error}. This page takes JSON; `procura policy` reads TOML too"
            ))
        })?)?)
    };
    let save = async |scope| {
        if form.get("basis") != basis_of(current) {
            let detail = "someone changed the policy after you opened this page. Check shows how your draft differs from theirs; save again to replace it";
            return Err(ApiError::new(StatusCode::CONFLICT, "changed", detail));
        }
        set_policy(State(app.clone()), session.member.clone(), body(PolicyUpdate { scope })?)
            .await
            .map(|_| Report::Saved)
    };
    match form.get("do") {
        "save" => save(Some(draft()?.source())).await,
        "remove" => save(None).await,
        "simulate" => simulate(app, session, draft()?).await,
        "try" => {
            let (draft, request) = (draft()?, request_of(form)?);
            let (judgement, effects) = app
                .off_thread(move || {
                    explain(&request, &[Link { name: LinkName::Policy, scope: &draft }])
                })
                .await?;
            Ok(Report::Tried(judgement, effects))
        }
        _ => {
            let everything = || Json::object([("allow", Json::from_iter(["*"]))]);
            let (draft, current) =
                (draft()?, Scope::parse(current.clone().unwrap_or_else(everything))?);
            app.off_thread(move || {
                Report::Checked(
                    advice::lint(&draft, &[], Effort::Brief),
                    advice::diff(&current, &draft, Effort::Brief),
                )
            })
            .await
        }
    }
}

async fn simulate(app: &Arc<App>, session: &Session, draft: Scope) -> ApiResult<Report> {
    let asked = EntryQuery {
        kind: Some("decision".to_owned()),
        order: Some(Order::Newest),
        limit: Some(CHECKS_SIMULATED),
        ..EntryQuery::default()
    };
    let items =
        list_entries(State(app.clone()), session.member.clone(), Params(asked)).await?.0.items;
    let mut checks = Vec::new();
    for item in items.into_iter().rev() {
        let Some(past) = item.entry.past(&item.details) else { continue };
        let chain = match item.entry.passport {
            Some(id) => app.chains.by_id(id).await?.context("an entry's passport is missing")?,
            None => {
                Arc::new(procura_engine::Chain::bare(item.entry.human.parse().unwrap_or_default()))
            }
        };
        checks.push((past, chain));
    }
    app.off_thread(move || {
        let (mut simulation, start) = (Simulation::new(&draft), Instant::now());
        let in_time = checks.iter().take_while(|_| start.elapsed() < PATIENCE);
        let judged = in_time.map(|(past, chain)| {
            simulation.add(
                past,
                &chain.links(),
                &LinkName::Policy.id(),
                &chain.holder().human.to_string(),
            )
        });
        Report::Simulated(judged.fold(0, |count, ()| count + 1), simulation.finish())
    })
    .await
}

/// For a built-in action, plain text is its path, URL, line or name.
fn request_of(form: &Fields) -> ApiResult<Request> {
    let action =
        Action::try_from(form.get("action").trim().to_owned()).map_err(ApiError::invalid)?;
    let text = form.get("args").trim();
    let args = match (text.parse(), action.text_arguments().first()) {
        (Ok(Json::Object(args)), _) => args,
        _ if text.is_empty() => Object::new(),
        (_, Some(name)) => Object::from([((*name).to_owned(), text.into())]),
        _ => {
            return Err(ApiError::invalid(
                "write the arguments as a JSON object, such as `{\"amount\": 50}`",
            ));
        }
    };
    Ok(Request { cwd: form.given("cwd"), ..Request::new(action, args) })
}

fn sorted(diff: &Diff) -> Vec<(&'static str, &[Change])> {
    let all = [
        ("wider", &diff.wider),
        ("perhaps wider", &diff.unknown),
        ("narrower", &diff.narrower),
        ("perhaps narrower", &diff.maybe_narrower),
    ];
    all.into_iter()
        .filter(|(_, changes)| !changes.is_empty())
        .map(|(word, changes)| (word, changes.as_slice()))
        .collect()
}

fn basis_of(policy: &Option<Json>) -> String {
    hex::encode(digest(policy))
}
