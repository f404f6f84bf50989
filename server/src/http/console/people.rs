use askama::Template;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use procura_api::{NewPrincipal, Page, PageQuery, Principal, PrincipalPatch};
use procura_engine::Role;

use super::session::{Fields, Posted, Session};
use super::{body, filters, link, page_after};
use crate::http::input::{Params, Segment};
use crate::http::principals::{create_principal, get_principal, list_principals, update_principal};
use crate::http::{ApiError, ApiResult, Shared};

const ROLES: [(Role, &str); 5] = [
    (Role::Admin, "everything"),
    (Role::Auditor, "reads and exports all"),
    (Role::Approver, "answers what the policy asks"),
    (Role::Issuer, "issues passports for others"),
    (Role::Service, "checks passports shown to it"),
];

#[derive(Template)]
#[template(path = "people.html")]
struct People<'a> {
    session: Session,
    people: Vec<Principal>,
    next: Option<String>,
    form: &'a Fields,
    added: Option<Principal>,
    error: Option<ApiError>,
}

pub(super) async fn list(app: Shared, session: Session, query: Fields) -> ApiResult<Response> {
    show(app, session, &query, Ok(None)).await
}

pub(super) async fn add(State(app): Shared, Posted(session, form): Posted) -> ApiResult<Response> {
    let new =
        NewPrincipal { roles: roles_in(&form)?, ..NewPrincipal::new(form.get("name").trim()) };
    match create_principal(State(app.clone()), session.member.clone(), body(new)?).await {
        Ok((_, added)) => show(State(app), session, &Fields::default(), Ok(Some(added.0))).await,
        Err(error) => show(State(app), session, &form, Err(error)).await,
    }
}

pub(super) async fn change(
    State(app): Shared,
    id: Segment,
    Posted(session, form): Posted,
) -> ApiResult<Response> {
    let patch = match form.get("do") {
        word @ ("disable" | "enable") => {
            PrincipalPatch { disabled: Some(word == "disable"), ..PrincipalPatch::default() }
        }
        _ => {
            // Only what was ticked or unticked changes, so an old page brings no role back.
            let now =
                get_principal(State(app.clone()), session.member.clone(), Segment(id.0.clone()))
                    .await?
                    .0
                    .roles;
            let (ticked, had) =
                (roles_in(&form)?, |role: &Role| form.all("had").any(|one| one == role.as_str()));
            let is_wanted = |role: &Role| {
                if ticked.contains(role) == had(role) {
                    now.contains(role)
                } else {
                    ticked.contains(role)
                }
            };
            let roles = ROLES.map(|(role, _)| role).into_iter().filter(is_wanted).collect();
            PrincipalPatch { roles: Some(roles), ..PrincipalPatch::default() }
        }
    };
    match update_principal(State(app.clone()), session.member.clone(), id, body(patch)?).await {
        Ok(changed) => Ok(Redirect::to(&format!(
            "{}#p-{}",
            link("/people", &[("cursor", form.get("cursor"))]),
            changed.id
        ))
        .into_response()),
        Err(error) => show(State(app), session, &Fields::default(), Err(error)).await,
    }
}

async fn show(
    app: Shared,
    session: Session,
    form: &Fields,
    outcome: ApiResult<Option<Principal>>,
) -> ApiResult<Response> {
    let asked = PageQuery { cursor: form.given("cursor"), limit: None };
    let Page { items, next_cursor } =
        list_principals(app, session.member.clone(), Params(asked)).await?.0;
    let next = next_cursor.map(|cursor| link("/people", &[("cursor", &cursor)]));
    let (added, error) = outcome.map_or_else(|error| (None, Some(error)), |added| (added, None));
    let people = People { session, people: items, next, form, added, error };
    page_after(people.error.as_ref(), &people)
}

fn roles_in(form: &Fields) -> ApiResult<Vec<Role>> {
    form.all("role").map(str::parse).collect::<Result<_, _>>().map_err(ApiError::invalid)
}

impl People<'_> {
    fn was_ticked(&self, role: &Role) -> bool {
        self.form.all("role").any(|one| one == role.as_str())
    }
}
