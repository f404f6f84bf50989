//! API keys and passport tokens: making them, recognising them, and keeping them out of storage.

pub(crate) mod api_key;
mod redact;
mod token;

pub(crate) use redact::Redactor;
pub(crate) use token::{PassportKey, TokenVerifier};
