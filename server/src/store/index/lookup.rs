//! Walking down the index to the entries that may match.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use anyhow::Result;
use procura_api::Order;

use super::{LEVELS, Node, Progress, bucket};
use crate::store::Connection;

/// An entry must have one key of each.
pub type Terms = Vec<HashSet<u64>>;

pub enum Lead {
    /// Any entry here may match.
    All(Range<u64>),
    /// Only these may. They are in the order that was asked for.
    Some(Vec<u64>),
}

enum Step {
    /// Of one level.
    Open(Vec<Node>),
    Follow(Lead),
}

pub struct Walk {
    terms: Terms,
    order: Order,
    /// The next is last.
    ahead: Vec<Step>,
}

impl Walk {
    pub async fn new(
        db: &mut Connection,
        terms: Terms,
        range: &Range<u64>,
        order: Order,
    ) -> Result<Self> {
        let (mut steps, mut covered) = (Vec::new(), 0);
        if !terms.is_empty() {
            let progress = Progress::load(db).await?;
            for level in (0..LEVELS).rev() {
                let numbers = Node::covering(level, covered.max(range.start)).number
                    ..progress.whole_nodes(level);
                let nodes = numbers.map(|number| Node { level, number });
                steps.push(Step::Open(
                    nodes.take_while(|node| node.entries().start < range.end).collect(),
                ));
                covered = covered
                    .max(Node { level, number: progress.whole_nodes(level) }.entries().start);
            }
        }
        steps.push(Step::Follow(Lead::All(covered..range.end)));
        let mut walk = Self { terms, order, ahead: Vec::new() };
        walk.queue(steps);
        Ok(walk)
    }

    /// `range` is what is still of interest.
    pub async fn next(&mut self, db: &mut Connection, range: &Range<u64>) -> Result<Option<Lead>> {
        loop {
            let mut nodes = match self.ahead.pop() {
                None => return Ok(None),
                Some(Step::Follow(lead)) => return Ok(Some(lead)),
                Some(Step::Open(nodes)) => nodes,
            };
            nodes.retain(|node| {
                node.entries().start < range.end && range.start < node.entries().end
            });
            let found = self.members(db, nodes).await?;
            let step = |(node, members): (Node, BTreeSet<u16>)| {
                let members = members.into_iter().map(u64::from);
                if node.level > 0 {
                    return Step::Open(members.map(|member| node.child(member)).collect());
                }
                let mut indexes =
                    Vec::from_iter(members.map(|member| node.entries().start + member));
                if self.order == Order::Newest {
                    indexes.reverse();
                }
                Step::Follow(Lead::Some(indexes))
            };
            self.queue(found.into_iter().map(step).collect());
        }
    }

    /// `steps` are oldest first.
    fn queue(&mut self, mut steps: Vec<Step>) {
        if self.order == Order::Oldest {
            steps.reverse();
        }
        self.ahead.extend(steps);
    }

    /// Of each node, those that meet every term.
    async fn members(
        &self,
        db: &mut Connection,
        nodes: Vec<Node>,
    ) -> Result<Vec<(Node, BTreeSet<u16>)>> {
        let mut found: Vec<(Node, Option<BTreeSet<u16>>)> =
            nodes.into_iter().map(|node| (node, None)).collect();
        for term in &self.terms {
            let places_in =
                |node: Node| BTreeSet::from_iter(term.iter().map(|key| node.place_of(*key)));
            let rows = bucket::load(
                db,
                &Vec::from_iter(found.iter().flat_map(|(node, _)| places_in(*node))),
            )
            .await?;
            found.retain_mut(|(node, so_far)| {
                let lists = places_in(*node)
                    .into_iter()
                    .filter_map(|place| rows.get(&place))
                    .flat_map(|row| bucket::lists(row));
                let members =
                    lists.filter(|(key, _)| term.contains(key)).flat_map(|(_, members)| members);
                let members = members
                    .filter(|member| so_far.as_ref().is_none_or(|so_far| so_far.contains(member)))
                    .collect();
                !so_far.insert(members).is_empty()
            });
        }
        Ok(found.into_iter().filter_map(|(node, members)| Some((node, members?))).collect())
    }
}
