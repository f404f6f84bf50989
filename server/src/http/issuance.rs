use std::sync::Arc;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use procura_api::{IssuedPassport, NewPassport, Warning};
use procura_engine::advice::{Effort, Finding, lint};
use procura_engine::oap::Import;
use procura_engine::state::{Above, Command, Issuance, Keyed, Need, Refusal, Reply};
use procura_engine::{
    Chain, DEFAULT_TTL_SECONDS, Request, Role, Scope, Terms, Widening, digest, find_widenings, json,
};
use uuid::Uuid;

use super::caller::{Caller, unknown_principal};
use super::idempotency::KeyHeader;
use super::input::{Body, note};
use super::{ApiError, ApiResult, App, Recorded, Shared};
use crate::credentials::proof::thumbprint_of;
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
    let mut ttl_seconds = asked.ttl_seconds;
    let source = match (asked.scope, asked.preset, asked.workspace, &asked.oap) {
        (Some(scope), None, None, None) => scope,
        (None, Some(preset), Some(workspace), None) => {
            preset.scope(&workspace).map_err(ApiError::invalid)?
        }
        (None, None, None, Some(document)) => imported(&app, document, &mut ttl_seconds)?,
        _ => {
            return Err(ApiError::invalid(
                "give one of `scope`, `preset` with `workspace`, and `oap`",
            ));
        }
    };
    let mut terms =
        Terms::new(agent, purpose, Scope::parse(source)?, ttl_seconds, asked.max_depth)?;
    let thumbprint = |key| {
        thumbprint_of(key).ok_or_else(|| {
            ApiError::invalid("`holder_key` must be a public JWK (Ed25519, P-256, P-384 or RSA) or its SHA-256 thumbprint")
        })
    };
    (terms.holder_key, terms.oap) =
        (asked.holder_key.as_ref().map(thumbprint).transpose()?, asked.oap);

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

/// The scope of an Open Agent Passport. The lifetime is cut to what the document has left.
fn imported(
    app: &App,
    document: &json::Json,
    ttl_seconds: &mut Option<u64>,
) -> ApiResult<json::Json> {
    let Import { scope, expires_at } = Import::of(document).map_err(|fault| {
        let mut error =
            ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_oap", fault.to_string());
        error.0.place = Some(fault.place);
        error
    })?;
    if let Some(end) = expires_at {
        // A second short, for the time until it is issued.
        let left =
            u64::try_from((end - app.clock.now()).num_seconds() - 1).ok().filter(|left| *left > 0);
        let left = left.ok_or_else(|| {
            ApiError::invalid("the document's `expires_at` has passed; get a new one")
        })?;
        *ttl_seconds = Some(left.min(ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS.into())));
    }
    Ok(scope)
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

fn as_json(request: &Request) -> Option<json::Json> {
    serde_json::to_string(request).ok()?.parse().ok()
}
