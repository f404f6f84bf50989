//! Describes passports and signs decisions in the terms of Open Agent Passport.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use procura_api::Decision;
use procura_engine::json::Json;
use procura_engine::{Chain, ReasonCode};
use procura_ledger::{Hash, LogKey, canonical_json, thumbprint};
use serde_json::{Map, Value, json};

use super::{Result, Service};
use crate::store::entries;

/// A document can make its texts as long as a body, and those must not fill the cache.
const MAX_CACHED_TEXT_BYTES: usize = 256;

/// What a decision says of the document that a root passport was made from.
#[derive(Clone)]
pub(crate) struct OapPassport {
    pub owner_id: Option<String>,
    pub assurance_level: Option<String>,
    pub digest: Hash,
}

impl OapPassport {
    pub fn of(document: &Json) -> Result<Self> {
        let text = |name| document.get(name).and_then(Json::as_str).map(str::to_owned);
        let value: Value = serde_json::from_str(&document.to_string()).unwrap_or_default();
        Ok(Self {
            owner_id: text("owner_id"),
            assurance_level: text("assurance_level"),
            digest: Hash::of(&[&canonical_json(&value).map_err(anyhow::Error::from)?]),
        })
    }
}

/// Describes the document that the root passport was made from, or else its scope. An agent's own
/// say counts for nothing.
pub(crate) async fn describe(
    service: &Service,
    chain: &Chain,
    decision: Option<&Decision>,
) -> Result<OapPassport> {
    let root = chain.root().id;
    // Only an erasure changes the document, and that ends the passport. So the cache may answer
    // whenever the decision has just found the passport in force.
    if decision.is_some_and(found_in_force)
        && let Some(cached) = service.oap_passports.get(&root)
    {
        return Ok(cached);
    }
    let index = service.chains.index_of(root).await?.context("a passport is missing")?;
    let stored = entries::find(&service.store, index).await?;
    let details = stored.context("an issuance's entry is missing")?.details;
    let passport =
        OapPassport::of(details.get("oap").or(details.get("scope")).unwrap_or(&Json::Null))?;
    let texts = [&passport.owner_id, &passport.assurance_level];
    if texts.into_iter().flatten().all(|text| text.len() <= MAX_CACHED_TEXT_BYTES) {
        service.oap_passports.insert(root, passport.clone());
    }
    Ok(passport)
}

/// Adds the log key's `kid` and its `signature` to the fields of a decision.
pub(crate) fn sign(
    service: &Service,
    mut fields: Map<String, Value>,
) -> Result<Map<String, Value>> {
    let keys = service.keys();
    fields.insert("kid".to_owned(), key_id(keys.log.public()).into());
    let signature = keys.log.sign_object(&fields).map_err(anyhow::Error::from)?;
    let signature = format!("ed25519:{}", BASE64_STANDARD.encode(signature));
    fields.insert("signature".to_owned(), signature.into());
    Ok(fields)
}

/// Returns every key that has signed decisions as a JSON Web Key Set, the newest first.
pub(crate) async fn jwks(service: &Service) -> Value {
    let jwk = |key: &LogKey| {
        let x = BASE64_URL_SAFE_NO_PAD.encode(key.public_bytes());
        json!({"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": key_id(key), "x": x})
    };
    let keys = service.newest_keys().await.unwrap_or_else(|_| service.keys());
    json!({"keys": Vec::from_iter(keys.log_keys.iter().rev().map(jwk))})
}

fn found_in_force(decision: &Decision) -> bool {
    let endings = [ReasonCode::Revoked, ReasonCode::Expired, ReasonCode::PrincipalDisabled];
    !decision.reasons.iter().any(|reason| endings.contains(&reason.code))
}

fn key_id(key: &LogKey) -> String {
    format!("oap:registry:{}", thumbprint(&key.public_bytes()))
}
