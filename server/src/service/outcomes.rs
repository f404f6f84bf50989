//! Records what came of an allow.

use anyhow::Context;
use procura_api::{Artifact, Outcome, OutcomeStatus, RecordedOutcome};
use procura_engine::Verdict;
use procura_engine::resource::digest_of;
use procura_engine::state::{self, Command};
use procura_ledger::Entry;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::caller::Caller;
use super::input::{CredentialFree, limited_text};
use super::{Error, RecordedCommand, Result, Service};
use crate::store::entries;

const MAX_ARTIFACTS: usize = 1000;
/// A short report can name a long entry, so reading one longer than this waits for a turn.
const MAX_QUICK_DETAILS_BYTES: usize = 16 << 10;

/// What a report needs of a check's details. Its arguments may be huge, and are passed over.
#[derive(Default, Deserialize)]
struct CheckDetails {
    by: Option<String>,
    prompted: Option<IgnoredAny>,
}

pub(crate) async fn report(
    service: &Service,
    caller: &Caller,
    asked: CredentialFree<Outcome>,
) -> Result<RecordedOutcome> {
    caller.require_checker()?;
    let Outcome { index, status, inputs, outputs } = asked.into_inner();
    let inputs = artifacts("inputs", inputs)?;
    let outputs = artifacts("outputs", outputs)?;
    let (mut entry, mut details) = check_at(service, index).await?;
    if let Some(first) = original_allow(&entry) {
        (entry, details) = check_at(service, first).await?;
    }
    let (Some(verdict), Some(passport)) = (entry.decision, entry.passport) else {
        return Err(Error::not_found("check"));
    };
    let outcome = state::Outcome {
        by: caller.actor(),
        index: entry.index,
        verdict,
        chain: service.chains.by_id(passport).await?.context("an entry's passport is missing")?,
        was_prompted: details.prompted.is_some(),
        service: details.by.and_then(|by| by.parse().ok()),
        is_ok: status == OutcomeStatus::Ok,
        inputs,
        outputs,
    };
    let RecordedCommand { index, receipt, .. } =
        service.record(Command::Report(Box::new(outcome))).await?;
    let (index, receipt) = index.zip(receipt).ok_or_else(Error::unexpected_reply)?;
    Ok(RecordedOutcome { index, receipt })
}

/// Returns the index of the allow that an entry repeats or redeems. However often that happens, it
/// is one act with one outcome.
pub(super) fn original_allow(entry: &Entry) -> Option<u64> {
    let is_second_use = [state::DecisionMode::Redeem, state::DecisionMode::Repeat]
        .iter()
        .any(|mode| entry.mode.as_deref() == Some(mode.as_str()));
    entry.follows.filter(|_| is_second_use && entry.decision == Some(Verdict::Allow))
}

/// Returns a check's entry and its details.
async fn check_at(service: &Service, index: u64) -> Result<(Entry, CheckDetails)> {
    let stored = entries::unparsed(&mut service.store.read().await?, index).await?;
    let stored = stored.ok_or_else(|| Error::not_found("check"))?;
    let entry = Entry::from_leaf(&stored.leaf).map_err(anyhow::Error::from)?;
    let text = stored.details.filter(|_| entry.decision.is_some());
    let is_long = text.as_ref().is_some_and(|text| text.len() > MAX_QUICK_DETAILS_BYTES);
    let parse = move || text.map(|text| serde_json::from_slice(&text)).transpose();
    let details = if is_long { service.off_thread(parse).await? } else { parse() };
    Ok((entry, details.context("a check's entry is damaged")?.unwrap_or_default()))
}

fn artifacts(field: &str, given: Vec<Artifact>) -> Result<Vec<state::Artifact>> {
    if given.len() > MAX_ARTIFACTS {
        return Err(Error::invalid(format!(
            "`{field}` lists over 1,000 items; report the digest of a manifest"
        )));
    }
    let read = |(at, Artifact { name, sha256 })| {
        let place = format!("{field}[{at}]");
        let name =
            limited_text(&format!("{place}.name"), Some(name))?.filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| Error::invalid(format!("`{place}.name` is empty; name it")))?;
        let sha256 = digest_of(&sha256).ok_or_else(|| {
            Error::invalid(format!("`{place}.sha256` must be the 64 hex digits of a SHA-256 hash"))
        })?;
        Ok(state::Artifact { name, sha256 })
    };
    given.into_iter().enumerate().map(read).collect()
}
