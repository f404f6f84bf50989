//! Issues and renews root passports, and delegates narrower ones.

use std::sync::Arc;

use anyhow::Context;
use procura_api::{IssuedPassport, NewPassport, RenewRequest, Warning};
use procura_engine::advice::{LintFinding, SearchEffort, lint_as_written};
use procura_engine::import::oap::ImportedScope;
use procura_engine::json::{Json, Object};
use procura_engine::state::{
    Command, CommandReply, Issuance, KeyedRequest, OuterLinks, Refusal, RequiredRow, WorkloadRow,
};
use procura_engine::template::{FlatScope, WORKSPACE_PARAM};
use procura_engine::time::Time;
use procura_engine::{
    Chain, DEFAULT_TTL_SECONDS, Name, PassportTerms, Request, TemplateRef, Widening, digest,
    find_widenings,
};
use uuid::Uuid;

use super::caller::{ActivePrincipal, Caller};
use super::entries::receipt_for;
use super::input::{CredentialFree, flat_scope, limited_text, project_name};
use super::permissions::{ME, Permission, resolve_principal};
use super::{Error, RecordedCommand, Result, Service};
use crate::credentials::proof::thumbprint_of;
use crate::store::entries;

const MAX_FINDINGS: usize = 20;

/// A passport with the entry that issued it.
struct RecordedPassport {
    chain: Arc<Chain>,
    index: u64,
    receipt: String,
    /// An earlier request with the same idempotency key made it.
    is_repeat: bool,
}

/// Issues a root passport if a principal calls, and delegates if a passport does.
pub(crate) async fn issue(
    service: &Service,
    caller: Caller,
    asked: CredentialFree<NewPassport>,
    idempotency_key: Option<&str>,
) -> Result<IssuedPassport> {
    issue_with_id(service, caller, asked.into_inner(), idempotency_key, Uuid::now_v7()).await
}

/// Works like [`issue`], with an id that comes from the secret `seed`. A repeat of the request with
/// that seed gives the same passport, however long after an idempotency key would be forgotten.
pub(crate) async fn issue_once(
    service: &Service,
    caller: Caller,
    asked: CredentialFree<NewPassport>,
    seed: &[u8; 32],
) -> Result<IssuedPassport> {
    let asked = asked.into_inner();
    let bytes: [u8; 16] =
        digest(&(seed, "passport", &asked)).first_chunk().copied().unwrap_or_default();
    let id = uuid::Builder::from_random_bytes(bytes).into_uuid();
    match service.chains.index_of(id).await? {
        Some(index) => with_token(service, issued_before(service, id, index).await?, Vec::new()),
        None => issue_with_id(service, caller, asked, Some(&id.to_string()), id).await,
    }
}

async fn issue_with_id(
    service: &Service,
    caller: Caller,
    mut asked: NewPassport,
    idempotency_key: Option<&str>,
    id: Uuid,
) -> Result<IssuedPassport> {
    let keyed = idempotency_key.map(|key| KeyedRequest {
        key: caller.idempotency_key("issuance", key),
        request: digest(&asked),
    });
    let team = asked.team.clone().map(Name::try_from).transpose().map_err(Error::invalid)?;
    let (human, outer_links) =
        authority_for(service, &caller, asked.on_behalf_of.as_deref(), team.as_ref()).await?;
    if asked.project.is_some() && caller.require_passport().is_ok() {
        return Err(Error::invalid("a child has its root passport's project; leave `project` out"));
    }
    let template = fill_from_template(service, &caller, human, team.as_ref(), &mut asked).await?;
    let is_ready_made = asked.preset.is_some() || template.is_some();
    let may_be_wider = asked.intersect || is_ready_made;

    let parent = caller.require_passport().ok().cloned();
    let now = service.clock.now();
    // A short request can name a long template, so compiling the scope waits for a turn too.
    let review = move || -> Result<_> {
        let (terms, flat) = terms_of(asked, now)?;
        let parents = parent.as_deref().map(Chain::links).unwrap_or_default();
        let earlier = [outer_links.links(), parents].concat();
        let findings = match is_ready_made {
            true => Vec::new(),
            false => lint_as_written(&flat, &earlier, SearchEffort::Brief).findings,
        };
        Ok((find_widenings(terms.scope(), &earlier), findings, terms))
    };
    let (widenings, findings, mut terms) = service.off_thread(review).await??;
    terms.team = team;
    terms.provenance.template = template;
    let mut warnings: Vec<Warning> = widenings.into_iter().map(warning_of_widening).collect();
    if let Some(Warning { message, example, .. }) = warnings.first().filter(|_| !may_be_wider) {
        return Err(Error::ScopeTooWide { message: message.clone(), example: example.clone() });
    }
    warnings.extend(warnings_of_findings(findings));

    let issuance = Box::new(Issuance { id, terms, keyed });
    let command = match caller {
        Caller::Principal(issuer) => Command::Issue { by: issuer.key_holder(), human, issuance },
        Caller::Agent(parent) => Command::Delegate { parent, issuance },
    };
    with_token(service, record(service, command).await?, warnings)
}

