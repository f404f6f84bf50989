//! Holds the commit protocol, which decides a batch of commands and stores it in one transaction.

use std::collections::hash_map::Entry as Slot;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use procura_engine::state::{
    AppliedCommand, Command, CommandReply, EntryOwner, EntryRecord, LedgerPosition, LoadedRow,
    Refusal, State,
};
use procura_engine::time::Time;
use procura_ledger::{DetailsSecret, Hash, LedgerHeads, SealedEntry};
use uuid::Uuid;

use crate::damage::LedgerDamage;
use crate::keys::ServiceKeys;
use crate::log::ledger::Ledger;
use crate::store::memo_journal::MemoJournal;
use crate::store::state::UnsavedRows;
use crate::store::unsaved_people::UnsavedPeople;
use crate::store::{self, Connection};

const MAX_CACHED_ROWS: usize = 200_000;
/// An entry adds at most two rows that expire, so sweeping this often keeps up with any load.
const ENTRIES_BETWEEN_SWEEPS: u64 = 512;

/// Keeps mutable rows from one commit to the next. They are valid only while the ledger's head is
/// the one in `heads`.
pub(crate) struct SequencerCache {
    state: State,
    heads: LedgerHeads,
    journal: MemoJournal,
}

/// Holds the write lock, with the rows and keys that are in force under it.
pub(super) struct OpenCommit {
    db: Connection,
    keys: Arc<ServiceKeys>,
    cache: SequencerCache,
}

/// A command whose entry, if it has one, is durable.
pub(crate) struct CommittedCommand {
    /// Holds the entry's index and leaf.
    pub entry: Option<(u64, Vec<u8>)>,
    pub reply: CommandReply,
    /// Holds the keys in force at the command's place in the ledger.
    pub keys: Arc<ServiceKeys>,
}

/// Says what a refusal does to the other commands of a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnRefusal {
    KeepOthers,
    /// The commit fails with a [`RefusedStep`], and stores nothing.
    RollBack,
}

/// Says which of some commands that go together was refused.
#[derive(Debug, thiserror::Error)]
#[error("{refusal}")]
pub(crate) struct RefusedStep {
    pub step: usize,
    pub refusal: Refusal,
}

impl Ledger {
    /// Commits an operator's commands, past any queue. Returns the index of the last entry.
    pub async fn record_all(
        &self,
        commands: Vec<Command>,
        successor: Option<&ServiceKeys>,
    ) -> Result<u64> {
        let (cache, _) = self.commit(None, commands, OnRefusal::RollBack, successor).await?;
        Ok(cache.heads.head.frontier.size().saturating_sub(1))
    }

    /// Decides `commands` in order and stores their entries and changes in one transaction. With
    /// a `successor`, that transaction also puts those keys in force.
    pub(super) async fn commit(
        &self,
        cache: Option<SequencerCache>,
        commands: Vec<Command>,
        on_refusal: OnRefusal,
        successor: Option<&ServiceKeys>,
    ) -> Result<(SequencerCache, Vec<Result<CommittedCommand, Refusal>>)> {
        self.finish_commit(self.begin_commit(cache).await?, commands, on_refusal, successor).await
    }

    /// Takes the write lock, and reads anew whatever another writer may have changed.
    pub(super) async fn begin_commit(&self, cache: Option<SequencerCache>) -> Result<OpenCommit> {
        self.alarm.require_not_raised()?;
        let seen = self.newest_seen();
        // From here until the commit, no other writer runs. A crash leaves nothing behind.
        let (mut db, head, keys) = self.keyring.lock(&self.store).await?;
        ensure!(
            seen.is_none_or(|(index, _)| index < head.frontier.size()),
            LedgerDamage::RolledBack
        );
        let cache = match cache {
            Some(cache) if cache.heads.head == head && cache.state.rows() < MAX_CACHED_ROWS => {
                cache
            }
            stale => {
                if let Some((index, hash)) = seen {
                    // Each leaf holds a random id, so a ledger that regrew has another one here.
                    ensure!(
                        store::entries::leaf_hashes(&mut db, index..index + 1).await? == [hash],
                        LedgerDamage::RolledBack
                    );
                }
                let journal = MemoJournal::open(&mut db, stale.is_some()).await?;
                let (known, mut chains) = stale
                    .map(|SequencerCache { heads, .. }| {
                        (Some(heads.head.frontier.size()), heads.chains)
                    })
                    .unwrap_or_default();
                let known = known.filter(|_| chains.len() < MAX_CACHED_ROWS);
                store::index::build::catch_up(&mut db, &mut chains, known, head.frontier.size())
                    .await?;
                SequencerCache {
                    state: store::state::open(&mut db).await?,
                    heads: LedgerHeads { head, chains },
                    journal,
                }
            }
        };
        Ok(OpenCommit { db, keys, cache })
    }

