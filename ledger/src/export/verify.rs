//! Verifying an export line by line, in memory that grows only with the number of humans.

use procura_engine::json::{Json, JsonError, MAX_DEPTH, Object};
use procura_engine::text::excerpt;
use procura_engine::time::Time;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::entries::Entries;
use super::fields::Fields;
use super::write::{absorb, manifest_payload};
use super::{FORMAT, Terms};
use crate::jws::MANIFEST;
use crate::{Checkpoint, LogKey};

/// Verifies an export offline. Give it every line in order, then call [`Verifier::finish`].
pub struct Verifier {
    key: LogKey,
    rotations: u64,
    expected_nonce: Option<String>,
    line: u64,
    digest: Sha256,
    stage: Stage,
}

/// Where and why verification failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("line {line}: {cause}")]
#[non_exhaustive]
pub struct Failure {
    /// Counted from 1, blank lines included.
    pub line: u64,
    pub cause: String,
}

/// What a verified export holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The name of the log.
    pub origin: String,
    /// The key that signed the export, in the form of `log.pub`.
    pub key: String,
    /// How many handovers lead from the key that was given to that one.
    pub rotations: u64,
    pub coverage: Coverage,
    /// How many entries the export holds.
    pub entries: u64,
    /// How many entries the ledger held when the export was made.
    pub ledger_size: u64,
    /// The time of the export's last entry.
    pub last_time: Option<Time>,
    pub filter: Json,
    /// The detail fields that are given as hashes only.
    pub withheld: Vec<String>,
    pub nonce: String,
}

/// What an export proves beyond each entry being in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coverage {
    /// The whole ledger up to the export, with no gaps.
    Full,
    /// One human's entries and the system's, up to the export, with no gaps.
    OneHuman,
    /// Nothing: other entries may match the filter too.
    InclusionOnly,
}

enum Stage {
    Header,
    Entries(Box<Entries>),
    Verified(Summary),
    Failed(Failure),
}

impl Verifier {
    /// `key` must come from somewhere other than the export.
    pub fn new(key: LogKey) -> Self {
        Self {
            key,
            rotations: 0,
            expected_nonce: None,
            line: 0,
            digest: Sha256::new(),
            stage: Stage::Header,
        }
    }

    /// Also requires the nonce that the export was asked for with, which rules out an older one.
    #[must_use]
    pub fn expect_nonce(mut self, nonce: impl Into<String>) -> Self {
        self.expected_nonce = Some(nonce.into());
        self
    }

