//! Lets the condition of a delegated passport see all that is done under its root passport.
//!
//! The policy, the ceilings and the root passport judge every such request, so their conditions
//! mark it as a matter of course. A child's scope does not, so its delegation leaves a watcher,
//! which every later request under the root is matched against. What came before can no longer
//! change, and is read from the ledger's entries as [`EarlierMarks`].

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::memos::{Draft, MemoContent};
use super::{
    Account, AppliedCommand, CommandReply, EarlierMarks, LedgerPosition, Memo, MemoKey, Refusal,
    RequiredRow, State,
};
use crate::Request;
use crate::judge::{Mark, Marks};
use crate::model::Link;
use crate::pattern::MatchMode;
use crate::scope::{Scope, Watch};
use crate::time::Time;

const MAX_WATCHERS: usize = 256;

/// Says that some delegated passport looks for certain requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watcher {
    pub watch: Uuid,
    /// Names the passport whose scope says which requests. Of those that do, it expires last.
    pub passport: Uuid,
    /// Names the entry from which on requests leave their marks.
    pub since: u64,
    pub expires_at: Time,
    restricts: bool,
}

/// Holds a watcher with all that a check needs of it.
#[derive(Clone, Debug)]
pub struct PreparedWatcher {
    pub(super) watcher: Watcher,
    /// This is `None` once the passport's scope is erased.
    watch: Option<Watch>,
    earlier: Option<Arc<EarlierMarks>>,
}

impl Watcher {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        (self.watch, self.since) == (other.watch, other.since)
    }

    pub(super) fn watch_in(&self, links: &[Link]) -> Option<Watch> {
        links.iter().flat_map(|link| link.scope.watches()).find(|watch| watch.id == self.watch)
    }
}

impl PreparedWatcher {
    /// `scope` is that of the watcher's passport. `earlier` is needed if
    /// [`EarlierRequests::wanted_by`](super::EarlierRequests::wanted_by) says so.
    pub fn new(watcher: Watcher, scope: &Scope, earlier: Option<Arc<EarlierMarks>>) -> Self {
        Self { watcher, watch: scope.watches().find(|watch| watch.id == watcher.watch), earlier }
    }

    pub(super) fn saw_earlier(&self, watch: Uuid, values: Option<Uuid>, now: Time) -> bool {
        self.watcher.watch == watch
            && self.earlier.as_ref().is_some_and(|earlier| earlier.include(values, now))
    }

    /// Returns the request's marks for the watchers that none of its own links stands for.
    pub(crate) fn marks(all: &[Self], request: &Request, links: &[Link]) -> Marks {
        let others = Vec::from_iter(all.iter().filter(|one| one.watcher.watch_in(links).is_none()));
        if others.is_empty() {
            return Marks::default();
        }
        let watches = others.iter().filter_map(|one| one.watch.as_ref());
        let mut marks = Marks::apart(request, links, watches);
        // Another passport may have the same rule, so the erasure of this one must not lift it.
        let unknown = others.iter().filter(|one| one.watch.is_none() && one.watcher.restricts);
        marks.extend(unknown.map(|one| Mark::of_erased_watch(one.watcher.watch)));
        marks
    }
}

impl RequiredRow {
    /// Returns the row that [`State::watchers`] reads.
    pub fn of_watchers(account: Account) -> Self {
        Self::Memo(MemoKey(account.root))
    }
}

impl State {
    pub fn watchers(&self, account: Account, now: Time) -> Result<Vec<Watcher>, Refusal> {
        Draft::new(self, now).watchers(account)
    }

    /// Adds to a delegation the watchers that its new passport needs.
    pub(super) fn with_watchers(
        &self,
        mut applied: AppliedCommand,
        position: LedgerPosition,
    ) -> Result<AppliedCommand, Refusal> {
        if let CommandReply::Issued(chain) = &applied.reply {
            let child = chain.holder();
            let child = (child.id, &*child.scope, child.expires_at);
            let mut draft = Draft::new(self, position.time);
            draft.add_watchers(Account::of(chain), &chain.root().scope, child, position)?;
            applied.changes.extend(draft.into_changes());
        }
        Ok(applied)
    }
}

impl Draft<'_> {
    /// Returns the watchers that are in force under the account's root passport.
    pub fn watchers(&self, account: Account) -> Result<Vec<Watcher>, Refusal> {
        Ok(match self.get(MemoKey(account.root))? {
            Some(Memo { content: MemoContent::Watchers(all), .. }) => {
                all.iter().filter(|one| self.now < one.expires_at).copied().collect()
            }
            _ => Vec::new(),
        })
    }

    /// Adds a watcher for each watch of a new child that its root passport lacks.
    pub fn add_watchers(
        &mut self,
        account: Account,
        root: &Scope,
        (passport, scope, expires_at): (Uuid, &Scope, Time),
        position: LedgerPosition,
    ) -> Result<(), Refusal> {
        let is_new = |watch: &Watch| root.watches().all(|own| own.id != watch.id);
        let added: Vec<Watch> = scope.watches().filter(is_new).collect();
        if added.is_empty() {
            return Ok(());
        }
        let mut all = self.watchers(account)?;
        for watch in added {
            let restricts = watch.reading == MatchMode::Wide;
            let since = position.index;
            let new = Watcher { watch: watch.id, passport, since, expires_at, restricts };
            match all.iter_mut().find(|old| old.watch == watch.id) {
                Some(old) if old.expires_at < expires_at => {
                    *old = Watcher { since: old.since, ..new }
                }
                Some(_) => {}
                None => all.push(new),
            }
        }
        if all.len() > MAX_WATCHERS {
            return Err(Refusal::TooManyWatchers);
        }
        let end = all.iter().map(|one| one.expires_at.timestamp_millis()).max().unwrap_or(0);
        self.put(MemoKey(account.root), end, MemoContent::Watchers(all));
        Ok(())
    }
}
