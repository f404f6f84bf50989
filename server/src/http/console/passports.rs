use std::sync::Arc;

use anyhow::Context;
use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use procura_api::{Budget, IssuedPassport, NewPassport, Passport, PassportStatus, RevokeRequest};
use uuid::Uuid;

use super::session::{Fields, Names, Posted, Session};
use super::{body, filters, link, page, page_after};
use crate::http::idempotency::KeyHeader;
use crate::http::input::Segment;
use crate::http::issuance::issue_passport;
use crate::http::passports::{budgets, get_passport, revoke_passport};
use crate::http::{ApiError, ApiResult, App, Shared};
use crate::store::Window;
use crate::store::passports::{self, Selection};

const ROOTS_AT_ONCE: usize = 20;
const IN_A_LISTED_TREE: usize = 12;
const IN_ONE_TREE: usize = 200;

#[derive(Template)]
#[template(path = "passports.html")]
struct List<'a> {
    session: Session,
    query: &'a Fields,
    /// Each human's name and trees.
    humans: Vec<(String, Vec<Tree>)>,
    next: Option<String>,
    error: Option<&'a ApiError>,
}

#[derive(Template)]
#[template(path = "passport.html")]
struct Single<'a> {
    session: Session,
    passport: Passport,
    human: String,
    tree: Tree,
    /// Whether the page asks to confirm a revocation.
    is_revoking: bool,
    reason: &'a str,
    error: Option<&'a ApiError>,
}

#[derive(Template)]
#[template(path = "issue.html")]
struct Issue<'a> {
    session: Session,
    form: &'a Fields,
    /// Makes a form that is sent twice issue one passport.
    once: Uuid,
    issued: Option<IssuedPassport>,
    error: Option<&'a ApiError>,
}

struct Tree {
    root: Uuid,
    /// Each before its children.
    nodes: Vec<Node>,
    descendants: u64,
}

struct Node {
    passport: Passport,
    depth: usize,
    budgets: Vec<Budget>,
}

pub(super) async fn list(
    State(app): Shared,
    session: Session,
    query: Fields,
) -> ApiResult<Response> {
    let human = match session.member.human_filter(&app, query.given("human").as_deref()).await {
        Ok(human) => human,
        Err(error) => {
            return page_after(
                Some(&error),
                List {
                    session,
                    query: &query,
                    humans: Vec::new(),
                    next: None,
                    error: Some(&error),
                },
            );
        }
    };
    let standing_at = query.get("all").is_empty().then_some(session.now);
    let end = query.get("before").parse().unwrap_or(u64::MAX);
    let mut roots =
        passports::roots(&mut app.store.scan().await?, human, standing_at, end, ROOTS_AT_ONCE + 1)
            .await?;
    let has_more = roots.len() > ROOTS_AT_ONCE;
    roots.truncate(ROOTS_AT_ONCE);
    let next = roots.last().filter(|_| has_more).map(|(index, _)| {
        link(
            "/passports",
            &[
                ("human", query.get("human")),
                ("all", query.get("all")),
                ("before", &index.to_string()),
            ],
        )
    });

    let (mut names, mut humans) = (Names::default(), Vec::<(String, Vec<Tree>)>::new());
    for (_, root) in roots {
        let tree = tree(&app, &session, root, IN_A_LISTED_TREE).await?;
        let name =
            names.of(&app, tree.nodes.first().context("a root is missing")?.passport.human).await?;
        match humans.iter_mut().find(|(other, _)| *other == name) {
            Some((_, trees)) => trees.push(tree),
            None => humans.push((name, vec![tree])),
        }
    }
    page(List { session, query: &query, humans, next, error: None })
}

pub(super) async fn show(State(app): Shared, session: Session, id: Segment) -> ApiResult<Response> {
    page(single(&app, session, id).await?)
}

pub(super) async fn confirm(
    State(app): Shared,
    session: Session,
    id: Segment,
) -> ApiResult<Response> {
    page(Single { is_revoking: true, ..single(&app, session, id).await? })
}

