//! Indexes a list of rules, so that most need not be matched.

use std::sync::Arc;

use super::{MatchContext, Operator, Rule};
use crate::action::BuiltInAction;
use crate::meter::WorkMeter;
use crate::pattern::{PathPattern, Prefilter};
use crate::shell::CommandPattern;

/// Holds a list of rules, with those that can match each built-in action picked out beforehand,
/// since one shell line asks about many effects.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(super) all: Box<[Arc<Rule>]>,
    /// Holds a run of indexes into `all` for each of [`BuiltInAction::ALL`].
    picked: Box<[(Prefilter, u16)]>,
    /// Says where each run starts in `picked`, and where the last ends.
    starts: [u16; BuiltInAction::ALL.len() + 1],
}

impl Rules {
    pub fn new(all: Vec<Rule>) -> Self {
        let meter = WorkMeter::new();
        let mut picked = Vec::new();
        let mut starts = [0; BuiltInAction::ALL.len() + 1];
        for (built_in, end) in BuiltInAction::ALL.into_iter().zip(starts.iter_mut().skip(1)) {
            for (at, rule) in (0..).zip(&all) {
                if rule.folded_action().matches(built_in.name(), &meter) {
                    picked.push((prefilter_of_rule(rule, built_in).unwrap_or_default(), at));
                }
            }
            // A scope has 2,000 rules at most.
            *end = picked.len() as u16;
        }
        Self { all: all.into_iter().map(Arc::new).collect(), picked: picked.into(), starts }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Rule> + DoubleEndedIterator + Clone {
        self.all.iter().map(|rule| &**rule)
    }

    /// Returns the rules in order, leaving out those that are surely for another action, and most
    /// of those for other paths and programs.
    pub fn matching(&self, context: &MatchContext) -> impl Iterator<Item = &Rule> + use<'_> {
        let prefilter = context.prefilter;
        let run = context.built_in.and_then(|built_in| self.run_of(built_in));
        let unindexed: &[Arc<Rule>] = if run.is_some() { &[] } else { &self.all };
        run.unwrap_or_default()
            .iter()
            .filter(move |(needed, _)| needed.is_within(prefilter))
            .filter_map(|(_, at)| self.all.get(usize::from(*at)))
            .chain(unindexed)
            .map(|rule| &**rule)
    }

    /// Counts the bytes of the list itself, without its rules.
    pub(super) fn own_bytes(&self) -> usize {
        size_of_val(&*self.all) + size_of_val(&*self.picked)
    }

    fn run_of(&self, built_in: BuiltInAction) -> Option<&[(Prefilter, u16)]> {
        let slot = BuiltInAction::ALL.iter().position(|one| *one == built_in)?;
        let (start, end) = (self.starts.get(slot)?, self.starts.get(slot + 1)?);
        self.picked.get(usize::from(*start)..usize::from(*end))
    }
}

fn prefilter_of_rule(rule: &Rule, built_in: BuiltInAction) -> Option<Prefilter> {
    let constraint = rule.args.as_ref()?.get(built_in.subject())?.constraint.as_ref()?;
    match (&*constraint.operators, built_in) {
        _ if constraint.is_free || constraint.max_items.is_some() => None,
        ([Operator::Path(patterns)], BuiltInAction::Read | BuiltInAction::Write) => {
            Some(Prefilter::shared_by(patterns.iter().map(PathPattern::prefilter)))
        }
        ([Operator::Command(patterns)], BuiltInAction::Exec) => {
            Some(Prefilter::shared_by(patterns.iter().map(CommandPattern::prefilter)))
        }
        _ => None,
    }
}