/// Issues a root passport on the terms of an earlier one, whose budgets it shares.
pub(crate) async fn renew(
    service: &Service,
    caller: &ActivePrincipal,
    id: Uuid,
    asked: CredentialFree<RenewRequest>,
    idempotency_key: Option<&str>,
) -> Result<IssuedPassport> {
    let asked = asked.into_inner();
    let keyed = idempotency_key.map(|key| KeyedRequest {
        key: Caller::Principal(caller.clone()).idempotency_key("renewal", key),
        request: digest(&(id, &asked)),
    });
    let by = caller.key_holder();
    let old = service.chains.by_id(id).await?.ok_or_else(|| Error::not_found("passport"))?;
    let rows = RequiredRow::of_chain(&old).chain([RequiredRow::Principal(by.id)]).collect();
    service.load_state(rows).await?.may_renew(by, &old)?;

    let issued_in = service.chains.index_of(id).await?.context("a passport is missing")?;
    let stored = entries::find(&service.store, issued_in).await?;
    let oap = stored.context("an issuance's entry is missing")?.details.remove("oap");
    let mut ttl_seconds = asked.ttl_seconds.or(Some(old.holder().lifetime_seconds()));
    // A passport that was made from a document does not outlast it.
    let now = service.clock.now();
    oap.as_ref().map(|document| scope_of_oap(document, now, &mut ttl_seconds)).transpose()?;
    let mut terms = PassportTerms::renewing(old.holder(), ttl_seconds)?;
    terms.oap = oap;
    let issuance = Box::new(Issuance { id: Uuid::now_v7(), terms, keyed });
    let renewed = record(service, Command::Renew { by, old, issued_in, issuance }).await?;
    with_token(service, renewed, Vec::new())
}

/// Records a command that issues a passport, and signs that passport's token.
pub(super) async fn issue_by(service: &Service, command: Command) -> Result<IssuedPassport> {
    with_token(service, record(service, command).await?, Vec::new())
}

fn with_token(
    service: &Service,
    RecordedPassport { chain, index, receipt, is_repeat }: RecordedPassport,
    warnings: Vec<Warning>,
) -> Result<IssuedPassport> {
    let passport = chain.holder();
    Ok(IssuedPassport {
        id: passport.id,
        token: service.keys().passport.sign(&chain, &service.public_url)?,
        human: passport.human,
        agent: passport.agent.to_string(),
        parent: passport.parent,
        expires_at: passport.expires_at,
        max_depth: passport.max_depth,
        team: passport.provenance.team.as_ref().map(|team| team.name.to_string()),
        template: passport.provenance.template.as_ref().map(|used| used.name.to_string()),
        template_version: passport.provenance.template.as_ref().map(|used| used.version),
        warnings,
        index,
        receipt,
        repeat: is_repeat,
    })
}

