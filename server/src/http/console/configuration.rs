//! The page that exports the configuration, and applies one after a dry run.

use askama::Template;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::Response;
use procura_api::{ApplyOptions, ApplyReport, ChangeAction, Configuration};
use procura_types::json::without_position;

use super::forms::FormFields;
use super::session::{Session, SignedInForm};
use super::{download, filters, page, page_after};
use crate::http::ServiceState;
use crate::http::error::{ApiError, ApiResult};
use crate::http::extract::Body;
use crate::service::input::CredentialFree;
use crate::service::permissions::Permission;
use crate::service::{Error, Result, Service, configuration};

const STALE: &str = "the file or the service has changed since the dry run, so nothing was applied. This is a new dry run";

#[derive(Template)]
#[template(path = "configuration.html")]
struct ConfigurationPage<'a> {
    session: Session,
    form: &'a FormFields,
    report: Option<ApplyReport>,
    /// Stands for the file, the options and the configuration that the dry run was made with.
    basis: String,
    error: Option<&'a ApiError>,
}

pub(super) async fn show(session: Session) -> ApiResult<Response> {
    session.principal.require(Permission::ReadPolicy)?;
    let form = &FormFields::default();
    page(ConfigurationPage { session, form, report: None, basis: String::new(), error: None })
}

pub(super) async fn export(State(service): ServiceState, session: Session) -> ApiResult<Response> {
    let text = exported(&service, &session).await?;
    Ok(download("procura.json", ([(header::CONTENT_TYPE, "application/json")], text)))
}

/// Applies only what a dry run has shown. Anything else gets a dry run.
pub(super) async fn submit(
    State(service): ServiceState,
    SignedInForm(session, form): SignedInForm,
) -> ApiResult<Response> {
    let wants_change = form.is("do", "apply");
    let prune = form.has("prune");
    session
        .principal
        .require(Permission::to_apply(ApplyOptions { dry_run: !wants_change, prune }))?;
    let current = exported(&service, &session).await?;
    let parts = [current.as_str(), form.get("file"), form.get("prune")];
    let basis = hex::encode(procura_engine::digest(&parts));
    let options = ApplyOptions { dry_run: !wants_change || form.get("basis") != basis, prune };
    let applying = async {
        let wanted = configuration_in(&service, &form)?;
        configuration::apply(&service, &session.principal, wanted, options).await
    };
    let applied = applying.await;
    let (report, error) = match applied {
        Ok(report) if wants_change && report.dry_run && !report.changes.is_empty() => {
            (Some(report), Some(ApiError::new(StatusCode::CONFLICT, "changed", STALE)))
        }
        Ok(report) => (Some(report), None),
        Err(error) => (None, Some(ApiError::from(error))),
    };
    let session = session.with_banner(&service).await?;
    let error = error.as_ref();
    page_after(error, ConfigurationPage { session, form: &form, report, basis, error })
}

async fn exported(service: &Service, session: &Session) -> Result<String> {
    let current = configuration::export(service, &session.principal).await?;
    Ok(serde_json::to_string_pretty(&current).map_err(anyhow::Error::from)? + "\n")
}

fn configuration_in(service: &Service, form: &FormFields) -> Result<CredentialFree<Configuration>> {
    // Pruning to a file that was emptied by mistake would remove everything.
    let document = form.document("file")?;
    let document = document.filter(|all| all.as_object().is_some_and(|parts| !parts.is_empty()));
    let document = document.ok_or_else(|| {
        Error::invalid("the file holds no configuration; download the present one to start from")
    })?;
    Body(document.to_string().into_bytes())
        .parse(service)
        .map_err(|error| Error::invalid(without_position(&error)))
}

impl ConfigurationPage<'_> {
    /// Returns the word for a change, and the class of its badge.
    fn badge(&self, action: &ChangeAction) -> (&'static str, &'static str) {
        match action {
            ChangeAction::Create => ("create", "allow"),
            ChangeAction::Update => ("update", "role"),
            ChangeAction::Delete => ("delete", "deny"),
        }
    }
}
