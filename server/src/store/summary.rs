//! Counts the entries that match a filter, from the rollups where they apply.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use chrono::TimeDelta;
use procura_api::{Grouping, Tally};
use procura_engine::Verdict;
use procura_engine::state::EntryOwner;
use procura_engine::time::Time;
use uuid::Uuid;

use super::batch::power_of_two_chunks;
use super::columns::{signed, unsigned};
use super::connection::Connection;
use super::paging::{PageRequest, StoredPage};
use super::principals;
use super::query::Query;
use super::rollups::{self, Cell, CellCount, CellParts, RollupView};
use super::search::EntrySelection;

/// Holds the parts of a cell that a grouping tells apart.
#[derive(Default, PartialEq, Eq, Hash)]
struct GroupKey {
    human: Option<Uuid>,
    word: String,
    day: i64,
    subject: Option<u64>,
}

#[derive(Default)]
struct Group {
    tally: Tally,
    /// This is the largest [`CellCount::example`] of its cells.
    example: u64,
}

/// Counts entries by group. Days come in order, and other groups by their count. The page's `start`
/// is an offset.
///
/// A denial's `key` is only its action so far, since its arguments must be masked.
pub async fn summarise(
    db: &mut Connection,
    selection: EntrySelection<'_>,
    by: Grouping,
    request: PageRequest,
) -> Result<StoredPage<Tally>> {
    let is_by_agent = matches!(by, Grouping::Agent | Grouping::HumanAgent);
    let parts = CellParts {
        view: if by == Grouping::Denial { RollupView::Denials } else { RollupView::Entries },
        reads_details: matches!(by, Grouping::Denial | Grouping::Code),
        reads_passports: is_by_agent,
    };
    let mut groups = HashMap::<GroupKey, Group>::new();
    let mut count = |cell: Cell, count: CellCount| {
        for key in keys_of(&cell, by) {
            let group = groups.entry(key).or_default();
            add(&mut group.tally, &cell, count.entries);
            group.example = group.example.max(count.example);
        }
    };
    rollups::count(db, selection, parts, &mut count).await?;

    let examples = groups.values().filter(|_| is_by_agent).map(|group| group.example);
    let examples = Vec::from_iter(examples);
    let agents = agent_names(db, &examples).await?;
    let mut all = Vec::from_iter(groups.into_iter().map(|(key, group)| {
        let agent = agents.get(&group.example).cloned();
        labelled(key, group, by, agent.unwrap_or_default())
    }));
    all.sort_unstable_by(|a, b| rank(a, by).cmp(&rank(b, by)));
    let end = request.start.saturating_add(request.limit as u64);
    let next = (end < all.len() as u64).then_some(end);
    let skipped = request.start.try_into().unwrap_or(usize::MAX);
    let mut items = Vec::from_iter(all.into_iter().skip(skipped).take(request.limit));

    let human_of = |tally: &Tally| match by {
        Grouping::Human => tally.key.parse::<Uuid>().ok(),
        _ => tally.human,
    };
    let humans = Vec::from_iter(items.iter().filter_map(human_of));
    let names = principals::names_by_id(db, &humans).await?;
    for tally in &mut items {
        tally.name = human_of(tally).and_then(|id| names.get(&id).cloned());
    }
    Ok(StoredPage { items, next })
}

/// Counts all the selected entries as one group, which has no key.
pub async fn total(db: &mut Connection, selection: EntrySelection<'_>) -> Result<Tally> {
    let parts =
        CellParts { view: RollupView::Entries, reads_details: false, reads_passports: false };
    let mut tally = Tally::default();
    let mut count = |cell: Cell, count: CellCount| add(&mut tally, &cell, count.entries);
    rollups::count(db, selection, parts, &mut count).await?;
    Ok(tally)
}

/// Returns the groups that a cell counts in. A check with several codes counts under each.
fn keys_of(cell: &Cell, by: Grouping) -> Vec<GroupKey> {
    let word = |word: &str| GroupKey { word: word.to_owned(), ..GroupKey::default() };
    let agent = |human| cell.subject.map(|_| GroupKey { human, subject: cell.subject, ..word("") });
    Vec::from_iter(match by {
        Grouping::Human => Some(GroupKey { human: Some(cell.human), ..word("") }),
        Grouping::Agent => agent(None),
        Grouping::HumanAgent => agent(Some(cell.human)),
        Grouping::Action => cell.action().map(word),
        Grouping::Decision => cell.verdict.map(Verdict::as_str).map(word),
        Grouping::Day => Some(GroupKey { day: cell.day, ..word("") }),
        Grouping::Denial => Some(GroupKey { subject: cell.subject, ..word(&cell.action_or_kind) }),
        Grouping::Code => return cell.codes().map(word).collect(),
    })
}

fn add(tally: &mut Tally, cell: &Cell, entries: u64) {
    let those = |verdict| if cell.verdict == Some(verdict) { entries } else { 0 };
    tally.count += entries;
    tally.allow += those(Verdict::Allow);
    tally.ask += those(Verdict::Ask);
    tally.deny += those(Verdict::Deny);
    if cell.is_observed {
        tally.observed_ask += those(Verdict::Ask);
        tally.observed_deny += those(Verdict::Deny);
    }
}

fn labelled(key: GroupKey, Group { tally, example }: Group, by: Grouping, agent: String) -> Tally {
    match by {
        Grouping::Human => {
            let human = key.human.filter(|id| !id.is_nil());
            Tally { key: human.map_or(EntryOwner::System, EntryOwner::Human).to_string(), ..tally }
        }
        Grouping::Agent | Grouping::HumanAgent => Tally { key: agent, human: key.human, ..tally },
        Grouping::Day => {
            let since = TimeDelta::try_days(key.day).unwrap_or_default();
            let day = Time::UNIX_EPOCH.checked_add_signed(since).unwrap_or_default();
            Tally { key: day.date_naive().to_string(), ..tally }
        }
        Grouping::Denial => {
            Tally { action: Some(key.word.clone()), key: key.word, newest: Some(example), ..tally }
        }
        Grouping::Action | Grouping::Decision | Grouping::Code => Tally { key: key.word, ..tally },
    }
}

/// No two groups rank alike, so that pages neither miss nor repeat one.
fn rank(tally: &Tally, by: Grouping) -> impl Ord {
    let count = if by == Grouping::Day { 0 } else { tally.count };
    (Reverse((count, tally.newest)), tally.key.as_str(), tally.human)
}

/// Maps the index of each passport to the name of its agent.
async fn agent_names(db: &mut Connection, indexes: &[u64]) -> Result<HashMap<u64, String>> {
    let mut names = HashMap::new();
    for chunk in power_of_two_chunks(indexes) {
        let mut query = Query::new("SELECT idx, agent FROM passports WHERE idx");
        query.push_in(chunk.iter().map(|index| signed(*index)));
        for (index, name) in query.all::<(i64, String)>(db).await? {
            names.insert(unsigned(index)?, name);
        }
    }
    Ok(names)
}
