//! Loads the engine's state from its rows, and saves the changes to it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use procura_engine::Scope;
use procura_engine::state::{
    BudgetCounter, Command, LoadedRow, Memo, MemoKey, RequiredRow, Spending, State, StateChange,
};
use procura_engine::time::Time;
use procura_ledger::Entry;
use uuid::Uuid;

use super::batch::ROWS_PER_SWEEP;
use super::columns::{scope_bytes, scope_of, signed, unsigned};
use super::connection::Connection;
use super::memo_journal::{self, MemoJournal};
use super::principals::PrincipalLookup;
use super::query::Query;
use super::unsaved_people::UnsavedPeople;
use super::{
    budgets, erasures, idempotency, memos, organisation, passports, principals, standing_approvals,
    suspensions, teams, tickets,
};
use crate::damage::LedgerDamage;

/// Holds the rows that wait for the end of their batch, which changes the same ones many times.
pub struct UnsavedRows<'a> {
    spent: HashMap<BudgetCounter, Spending>,
    memos: BTreeMap<MemoKey, Option<Memo>>,
    /// Counts the uses of each standing approval.
    uses: BTreeMap<Uuid, i64>,
    pub people: UnsavedPeople,
    journal: &'a mut MemoJournal,
}

impl<'a> UnsavedRows<'a> {
    pub fn new(journal: &'a mut MemoJournal) -> Self {
        Self {
            spent: HashMap::new(),
            memos: BTreeMap::new(),
            uses: BTreeMap::new(),
            people: UnsavedPeople::default(),
            journal,
        }
    }

    /// Writes the rows, and leaves none waiting.
    pub async fn save(&mut self, db: &mut Connection, now: Time) -> Result<()> {
        self.people.save(db).await?;
        budgets::save(db, &mut self.spent).await?;
        let uses = Vec::from_iter(std::mem::take(&mut self.uses));
        standing_approvals::count_uses(db, &uses, now).await?;
        self.journal.save(db, std::mem::take(&mut self.memos), now).await
    }
}

/// Returns the memos that a batch is known to need, and that `state` does not hold yet.
pub fn missing_memos(commands: &[Command], state: &State) -> Vec<MemoKey> {
    let mut keys = Vec::new();
    commands.iter().for_each(|command| command.add_missing_memos(state, &mut keys));
    keys
}

/// Returns a state that holds only what every command may read.
pub async fn open(db: &mut Connection) -> Result<State> {
    Ok(State::new(policy(db).await?, principals::active_admins(db).await?))
}

/// Reads the rows among `needs` that `state` does not hold yet.
pub async fn load(
    db: &mut Connection,
    state: &mut State,
    needs: Vec<RequiredRow>,
    now: Time,
) -> Result<()> {
    let mut memo_keys = Vec::new();
    for need in needs {
        if state.contains(&need) {
            continue;
        }
        state.insert(match need {
            RequiredRow::Memo(key) => {
                memo_keys.push(key);
                continue;
            }
            RequiredRow::Principal(id) => {
                LoadedRow::Principal(id, principals::find(db, PrincipalLookup::Id(id)).await?)
            }
            RequiredRow::Names => LoadedRow::Names(principals::names(db).await?),
            RequiredRow::Identity(identity) => LoadedRow::Identity(
                identity,
                principals::find(db, PrincipalLookup::KeyHash(&identity)).await?,
            ),
            RequiredRow::Revocation(id) => {
                LoadedRow::Revocation(id, passports::standing(db, id).await?)
            }
            RequiredRow::Spending(counter) => {
                LoadedRow::Spending(counter, budgets::load(db, counter).await?)
            }
            RequiredRow::Ticket(id) => LoadedRow::Ticket(id, tickets::by_id(db, id).await?),
            RequiredRow::OpenApprovals(id) => {
                LoadedRow::OpenApprovals(id, tickets::open_approvals(db, id, now).await?)
            }
            RequiredRow::Idempotency(key) => {
                LoadedRow::Idempotency(key, idempotency::load(db, key).await?)
            }
            RequiredRow::UsedApproval(allow) => {
                LoadedRow::UsedApproval(allow, tickets::used_by(db, allow).await?)
            }
            RequiredRow::Team(id) => LoadedRow::Team(id, teams::by_id(db, id).await?),
            RequiredRow::TeamNamed(folded) => {
                let team = teams::by_folded_name(db, &folded).await?;
                LoadedRow::TeamNamed(folded, team)
            }
            RequiredRow::Memberships(human) => {
                LoadedRow::Memberships(human, teams::memberships_of(db, human).await?)
            }
            RequiredRow::DefaultCeiling => {
                LoadedRow::DefaultCeiling(teams::default_ceiling(db).await?)
            }
            RequiredRow::Suspensions => {
                let in_force = suspensions::in_force(db).await?.into_iter();
                LoadedRow::Suspensions(Arc::new(in_force.map(|stored| stored.suspension).collect()))
            }
            RequiredRow::Workload(row) => {
                LoadedRow::Workload(Box::new(super::workloads::load(db, row).await?))
            }
            RequiredRow::PolicyEntry => {
                LoadedRow::PolicyEntry(super::search::policy_entry(db).await?)
            }
            RequiredRow::StandingApproval(id) => {
                LoadedRow::StandingApproval(id, standing_approvals::by_id(db, id).await?)
            }
            RequiredRow::Project(project) => {
                LoadedRow::Project(project, standing_approvals::in_force(db, project, now).await?)
            }
            RequiredRow::Report(index) => {
                LoadedRow::Reported(index, outcome_of(db, index).await?.is_some())
            }
        });
    }
    for (key, memo) in memo_journal::find(db, &memo_keys).await? {
        state.insert(LoadedRow::Memo(key, memo));
    }
    Ok(())
}