    /// Takes the next line, with or without its ending. After a failure every call fails.
    pub fn line(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.line += 1;
        let stage = std::mem::replace(&mut self.stage, Stage::Header);
        let content = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        self.stage = match stage {
            Stage::Failed(_) => stage,
            _ if content.is_empty() => stage,
            _ => self
                .step(stage, content)
                .unwrap_or_else(|cause| Stage::Failed(Failure { line: self.line, cause })),
        };
        match &self.stage {
            Stage::Failed(failure) => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    /// Nothing is proved until this succeeds.
    pub fn finish(self) -> Result<Summary, Failure> {
        let cause = match self.stage {
            Stage::Verified(summary) => return Ok(summary),
            Stage::Failed(failure) => return Err(failure),
            Stage::Header => "the file is empty",
            Stage::Entries(_) => "the file ends here with no manifest: it was cut short",
        };
        Err(Failure { line: self.line.max(1), cause: cause.to_owned() })
    }

    fn step(&mut self, stage: Stage, content: &[u8]) -> Result<Stage, String> {
        // A line wraps a request's values in two more levels than the request did.
        let line = Json::parse_nested(content, MAX_DEPTH + 2).map_err(|error| match error {
            JsonError::Syntax { column, cause, .. } => {
                format!("not valid JSON at column {column}: {cause}")
            }
            other => other.to_string(),
        })?;
        if line.get("type").and_then(Json::as_str) != Some("manifest") {
            absorb(&mut self.digest, &line);
        }
        let Json::Object(members) = line else {
            return Err("the line is not a JSON object".to_owned());
        };
        let mut fields = Fields(members);
        match (stage, fields.text("type")?.as_str()) {
            (Stage::Header, "header") => Ok(Stage::Entries(Box::new(self.header(fields)?))),
            (Stage::Header, _) => Err("an export starts with its header".to_owned()),
            (Stage::Entries(mut entries), "entry") => {
                entries.add(fields, self.line).map(|()| Stage::Entries(entries))
            }
            (Stage::Entries(entries), "manifest") => {
                self.manifest(fields, *entries).map(Stage::Verified)
            }
            (Stage::Entries(_), other) => {
                Err(format!("expected an entry or the manifest, found `{}`", excerpt(other)))
            }
            _ => Err("something was added after the manifest".to_owned()),
        }
    }

    fn header(&mut self, mut fields: Fields) -> Result<Entries, String> {
        let format = fields.value("format")?;
        if format.as_u64() != Some(FORMAT) {
            return Err(format!(
                "the export has format {}, and this procura reads format {FORMAT}",
                excerpt(&format.to_string())
            ));
        }
        if let Some(handovers) = fields.optional("handovers") {
            let handovers: Vec<String> = serde_json::from_str(&handovers.to_string())
                .map_err(|_| "`handovers` is not a list of strings")?;
            let keys = self.key.with_successors(&handovers);
            self.rotations = keys.len() as u64 - 1;
            keys.into_iter().for_each(|key| self.key = key);
        }
        let checkpoint = Checkpoint::open(&fields.text("checkpoint")?, &self.key)
            .map_err(|error| error.to_string())?;
        let mut stated = Object::new();
        for key in ["filter", "withhold", "nonce"] {
            stated.insert(key.to_owned(), fields.value(key)?);
        }
        fields.finish()?;
        let terms: Terms = serde_json::from_str(&Json::Object(stated.clone()).to_string())
            .map_err(|error| format!("the header is malformed: {}", excerpt(&error.to_string())))?;
        if self.expected_nonce.as_ref().is_some_and(|nonce| *nonce != terms.nonce) {
            return Err(format!(
                "the nonce is `{}`, so this is not the export that you asked for",
                excerpt(&terms.nonce)
            ));
        }
        Ok(Entries::new(checkpoint, terms, stated))
    }

    fn manifest(&mut self, mut fields: Fields, entries: Entries) -> Result<Summary, String> {
        let payload = self
            .key
            .open_jws(&fields.text("jws")?, MANIFEST)
            .map_err(|error| format!("the manifest is invalid: {error}"))?;
        fields.finish()?;
        entries.require_closed()?;
        let signed = Json::parse_nested(&payload, MAX_DEPTH)
            .map_err(|error| format!("the manifest is invalid: {error}"))?;
        let filter = entries.stated.get("filter").cloned().unwrap_or_default();
        let found =
            manifest_payload(filter.clone(), entries.count, std::mem::take(&mut self.digest));
        if let Some(count) =
            signed.get("count").and_then(Json::as_u64).filter(|count| *count != entries.count)
        {
            return Err(format!(
                "the manifest counts {count} entries, and the file holds {}",
                entries.count
            ));
        }
        if signed != found {
            return Err("the header or an entry was changed: the lines are not those that the manifest signs".to_owned());
        }
        Ok(Summary {
            origin: self.key.origin().to_owned(),
            key: self.key.to_string(),
            rotations: self.rotations,
            coverage: entries.coverage,
            entries: entries.count,
            ledger_size: entries.checkpoint.size,
            last_time: entries.last.map(|last| last.entry.time),
            filter,
            withheld: entries.terms.withhold.into_iter().collect(),
            nonce: entries.terms.nonce,
        })
    }
}