pub(super) async fn revoke(
    State(app): Shared,
    id: Segment,
    Posted(session, form): Posted,
) -> ApiResult<Response> {
    let body = body(RevokeRequest { reason: form.given("reason") })?;
    match revoke_passport(State(app.clone()), session.caller(), Segment(id.0.clone()), body).await {
        Ok(revocation) => {
            Ok(Redirect::to(&format!("/passports/{}", revocation.id)).into_response())
        }
        Err(error) => {
            let (reason, error) = (form.get("reason"), Some(&error));
            page_after(
                error,
                Single { is_revoking: true, reason, error, ..single(&app, session, id).await? },
            )
        }
    }
}

pub(super) async fn form(session: Session) -> ApiResult<Response> {
    page(Issue {
        session,
        form: &Fields::default(),
        once: Uuid::new_v4(),
        issued: None,
        error: None,
    })
}

pub(super) async fn issue(
    State(app): Shared,
    Posted(session, form): Posted,
) -> ApiResult<Response> {
    let issuing = async {
        let preset = form.get("preset").parse().map_err(ApiError::invalid)?;
        let hours: u64 = form.get("hours").parse().map_err(ApiError::invalid)?;
        let terms = NewPassport {
            ttl_seconds: Some(hours.saturating_mul(3600)),
            purpose: form.given("purpose"),
            ..NewPassport::with_preset(
                form.get("agent").trim(),
                preset,
                form.get("workspace").trim(),
            )
        };
        let once = KeyHeader::new(form.get("once").parse::<Uuid>().map_err(ApiError::invalid)?);
        Ok(issue_passport(State(app), session.caller(), once, body(terms)?).await?.1.0)
    };
    let (issued, error) = match issuing.await {
        Ok(issued) => (Some(issued), None),
        Err(error) => (None, Some(error)),
    };
    page_after(
        error.as_ref(),
        Issue { session, form: &form, once: Uuid::new_v4(), issued, error: error.as_ref() },
    )
}

async fn single<'a>(app: &Arc<App>, session: Session, id: Segment) -> ApiResult<Single<'a>> {
    let passport = get_passport(State(app.clone()), session.caller(), id).await?.0;
    let human = Names::default().of(app, passport.human).await?;
    let tree = tree(app, &session, passport.id, IN_ONE_TREE).await?;
    Ok(Single { session, passport, human, tree, is_revoking: false, reason: "", error: None })
}

/// For a passport that the reader may see, and so all that was delegated from it.
async fn tree(app: &App, session: &Session, root: Uuid, limit: usize) -> ApiResult<Tree> {
    let (selection, mut db) =
        (Selection { family_of: Some(root), ..Selection::default() }, app.store.scan().await?);
    let family =
        passports::list(&mut db, selection, session.now, Window { start: 0, limit }).await?;
    let descendants = match family.next {
        Some(_) => passports::count_descendants(&mut db, root).await?,
        None => family.items.len().saturating_sub(1) as u64,
    };
    drop(db);
    let mut nodes = Vec::new();
    let mut waiting =
        Vec::from_iter(family.items.iter().filter(|one| one.id == root).map(|one| (one, 0)));
    while let Some((passport, depth)) = waiting.pop() {
        let children = family.items.iter().rev().filter(|child| child.parent == Some(passport.id));
        waiting.extend(children.map(|child| (child, depth + 1)));
        let mut own = Vec::new();
        if passport.status == PassportStatus::Active {
            let chain = app.chains.by_id(passport.id).await?.context("a passport is missing")?;
            own = budgets(app, &chain).await?;
            own.retain(|budget| budget.link == passport.id.to_string());
        }
        nodes.push(Node { passport: passport.clone(), depth, budgets: own });
    }
    Ok(Tree { root, nodes, descendants })
}

impl Tree {
    fn unlisted(&self) -> u64 {
        (self.descendants + 1).saturating_sub(self.nodes.len() as u64)
    }
}

impl Single<'_> {
    /// This only chooses whether to show the button. The engine decides.
    fn may_revoke(&self) -> bool {
        let is_over =
            matches!(self.passport.status, PassportStatus::Revoked | PassportStatus::Expired);
        !is_over && (self.session.is_admin() || self.session.member.0.id == self.passport.human)
    }

    fn owner_of(&self, budget: &Budget) -> String {
        let passport = self.passport.chain.iter().find(|link| link.id.to_string() == budget.link);
        passport.map_or_else(|| format!("the {}", budget.link), |link| link.agent.clone())
    }
}