    /// Does the rest of [`Ledger::commit`].
    pub(super) async fn finish_commit(
        &self,
        OpenCommit { mut db, keys, cache }: OpenCommit,
        commands: Vec<Command>,
        on_refusal: OnRefusal,
        successor: Option<&ServiceKeys>,
    ) -> Result<(SequencerCache, Vec<Result<CommittedCommand, Refusal>>)> {
        ensure!(
            successor.is_none_or(|next| next.generation == keys.generation + 1),
            "someone else has just rotated the keys"
        );
        let SequencerCache { mut state, mut heads, mut journal } = cache;
        let now = self.clock.stamp(heads.head.time);
        let start = heads.head.frontier.size();

        let mut answers = Vec::with_capacity(commands.len());
        let mut entries = Vec::with_capacity(commands.len());
        let mut unsaved = UnsavedRows::new(&mut journal);
        let memos = store::state::missing_memos(&commands, &state);
        store::memos::load(&mut db, &mut state, memos).await?;
        for command in commands {
            load_rows(&mut db, &mut state, &mut heads, &mut unsaved.people, &command, now).await?;
            let position = LedgerPosition { index: heads.head.frontier.size(), time: now };
            let AppliedCommand { record, changes, reply } = match state.apply(command, position) {
                Ok(applied) => applied,
                Err(refusal) if on_refusal == OnRefusal::RollBack => {
                    return Err(RefusedStep { step: answers.len(), refusal }.into());
                }
                Err(refusal) => {
                    answers.push(Err(refusal));
                    continue;
                }
            };
            let mut entry = None;
            if let Some(mut record) = record {
                keys.redactor.scrub(&mut record.details);

                let sealed = seal(&mut db, &mut heads, record, now).await?;
                for change in &changes {
                    store::state::save(&mut db, change, &sealed.entry, &mut unsaved).await?;
                }
                entry = Some((sealed.entry.index, sealed.leaf.clone()));
                entries.push(sealed);
            }
            answers.push(Ok(CommittedCommand { entry, reply, keys: keys.clone() }));
        }

        unsaved.save(&mut db, now).await?;
        if start / ENTRIES_BETWEEN_SWEEPS != heads.head.frontier.size() / ENTRIES_BETWEEN_SWEEPS {
            store::state::sweep(&mut db, now).await?;
        }
        // A crash or an error here leaves the whole batch stored or none of it. Nobody has been
        // answered, so either is safe, as long as this cache is not used again.
        store::head::commit(db, &entries, &heads.head, successor.unwrap_or(&keys)).await?;
        if let Some(last) = entries.last() {
            self.note_seen(last.entry.index, Hash::leaf(&last.leaf));
        }
        Ok((SequencerCache { state, heads, journal }, answers))
    }
}

/// Reads the rows that `command` needs, and that are not in memory yet.
async fn load_rows(
    db: &mut Connection,
    state: &mut State,
    heads: &mut LedgerHeads,
    people: &mut UnsavedPeople,
    command: &Command,
    now: Time,
) -> Result<()> {
    // A new id has no entries and no teams. Not asking spares a large import half its statements.
    if let Command::CreatePrincipal { principal, .. } = command {
        heads.chains.entry(EntryOwner::Human(principal.id)).or_default();
        state.insert(LoadedRow::Memberships(principal.id, Vec::new()));
    }
    while let Some(needs) = Some(command.missing_from(state)).filter(|needs| !needs.is_empty()) {
        people.save(db).await?;
        Box::pin(store::state::load_for_writing(db, state, needs, now)).await?;
    }
    Ok(())
}

async fn seal(
    db: &mut Connection,
    heads: &mut LedgerHeads,
    record: EntryRecord,
    now: Time,
) -> Result<SealedEntry> {
    for owner in [record.owner, EntryOwner::System] {
        if let Slot::Vacant(slot) = heads.chains.entry(owner) {
            slot.insert(Box::pin(store::head::chain(db, owner)).await?);
        }
    }
    let id: Uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    heads
        .append(record, now, id, DetailsSecret(rand::random()))
        .context("an entry could not be sealed")
}
