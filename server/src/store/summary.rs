//! Counting the entries that match a filter.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use chrono::NaiveDate;
use procura_api::{Grouping, Order, Tally};
use procura_engine::Verdict;
use procura_engine::state::Owner;
use procura_engine::time::Time;
use uuid::Uuid;

use super::blocks::Packed;
use super::principals::{self, By};
use super::search::{self, Selection};
use super::{Connection, Slice, Window, passports};

#[derive(PartialEq, Eq, Hash)]
enum Group {
    Human(Owner),
    Passport(Uuid),
    Word(String),
    Day(NaiveDate),
}

/// All, then allow, ask and deny.
type Counts = [u64; 4];

/// Days in order, and anything else by its count. The window's start is an offset.
pub async fn summarise(
    db: &mut Connection,
    selection: Selection<'_>,
    by: Grouping,
    window: Window,
) -> Result<Slice<Tally>> {
    let mut groups = HashMap::<Group, Counts>::new();
    let count = |_, time: Time, packed: &Packed| {
        let group = match by {
            Grouping::Human => Some(Group::Human(packed.owner())),
            Grouping::Agent => packed.passport.map(Group::Passport),
            Grouping::Action => packed.action.map(str::to_owned).map(Group::Word),
            Grouping::Decision => packed.decision.map(str::to_owned).map(Group::Word),
            Grouping::Day => Some(Group::Day(time.date_naive())),
        };
        let is = |verdict: Verdict| u64::from(packed.decision == Some(verdict.as_str()));
        if let Some(group) = group {
            add(
                groups.entry(group).or_default(),
                [1, is(Verdict::Allow), is(Verdict::Ask), is(Verdict::Deny)],
            );
        }
        Ok(true)
    };
    search::visit(db, selection, 0, Order::Oldest, count).await?;

    let ids = Vec::from_iter(
        groups
            .keys()
            .filter_map(|group| if let Group::Passport(id) = group { Some(*id) } else { None }),
    );
    let (agents, mut named) =
        (passports::agents(db, &ids).await?, BTreeMap::<String, Counts>::new());
    for (group, counts) in groups {
        let key = match group {
            Group::Human(owner) => owner.to_string(),
            Group::Passport(id) => agents.get(&id).cloned().unwrap_or_default(),
            Group::Word(word) => word,
            Group::Day(day) => day.to_string(),
        };
        add(named.entry(key).or_default(), counts);
    }
    let mut all = Vec::from_iter(named);
    if by != Grouping::Day {
        all.sort_by_key(|(_, [count, ..])| Reverse(*count));
    }
    let end = window.start.saturating_add(window.limit as u64);
    let mut slice = Slice { items: Vec::new(), next: (end < all.len() as u64).then_some(end) };
    for (key, [count, allow, ask, deny]) in
        all.into_iter().skip(window.start.try_into().unwrap_or(usize::MAX)).take(window.limit)
    {
        let name = match key.parse().ok().filter(|_| by == Grouping::Human) {
            Some(id) => principals::find(db, By::Id(id)).await?.map(|human| human.name.to_string()),
            None => None,
        };
        slice.items.push(Tally { key, name, count, allow, ask, deny });
    }
    Ok(slice)
}

fn add(counts: &mut Counts, more: Counts) {
    counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
}
