use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use procura_api::{IssuedPassport, NewPassport, Warning};
use procura_engine::advice::{Effort, Finding, lint};
use procura_engine::state::{Above, Command, Issuance, Keyed, Need, Refusal, Reply};
use procura_engine::{Chain, Request, Role, Scope, Terms, Widening, digest, find_widenings};
use uuid::Uuid;

use super::caller::{Caller, unknown_principal};
use super::idempotency::KeyHeader;
use super::input::{Body, note};
use super::{ApiError, ApiResult, App, Recorded, Shared};
use crate::store::entries;

const TOO_WIDE: &str = "scope_too_wide";
const MOST_FINDINGS: usize = 20;

/// Issue or delegate a passport
///
/// With an API key this issues a root passport; with a passport it delegates. A scope that allows
/// something that an earlier link has no rule for is refused as `scope_too_wide`, with an example,
/// unless `intersect` is set. What `procura scope lint` would find comes back in `warnings`.
#[utoipa::path(post, path = "/v1/passports", tag = "Passports", request_body = NewPassport, params(KeyHeader),
    responses((status = 201, description = "The passport, with its token", body = IssuedPassport)))]
pub(super) async fn issue_passport(
    State(app): Shared,
    caller: Caller,
    key: KeyHeader,
    body: Body,
) -> ApiResult<(StatusCode, Json<IssuedPassport>)> {
    let asked: NewPassport = body.parse(&app)?;

    let keyed = key.of(&caller, "issuance").map(|key| Keyed { key, request: digest(&asked) });
    let (human, above) = authority_for(&app, &caller, asked.on_behalf_of.as_deref()).await?;
    let agent = asked.agent.try_into().map_err(ApiError::invalid)?;
    let purpose = note("purpose", asked.purpose)?;
    let source = match (asked.scope, asked.preset, asked.workspace) {
        (Some(scope), None, None) => scope,
        (None, Some(preset), Some(workspace)) => {
            preset.scope(&workspace).map_err(ApiError::invalid)?
        }
        _ => return Err(ApiError::invalid("give either `scope`, or `preset` with `workspace`")),
    };
    let terms =
        Terms::new(agent, purpose, Scope::parse(source)?, asked.ttl_seconds, asked.max_depth)?;

    let parent = if let Caller::Agent(parent) = &caller { Some(parent.clone()) } else { None };
    let is_preset = asked.preset.is_some();
    let (widenings, findings, terms) = app
        .off_thread(move || {
            let earlier =
                [above.links(), parent.as_deref().map(Chain::links).unwrap_or_default()].concat();
            let findings = if is_preset {
                Vec::new()
            } else {
                lint(terms.scope(), &earlier, Effort::Brief).findings
            };
            (find_widenings(terms.scope(), &earlier), findings, terms)
        })
        .await?;
    let mut warnings: Vec<Warning> = widenings.into_iter().map(warning).collect();
    if let Some(first) = warnings.first().filter(|_| !asked.intersect && !is_preset) {
        let detail = format!(
            "{}. Narrow the rule, or give `intersect` (--intersect) to issue it all the same",
            first.message
        );
        let mut error = ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, TOO_WIDE, detail);
        error.0.example.clone_from(&first.example);
        return Err(error);
    }

    let open = findings.into_iter().filter(|finding| finding.accepted.is_none());
    warnings.extend(open.take(MOST_FINDINGS).map(warning_of_finding));

    let issuance = Box::new(Issuance { id: Uuid::now_v7(), terms, keyed });
    let command = match caller {
        Caller::Member(member) => Command::Issue { by: member.key_holder(), human, issuance },
        Caller::Agent(parent) => Command::Delegate { parent, issuance },
    };
    let (chain, index, receipt, repeat) = issue(&app, command).await?;
    let passport = chain.holder();
    let issued = IssuedPassport {
        id: passport.id,
        token: app.keys().passport.sign(&chain, &app.public_url)?,
        human,
        agent: passport.agent.to_string(),
        parent: passport.parent,
        expires_at: passport.expires_at,
        max_depth: passport.max_depth,
        warnings,
        index,
        receipt,
        repeat,
    };
    Ok((StatusCode::CREATED, Json(issued)))
}

/// The passport with the index and receipt of its entry, and whether it was made before.
async fn issue(app: &App, command: Command) -> ApiResult<(Arc<Chain>, u64, String, bool)> {
    let Recorded { reply, index, receipt, .. } = app.record(command).await?;
    match (reply, index.zip(receipt)) {
        (Reply::Issued(chain), Some((index, receipt))) => Ok((chain, index, receipt, false)),
        (Reply::IssuedBefore { id, index }, _) => {
            let chain = app.chains.by_id(id).await?.context("an issued passport is missing")?;
            let stored = entries::by_index(&mut app.store.read().await?, index).await?;
            let receipt =
                app.receipt_for(&stored.context("an issuance's entry is missing")?).await?;
            Ok((chain, index, receipt, true))
        }
        _ => Err(ApiError::unexpected_outcome()),
    }
}

/// The human behind a new passport, and the links above it. A caller that
/// may not issue is turned away here, before its scope is looked at.
async fn authority_for(
    app: &App,
    caller: &Caller,
    on_behalf_of: Option<&str>,
) -> ApiResult<(Uuid, Above)> {
    match (caller, on_behalf_of) {
        (Caller::Agent(_), Some(_)) => Err(ApiError::forbidden(
            "a passport delegates for its own human; leave `on_behalf_of` out",
        )),
        (Caller::Agent(parent), None) => {
            let state = app.state_with(Need::of_chain(parent).collect()).await?;
            state.may_delegate(parent, app.clock.now())?;
            app.admit_delegation(parent)?;
            Ok((parent.holder().human, state.above(parent.holder().human)?))
        }
        (Caller::Member(member), _) => {
            let reference = on_behalf_of.unwrap_or(super::caller::ME);
            let human = member
                .identify(app, reference, Role::Issuer)
                .await?
                .ok_or_else(|| unknown_principal(reference))?;
            let state =
                app.state_with(vec![Need::Principal(member.0.id), Need::Principal(human)]).await?;
            match state.may_issue(member.key_holder(), human) {
                Err(Refusal::NotFound(_)) => Err(unknown_principal(reference)),
                other => Ok((human, other.and_then(|()| state.above(human))?)),
            }
        }
    }
}

fn warning(Widening { rule, link, example, message }: Widening) -> Warning {
    let (code, example) = (TOO_WIDE.to_owned(), as_json(&example));
    Warning { code, message, rule: Some(rule), link: Some(link), example, place: None, fix: None }
}

fn warning_of_finding(
    Finding { code, place, rule, message, example, fix, .. }: Finding,
) -> Warning {
    let (code, example) = (code.code().to_owned(), as_json(&example.request));
    Warning {
        code,
        message,
        rule: Some(rule),
        link: None,
        example,
        place: Some(place),
        fix: Some(fix),
    }
}

fn as_json(request: &Request) -> Option<procura_engine::json::Json> {
    serde_json::to_string(request).ok()?.parse().ok()
}
