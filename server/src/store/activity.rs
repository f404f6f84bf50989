//! The newest checks in brief. It reads a bounded number, however large the ledger is.

use std::collections::HashMap;

use anyhow::Result;
use procura_api::Order;
use procura_engine::Verdict;
use procura_engine::time::Time;
use procura_ledger::Filter;
use uuid::Uuid;

use super::blocks::Packed;
use super::search::{self, Selection};
use super::{Connection, passports};

pub const MOST_CHECKS: usize = 20_000;

pub struct Activity {
    /// Newest first.
    pub checks: Vec<(Time, Verdict)>,
    /// Each agent's name and checks, and how many of those were denied.
    pub agents: HashMap<String, [usize; 2]>,
}

pub async fn recent(db: &mut Connection, filter: &Filter) -> Result<Activity> {
    let (mut checks, mut by_passport) = (Vec::new(), HashMap::<Uuid, [usize; 2]>::new());
    let note = |_, time: Time, packed: &Packed| {
        let verdicts = [Verdict::Allow, Verdict::Ask, Verdict::Deny];
        let verdict = verdicts.into_iter().find(|one| packed.decision == Some(one.as_str()));
        checks.extend(verdict.map(|verdict| (time, verdict)));
        if let Some((verdict, passport)) = verdict.zip(packed.passport) {
            let [all, denied] = by_passport.entry(passport).or_default();
            (*all, *denied) = (*all + 1, *denied + usize::from(verdict == Verdict::Deny));
        }
        Ok(checks.len() < MOST_CHECKS)
    };
    search::visit(db, Selection::of(filter), u64::MAX, Order::Newest, note).await?;
    let mut names = passports::agents(db, &Vec::from_iter(by_passport.keys().copied())).await?;
    let mut agents = HashMap::<String, [usize; 2]>::new();
    for (passport, [more, more_denied]) in by_passport {
        let [all, denied] = agents.entry(names.remove(&passport).unwrap_or_default()).or_default();
        (*all, *denied) = (*all + more, *denied + more_denied);
    }
    Ok(Activity { checks, agents })
}
