//! What follows a transaction's command: the review, the checks, the applying and the outcome.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use procura_client::{Artifact, AuthorizeRequest, Client, Outcome, OutcomeStatus};
use procura_guard::sandbox::transaction::{After, Applied, Change, Journal, Transaction, recover};
use procura_guard::sandbox::{Checker, Store};

use crate::output::{self, Exit, Output};
use crate::review;
use crate::signal::unless_stopped;

/// Well within what one outcome may list.
const FILES_IN_AN_OUTCOME: usize = 1000;
const BYTES_OF_NAMES_IN_AN_OUTCOME: usize = 300_000;
const LARGEST_SHOWN: u64 = 256 << 10;

/// `index` is the entry that allowed the command.
pub async fn commit(
    transaction: &Transaction,
    store: &Store,
    checker: &Checker,
    index: u64,
    is_reviewed: bool,
    output: Output,
) -> Result<Exit> {
    let changes = transaction.changes()?;
    let check_of = |change: &Change| {
        let not_text = || {
            format!(
                "nothing was applied, since the name {} is not UTF-8 and cannot be checked",
                change.path.display()
            )
        };
        Ok(AuthorizeRequest::new("fs.write")
            .arg("path", change.path.to_str().with_context(not_text)?))
    };
    let requests = changes.iter().map(check_of).collect::<Result<Vec<_>>>()?;
    let refuse = |cause: &str, exit| {
        output.warn(&format!("Nothing was applied. {cause}"));
        Ok(exit)
    };
    if is_reviewed && !changes.is_empty() && !unless_stopped(is_agreed(&changes, output)).await? {
        return refuse("You did not agree.", Exit::Refused);
    }
    let checked = unless_stopped(checker.check(requests)).await.context("nothing was applied")?;
    if let Some(refusal) = checked.refusal().filter(|_| !changes.is_empty()) {
        return refuse(&refusal, checked.verdict().into());
    }
    let outcomes = outcomes(
        index,
        changes.iter().zip(checked.items.iter().map(|(_, decision)| decision.index)),
    );
    match transaction.apply(store, Journal { changes, outcomes })? {
        Ok(applied) => {
            let summary = format!(
                "Applied {}.",
                output::count(applied.journal.changes.len() as u64, "change", "changes")
            );
            let exit = Exit::unless_failed(!applied.warnings.is_empty());
            close(applied, Some(&checker.client), output).await?;
            output.note(&summary);
            Ok(exit)
        }
        Err(conflict) => refuse(&format!("There is a {conflict}."), Exit::Refused),
    }
}

/// Their changes were checked before they began to be applied, so this needs no service.
pub async fn complete_earlier(
    store: &Store,
    client: Option<&Client>,
    output: Output,
) -> Result<()> {
    while let Some(applied) = recover(store)? {
        output.warn("Completed an earlier transaction, which was cut short while it was applied.");
        close(applied, client, output).await?;
    }
    Ok(())
}

/// What was done stands, so a failure is told and is not fatal.
pub async fn report(client: &Client, outcomes: &[Outcome], output: Output) {
    for outcome in outcomes {
        if let Err(error) = client.report_outcome(outcome).await
            && error.code() != Some("already_reported")
        {
            return output.warn(&format!(
                "warning: the outcome of entry {} is not recorded: {error}",
                outcome.index
            ));
        }
    }
}

async fn close(applied: Applied, client: Option<&Client>, output: Output) -> Result<()> {
    applied.warnings.iter().for_each(|warning| output.warn(warning));
    if let Some(client) = client {
        report(client, &applied.journal.outcomes, output).await;
    }
    applied.close()
}

/// The command's outcome lists the files. Any for which it has no room get that of their own check.
fn outcomes<'a>(index: u64, checked: impl Iterator<Item = (&'a Change, u64)>) -> Vec<Outcome> {
    let (mut command, mut others) = (Outcome::new(index, OutcomeStatus::Ok), Vec::new());
    let (mut files, mut bytes) = (0, 0);
    for (change, own_index) in checked {
        let name = change.path.to_string_lossy();
        let digest =
            if let After::File { digest, .. } = &change.after { Some(digest) } else { None };
        if digest.is_none() && change.old_digest.is_none() {
            continue;
        }
        (files, bytes) = (files + 1, bytes + name.len());
        let mut own = Outcome::new(own_index, OutcomeStatus::Ok);
        let has_room = files <= FILES_IN_AN_OUTCOME && bytes <= BYTES_OF_NAMES_IN_AN_OUTCOME;
        let outcome = if has_room { &mut command } else { &mut own };
        outcome
            .inputs
            .extend(change.old_digest.as_ref().map(|digest| Artifact::new(name.clone(), digest)));
        outcome.outputs.extend(digest.map(|digest| Artifact::new(name, digest)));
        others.extend((!has_room).then_some(own));
    }
    [command].into_iter().chain(others).collect()
}

async fn is_agreed(changes: &[Change], output: Output) -> Result<bool> {
    changes.iter().flat_map(shown).for_each(|line| output.warn(&line));
    output.warn("Type yes to apply this.");
    let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose())
        .await??
        .unwrap_or_default();
    Ok(["y", "yes"].contains(&typed.trim().to_lowercase().as_str()))
}

fn shown(change: &Change) -> Vec<String> {
    let (path, verb) = (change.path.display(), if change.is_new() { "added" } else { "changed" });
    let text = |file: &Path| {
        fs::metadata(file)
            .ok()
            .filter(|facts| facts.len() <= LARGEST_SHOWN)
            .and_then(|_| fs::read_to_string(file).ok())
    };
    match &change.after {
        After::Gone => vec![format!("removed {path}")],
        After::Directory { mode } => vec![format!("{verb} {path}/ (mode {mode:o})")],
        After::Link { target } => vec![format!("{verb} {path} -> {}", target.display())],
        After::File { source, mode, .. } => {
            let old =
                if change.old_digest.is_some() { text(&change.path) } else { Some(String::new()) };
            let lines = old
                .zip(text(source))
                .map_or(vec!["(binary, or too large to show)".to_owned()], |(old, new)| {
                    review::differences(&old, &new)
                });
            [format!("{verb} {path} (mode {mode:o})")].into_iter().chain(lines).collect()
        }
    }
}