/// Works like [`load`] for the sequencer, which need not search the journal of memos.
pub async fn load_for_writing(
    db: &mut Connection,
    state: &mut State,
    needs: Vec<RequiredRow>,
    now: Time,
) -> Result<()> {
    let keys = needs.iter().filter_map(|need| match need {
        RequiredRow::Memo(key) if !state.contains(need) => Some(*key),
        _ => None,
    });
    let keys = keys.collect();
    memos::load(db, state, keys).await?;
    load(db, state, needs, now).await
}

/// Writes the change that `entry` records, or leaves it in `unsaved`.
pub async fn save(
    db: &mut Connection,
    change: &StateChange,
    entry: &Entry,
    unsaved: &mut UnsavedRows<'_>,
) -> Result<()> {
    unsaved.people.save_before(db, change).await?;
    match change {
        StateChange::Principal(principal) => {
            unsaved.people.add_principal(db, principal, entry.index).await
        }
        StateChange::Issued(chain) => passports::insert(db, chain.holder(), entry.index).await,
        StateChange::Revoked(id) => passports::revoke(db, *id, entry.time).await,
        StateChange::Spent(counter, spending) => {
            unsaved.spent.insert(*counter, spending.clone());
            Ok(())
        }
        StateChange::Memo(key, memo) => {
            unsaved.memos.insert(*key, memo.clone());
            Ok(())
        }
        StateChange::Organisation(change) => {
            organisation::save(db, change, entry, &mut unsaved.people).await
        }
        StateChange::Ticket(ticket) => tickets::save(db, ticket).await,
        StateChange::Idempotency(key, first) => idempotency::save(db, key, first).await,
        StateChange::StandingGiven(approval, terms) => {
            standing_approvals::insert(db, approval, terms, entry.time).await
        }
        StateChange::StandingRevoked(approval) => {
            standing_approvals::revoke(db, approval.id, entry.time).await
        }
        StateChange::StandingUsed(id) => {
            *unsaved.uses.entry(*id).or_default() += 1;
            Ok(())
        }
        StateChange::Workload(change) => super::workloads::save(db, change, entry.index).await,
        StateChange::Reported(index) => {
            Query::new("INSERT INTO reported (idx, outcome) VALUES ($1, $2)")
                .bind(signed(*index))
                .bind(signed(entry.index))
                .execute(db)
                .await?;
            Ok(())
        }
        StateChange::Erased(erasure) => {
            // The state is read anew after an erasure.
            unsaved.save(db, entry.time).await?;
            unsaved.journal.merge(db).await?;
            erasures::begin(db, erasure, entry).await
        }
        StateChange::Policy(scope) => {
            Query::new("UPDATE policy SET scope = $1")
                .bind(scope.as_deref().map(scope_bytes))
                .execute(db)
                .await?;
            Ok(())
        }
    }
}

pub async fn policy(db: &mut Connection) -> Result<Option<Arc<Scope>>> {
    let bytes: Option<Option<Vec<u8>>> = Query::new("SELECT scope FROM policy").value(db).await?;
    Ok(bytes.ok_or(LedgerDamage::Emptied)?.as_deref().map(scope_of).transpose()?.map(Arc::new))
}

/// Deletes some of the rows that can no longer affect a decision.
pub async fn sweep(db: &mut Connection, now: Time) -> Result<()> {
    idempotency::sweep(db, now).await?;
    memos::sweep(db, now, ROWS_PER_SWEEP).await?;
    tickets::sweep(db, now).await
}

/// Returns the index of the entry that reports on the allow in entry `index`.
pub async fn outcome_of(db: &mut Connection, index: u64) -> Result<Option<u64>> {
    let outcome = Query::new("SELECT outcome FROM reported WHERE idx = $1")
        .bind(signed(index))
        .value(db)
        .await?;
    outcome.map(unsigned).transpose()
}

/// Counts the rows of each table that decisions rest on. Of the tickets, only those that are
/// unexpired count.
pub async fn count_rows(db: &mut Connection, now: Time) -> Result<Vec<(&'static str, u64)>> {
    let mut counts = Vec::new();
    for table in ["principals", "passports", "budgets", "reported", "tickets", "standing_approvals"]
    {
        let mut query = Query::new(format!("SELECT count(*) FROM {table}"));
        if table == "tickets" {
            query.push(" WHERE expires_at > ").push_bind(now.timestamp_millis());
        }
        counts.push((table, unsigned(query.value(db).await?.unwrap_or(0))?));
    }
    Ok(counts)
}
