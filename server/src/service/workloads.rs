//! Exchanges a workload's own token for a passport under a trust.
//!
//! Whoever shows a token that the trust does not admit learns only that, and not whether the trust
//! exists. The cause goes to the service's log and to the trust's `last_refusal`, for admins.

use std::sync::Arc;

use procura_api::{IssuedPassport, TrustRefusal, TrustTrial, TrustTrialRequest};
use procura_engine::json::Object;
use procura_engine::state::{Issuance, WorkloadCommand, WorkloadGrant, WorkloadRow};
use procura_engine::{Name, PassportTerms, TemplateRef, Trust};
use uuid::Uuid;

use super::authentication::{RequestProofs, proof_of, spend_proof, unauthenticated};
use super::caller::ActivePrincipal;
use super::input::{CredentialFree, flat_scope};
use super::permissions::Permission;
use super::{Error, Result, Service, issuance, trusts};
use crate::identity::provider::workloads::{SignedClaims, WorkloadTokenError};
use crate::store;

const NOT_ADMITTED: &str =
    "no trust of that name takes this token; an admin can see why with `procura trust show`";

/// Says why a token gets no passport.
struct Rejection {
    /// The trust's issuer did sign the token.
    is_signed: bool,
    claim: Option<String>,
    message: String,
}

/// `client` is the principal who passes the token on, if any does. An admin is told the cause of a
/// refusal.
pub(crate) async fn exchange(
    service: &Service,
    client: Option<&ActivePrincipal>,
    trust: &str,
    token: &str,
    request: &RequestProofs<'_>,
) -> Result<IssuedPassport> {
    let proof = proof_of(service, request)?;
    let trust =
        find(service, trust).await?.ok_or_else(|| unauthenticated(service, NOT_ADMITTED))?;
    let (grant, mut terms) = match admit(service, &trust, token).await? {
        Ok(admitted) => admitted,
        Err(rejection) => {
            report(service, &trust.name, &rejection).await;
            let is_told = client.is_some_and(|client| client.may(Permission::SetPolicy));
            let message = if is_told { rejection.message.as_str() } else { NOT_ADMITTED };
            return Err(unauthenticated(service, message));
        }
    };
    service.rate_limit.admit_delegation(trust.terms.human)?;
    if let Some(proof) = proof {
        spend_proof(service, &proof).await?;
        terms.holder_key = Some(proof.thumbprint);
    }
    let issuance = Box::new(Issuance { id: Uuid::now_v7(), terms, keyed: None });
    issuance::issue_by(service, WorkloadCommand::Exchange { grant, issuance }.into()).await
}

/// Says what would come of exchanging a token.
pub(crate) async fn test(
    service: &Service,
    caller: &ActivePrincipal,
    trust: &str,
    asked: CredentialFree<TrustTrialRequest>,
) -> Result<TrustTrial> {
    caller.require(Permission::SetPolicy)?;
    let trust = find(service, trust).await?.ok_or_else(|| Error::not_found("trust"))?;
    Ok(match admit(service, &trust, asked.into_inner().token.trim()).await? {
        Ok((_, terms)) => TrustTrial { refusal: None, scope: Some(terms.scope().source()) },
        Err(rejection) => TrustTrial { refusal: Some(rejection.view(service)), scope: None },
    })
}

async fn find(service: &Service, name: &str) -> Result<Option<Arc<Trust>>> {
    let stored = store::trusts::by_name(&mut service.store.read().await?, name).await?;
    Ok(stored.map(|stored| Arc::new(stored.trust)))
}

/// The outer error is the service's own failure, and the inner one is the token's.
async fn admit(
    service: &Service,
    trust: &Arc<Trust>,
    token: &str,
) -> Result<Result<(WorkloadGrant, PassportTerms), Rejection>> {
    let verified = service.workload_issuers.verify(&trust.terms, token, service.clock.now()).await;
    let SignedClaims { claims, expires_at } = match verified {
        Ok(signed) => signed,
        Err(error @ WorkloadTokenError::Unreachable) => return Err(Error::unavailable(error)),
        Err(error) => {
            let (is_signed, claim) = match &error {
                WorkloadTokenError::OutOfTime { claim, .. } => (true, Some(*claim)),
                WorkloadTokenError::OtherIssuer { .. } => (false, Some("iss")),
                _ => (false, None),
            };
            let claim = claim.map(str::to_owned);
            return Ok(Err(Rejection { is_signed, claim, message: error.to_string() }));
        }
    };
    let rejected = |claim, message| Ok(Err(Rejection { is_signed: true, claim, message }));
    if service.keys().redactor.finds_in(&claims) {
        return rejected(None, "a claim holds an API key or a passport".to_owned());
    }
    let values = match trust.terms.admit(&claims) {
        Ok(values) => values,
        Err(mismatch) => return rejected(Some(mismatch.claim.clone()), mismatch.to_string()),
    };
    match terms_for(service, trust, &values).await {
        Ok(terms) => {
            let grant =
                WorkloadGrant { trust: trust.clone(), claims, token_expires_at: expires_at };
            Ok(Ok((grant, terms)))
        }
        Err(error @ Error::Internal(_)) => Err(error),
        Err(error) => rejected(None, error.to_string()),
    }
}

async fn terms_for(service: &Service, trust: &Trust, values: &Object) -> Result<PassportTerms> {
    let asked = &trust.terms;
    let state = service.load_state(WorkloadRow::behind(asked).into()).await?;
    let (template, published) = state.template_behind(asked).map_err(trusts::unusable)?;
    let name = |text: &String| Name::try_from(text.clone()).map_err(Error::invalid);
    let (source, values) = (published.scope.clone(), values.clone());
    let scope = service.off_thread(move || flat_scope(source, &values)).await??.scope;
    scope.require_unshared()?;
    let ttl_seconds = published.within_lifetime(asked.lifetime_seconds());
    let mut terms = PassportTerms::new(name(&asked.agent)?, None, scope, Some(ttl_seconds), None)?;
    terms.team = asked.team.as_ref().map(name).transpose()?;
    terms.provenance.template =
        Some(TemplateRef { name: template.name.clone(), version: template.version });
    terms.provenance.trust = Some(trust.name.clone());
    Ok(terms)
}

/// Leaves no entry, so that strangers cannot fill the ledger. A token that anyone could have made
/// does not replace the trust's last refusal.
async fn report(service: &Service, trust: &Name, rejection: &Rejection) {
    if !service.rate_limit.admits_refusal_report(trust, rejection.is_signed) {
        return;
    }
    if !rejection.is_signed {
        // Its text could be anything, a credential included.
        let mut details = Object::from([("cause".to_owned(), rejection.message.as_str().into())]);
        service.keys().redactor.scrub(&mut details);
        let cause = details.remove("cause").unwrap_or_default();
        return tracing::warn!("the trust `{trust}` refused a token: {cause}");
    }
    tracing::warn!("the trust `{trust}` refused a token: {}", rejection.message);
    let noting = async {
        let mut db = service.store.write().await?;
        store::trusts::note_refusal(&mut db, trust.as_str(), &rejection.view(service)).await?;
        db.commit().await
    };
    if let Err(error) = noting.await {
        tracing::error!("a trust's refusal could not be stored: {error:#}");
    }
}

impl Rejection {
    fn view(&self, service: &Service) -> TrustRefusal {
        let (claim, message) = (self.claim.clone(), self.message.clone());
        TrustRefusal { time: service.clock.now(), claim, message }
    }
}
