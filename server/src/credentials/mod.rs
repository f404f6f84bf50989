//! API keys, passport tokens and proofs: making them, recognising them, and keeping them out of storage.

pub(crate) mod api_key;
pub(crate) mod proof;
mod redact;
mod token;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
pub(crate) use redact::Redactor;
use serde::de::DeserializeOwned;
pub(crate) use token::{AUDIENCE, Claims, PassportKey, TokenVerifier};

/// The header (0) or the claims (1) of a JWT, with no look at its signature.
pub(crate) fn part_of<T: DeserializeOwned>(token: &str, place: usize) -> Option<T> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(place)?).ok()?).ok()
}