/// Returns the human behind a new passport, with their policy and ceiling.
///
/// A caller that may not issue is turned away here, before its scope is looked at.
async fn authority_for(
    service: &Service,
    caller: &Caller,
    on_behalf_of: Option<&str>,
    team: Option<&Name>,
) -> Result<(Uuid, OuterLinks)> {
    match (caller, on_behalf_of) {
        (Caller::Agent(_), Some(_)) => Err(Error::Forbidden(
            "a passport delegates for its own human; leave `on_behalf_of` out",
        )),
        (Caller::Agent(parent), None) => {
            let own = parent.holder().provenance.team.as_ref().map(|team| team.name.folded());
            if team.is_some_and(|team| Some(team.folded()) != own) {
                return Err(Error::invalid(
                    "a child has its root passport's team; leave `team` out",
                ));
            }
            let state = service.load_state_of(parent).await?;
            state.may_delegate(parent, service.clock.now())?;
            service.rate_limit.admit_delegation(parent.holder().human)?;
            Ok((parent.holder().human, state.outer_links_of(parent)?))
        }
        (Caller::Principal(issuer), _) => {
            let reference = on_behalf_of.unwrap_or(ME);
            let human = resolve_principal(service, issuer, reference, Permission::IssueForOthers)
                .await?
                .ok_or_else(|| Error::unknown_principal(reference))?;
            let state = service
                .load_state(vec![
                    RequiredRow::Principal(issuer.id),
                    RequiredRow::Principal(human),
                    RequiredRow::Memberships(human),
                ])
                .await?;
            match state.may_issue(issuer.key_holder(), human) {
                Err(Refusal::NotFound(_)) => return Err(Error::unknown_principal(reference)),
                other => other?,
            }
            let team = state.choose_team(human, team)?.map(|team| team.id);
            let rows = vec![RequiredRow::Principal(human), RequiredRow::of_outer_links(team)];
            Ok((human, service.load_state(rows).await?.outer_links_in(human, team)?))
        }
    }
}

/// Puts the scope of the template that `asked` names, if any, in its place. The engine checks the
/// version, the team and the lifetime again.
async fn fill_from_template(
    service: &Service,
    caller: &Caller,
    human: Uuid,
    team: Option<&Name>,
    asked: &mut NewPassport,
) -> Result<Option<TemplateRef>> {
    let Some(name) = asked.template.take() else { return Ok(None) };
    if caller.require_passport().is_ok() {
        return Err(Error::invalid("only a root passport comes from a template; give a `scope`"));
    }
    if asked.scope.is_some() || asked.preset.is_some() || asked.oap.is_some() {
        return Err(Error::invalid(
            "a template gives the scope; leave `scope`, `preset` and `oap` out",
        ));
    }
    let rows = vec![RequiredRow::Memberships(human), WorkloadRow::Template(name.clone()).into()];
    let state = service.load_state(rows).await?;
    let team = state.choose_team(human, team)?;
    let (template, terms) = state.template_for(&name, team.as_ref().map(|team| &team.name))?;
    asked.scope = Some(terms.scope.clone());
    asked.ttl_seconds.get_or_insert(terms.within_lifetime(DEFAULT_TTL_SECONDS.into()));
    Ok(Some(TemplateRef { name: template.name.clone(), version: template.version }))
}

fn terms_of(asked: NewPassport, now: Time) -> Result<(PassportTerms, FlatScope)> {
    let agent = asked.agent.try_into().map_err(Error::invalid)?;
    let purpose = limited_text("purpose", asked.purpose)?;
    let mut ttl_seconds = asked.ttl_seconds;
    let mut values = asked.params.unwrap_or_default();
    let source = match (asked.scope, asked.preset, asked.workspace, &asked.oap) {
        (Some(scope), None, workspace, None) => {
            add_workspace(&mut values, workspace, &scope)?;
            scope
        }
        (None, Some(preset), Some(workspace), None) => {
            procura_engine::preset_scope(preset, &workspace).map_err(Error::invalid)?
        }
        (None, None, None, Some(document)) => scope_of_oap(document, now, &mut ttl_seconds)?,
        _ => {
            return Err(Error::invalid(
                "give one of `scope`, `preset` with `workspace`, `template` and `oap`",
            ));
        }
    };
    let flat = flat_scope(source, &values)?;
    flat.scope.require_unshared()?;
    let mut terms =
        PassportTerms::new(agent, purpose, flat.scope.clone(), ttl_seconds, asked.max_depth)?;
    let thumbprint = |key| {
        thumbprint_of(key).ok_or_else(|| {
            Error::invalid(
                "`holder_key` must be a public JWK (Ed25519, P-256, P-384 or RSA) or its SHA-256 thumbprint",
            )
        })
    };
    terms.holder_key = asked.holder_key.as_ref().map(thumbprint).transpose()?;
    terms.oap = asked.oap;
    terms.project = asked.project.map(project_name).transpose()?;
    Ok((terms, flat))
}

