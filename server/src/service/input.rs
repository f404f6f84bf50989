//! What input must satisfy before any of it is stored.

use std::sync::Arc;

use procura_engine::json::{Json, MAX_DEPTH, Object};
use procura_engine::template::{FlatScope, flatten_scope, refuse_files};
use procura_engine::{Name, Scope};
use serde::Serialize;

use super::{Error, Result, Service};

const MAX_TEXT_CHARS: usize = 2000;
const MAX_PROJECT_CHARS: usize = 4096;

/// Input that holds no API key or passport. Operations that store their input as it is take this.
pub(crate) struct CredentialFree<T>(T);

impl<T> CredentialFree<T> {
    pub fn new(service: &Service, input: T) -> Result<Self>
    where
        T: Serialize,
    {
        let encoded = serde_json::to_vec(&input).map_err(anyhow::Error::from)?;
        Self::parsed_from(service, strict_json(&encoded)?, || Ok(input))
    }

    /// Looks through `source` before `parse` reads it, so that no error repeats a credential.
    pub fn parsed_from(
        service: &Service,
        source: Json,
        parse: impl FnOnce() -> Result<T>,
    ) -> Result<Self> {
        if service.keys().redactor.finds_in(&source) {
            return Err(Error::invalid(
                "the body holds an API key or a passport, which is never stored; take it out",
            ));
        }
        drop(source);
        parse().map(Self)
    }

    pub(super) fn into_inner(self) -> T {
        self.0
    }
}

/// Parses JSON, and refuses the duplicate keys and the deep nesting that serde lets through.
pub(crate) fn strict_json(bytes: &[u8]) -> Result<Json> {
    Json::parse_nested(bytes, MAX_DEPTH).map_err(|error| Error::InvalidJson(error.to_string()))
}

/// Bounds free text, such as a purpose or a reason.
pub(super) fn limited_text(field: &str, text: Option<String>) -> Result<Option<String>> {
    match text {
        Some(text) if text.chars().count() > MAX_TEXT_CHARS => {
            Err(Error::invalid(format!("`{field}` is over 2,000 characters; shorten it")))
        }
        text => Ok(text),
    }
}

pub(super) fn project_name(text: String) -> Result<String> {
    if text.trim().is_empty() || text.chars().count() > MAX_PROJECT_CHARS {
        return Err(Error::invalid(
            "`project` must be 1 to 4,096 characters that are not all blank, such as a repository's path",
        ));
    }
    Ok(text)
}

/// Reads the name under which a template or a trust is to be saved.
pub(super) fn saved_name(name: &str) -> Result<Name> {
    if matches!(name, "." | "..") {
        return Err(Error::invalid(format!("`{name}` cannot stand in a URL; choose another name")));
    }
    name.to_owned().try_into().map_err(Error::invalid)
}

/// Returns what a scope stands for with these values. It may extend presets, and no file.
pub(crate) fn flat_scope(source: Json, values: &Object) -> Result<FlatScope> {
    flatten_scope(source, values, &mut refuse_files)
        .map_err(|error| Error::InvalidScope(error.into()))
}

/// Reads a policy or a ceiling, whose parameters have their defaults.
pub(super) fn optional_scope(source: Option<Json>) -> Result<Option<Arc<Scope>>> {
    source.map(|source| Ok(Arc::new(flat_scope(source, &Object::new())?.scope))).transpose()
}
