//! The routes that publish, read and delete templates.

use axum::Json;
use axum::extract::State;
use procura_api::{Page, PageQuery, Problem, Template, TemplateUpdate};

use crate::http::ServiceState;
use crate::http::error::ApiResult;
use crate::http::extract::{Body, IfMatchHeader, PathParam, QueryParams, TaggedJson};
use crate::service::caller::ActivePrincipal;
use crate::service::permissions::Permission;
use crate::service::templates;

/// List templates
///
/// Oldest first. A principal sees those that it may issue from, and an `auditor` all.
#[utoipa::path(get, path = "/v1/templates", tag = "Templates and trusts", params(PageQuery),
    responses((status = 200, description = "A page of templates", body = Page<Template>)))]
pub(super) async fn list_templates(
    State(service): ServiceState,
    caller: ActivePrincipal,
    QueryParams(query): QueryParams<PageQuery>,
) -> ApiResult<Json<Page<Template>>> {
    Ok(Json(templates::list(&service, &caller, query).await?))
}

/// Read a template
#[utoipa::path(get, path = "/v1/templates/{name}", tag = "Templates and trusts", params(("name" = String, Path)),
    responses((status = 200, description = "Its latest version", body = Template,
        headers(("ETag" = String, description = "Its version, for `If-Match`")))))]
pub(super) async fn get_template(
    State(service): ServiceState,
    caller: ActivePrincipal,
    PathParam(name): PathParam,
) -> ApiResult<TaggedJson<Template>> {
    let (template, version) = templates::get(&service, &caller, &name).await?;
    Ok(TaggedJson(template, version))
}

/// Publish a template
///
/// Needs `admin`. A change makes a new version. Passports keep what they were issued with.
#[utoipa::path(put, path = "/v1/templates/{name}", tag = "Templates and trusts", request_body = TemplateUpdate,
    params(("name" = String, Path), IfMatchHeader),
    responses((status = 200, description = "The template", body = Template,
        headers(("ETag" = String, description = "Its version, for `If-Match`"))),
        (status = 412, description = "`If-Match` names another version, and nothing changed", body = Problem, content_type = "application/problem+json")))]
pub(super) async fn set_template(
    State(service): ServiceState,
    caller: ActivePrincipal,
    PathParam(name): PathParam,
    if_match: IfMatchHeader,
    body: Body,
) -> ApiResult<TaggedJson<Template>> {
    caller.require(Permission::SetPolicy)?;
    let asked = body.parse(&service)?;
    let (template, version) =
        templates::set(&service, &caller, &name, asked, if_match.precondition()).await?;
    Ok(TaggedJson(template, version))
}

/// Delete a template
///
/// Needs `admin`. Its passports stay as they are, and cannot be renewed. It is a 409 while a trust
/// uses the template.
#[utoipa::path(delete, path = "/v1/templates/{name}", tag = "Templates and trusts",
    params(("name" = String, Path), IfMatchHeader),
    responses((status = 200, description = "The template as it was", body = Template),
        (status = 412, description = "`If-Match` names another version, and nothing changed", body = Problem, content_type = "application/problem+json")))]
pub(super) async fn delete_template(
    State(service): ServiceState,
    caller: ActivePrincipal,
    PathParam(name): PathParam,
    if_match: IfMatchHeader,
) -> ApiResult<Json<Template>> {
    Ok(Json(templates::delete(&service, &caller, &name, if_match.precondition()).await?))
}