fn add_workspace(values: &mut Object, workspace: Option<String>, scope: &Json) -> Result<()> {
    let Some(workspace) = workspace.map(Json::from) else { return Ok(()) };
    if ["extends", "params"].iter().all(|key| scope.get(key).is_none()) {
        return Err(Error::invalid(
            "`workspace` goes with a `preset`, or with a `scope` or `template` that extends one or declares it",
        ));
    }
    match values.insert(WORKSPACE_PARAM.to_owned(), workspace.clone()) {
        Some(other) if other != workspace => {
            Err(Error::invalid("`workspace` and `params.workspace` differ; give one of them"))
        }
        _ => Ok(()),
    }
}

/// Returns the scope of an Open Agent Passport, and cuts the lifetime to what the document has left.
fn scope_of_oap(document: &Json, now: Time, ttl_seconds: &mut Option<u64>) -> Result<Json> {
    let ImportedScope { scope, expires_at } = ImportedScope::of(document)?;
    if let Some(end) = expires_at {
        // One second is kept back for the time until the passport is issued.
        let left = u64::try_from((end - now).num_seconds() - 1).ok();
        let left = left.filter(|left| *left > 0).ok_or_else(|| {
            Error::invalid("the document's `expires_at` has passed; get a new one")
        })?;
        *ttl_seconds = Some(left.min(ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS.into())));
    }
    Ok(scope)
}

async fn record(service: &Service, command: Command) -> Result<RecordedPassport> {
    let RecordedCommand { reply, index, receipt, .. } = service.record(command).await?;
    match (reply, index.zip(receipt)) {
        (CommandReply::Issued(chain), Some((index, receipt))) => {
            Ok(RecordedPassport { chain, index, receipt, is_repeat: false })
        }
        (CommandReply::IssuedBefore { id, index }, _) => issued_before(service, id, index).await,
        _ => Err(Error::unexpected_reply()),
    }
}

async fn issued_before(service: &Service, id: Uuid, index: u64) -> Result<RecordedPassport> {
    let chain = service.chains.by_id(id).await?.context("an issued passport is missing")?;
    let stored = entries::find(&service.store, index).await?;
    let stored = stored.context("an issuance's entry is missing")?;
    let receipt = receipt_for(service, &stored).await?;
    Ok(RecordedPassport { chain, index, receipt, is_repeat: true })
}

pub(super) fn plain_warning(code: &str, message: impl Into<String>) -> Warning {
    let (code, message) = (code.to_owned(), message.into());
    Warning { code, message, rule: None, link: None, example: None, place: None, fix: None }
}

pub(super) fn warnings_of_findings(findings: Vec<LintFinding>) -> Vec<Warning> {
    let unaccepted = findings.into_iter().filter(|finding| finding.accepted.is_none());
    unaccepted.take(MAX_FINDINGS).map(warning_of_finding).collect()
}

fn warning_of_widening(Widening { rule, link, example, message }: Widening) -> Warning {
    Warning {
        code: "scope_too_wide".to_owned(),
        message,
        rule: Some(rule),
        link: Some(link),
        example: as_json(&example),
        place: None,
        fix: None,
    }
}

fn warning_of_finding(
    LintFinding { code, place, rule, message, example, fix, .. }: LintFinding,
) -> Warning {
    Warning {
        code: code.code().to_owned(),
        message,
        rule: Some(rule),
        link: None,
        example: as_json(&example.scenario.request),
        place: Some(place),
        fix: Some(fix),
    }
}

fn as_json(request: &Request) -> Option<Json> {
    serde_json::to_string(request).ok()?.parse().ok()
}
