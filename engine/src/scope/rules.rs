use super::{Rule, Subject};
use crate::action::BuiltIn;
use crate::meter::Meter;

/// A list of rules, with those that can match each built-in action picked out beforehand, since
/// one shell line asks about many effects.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    all: Vec<Rule>,
    /// Places in `all`, for each of [`BuiltIn::ALL`] and then for any other action.
    by_action: [Vec<u16>; BuiltIn::ALL.len() + 1],
}

impl Rules {
    pub fn new(all: Vec<Rule>) -> Self {
        let meter = Meter::new();
        let by_action = std::array::from_fn(|slot| {
            let can_match = |rule: &Rule| {
                BuiltIn::ALL
                    .get(slot)
                    .is_none_or(|built_in| rule.folded_action.matches(built_in.name(), &meter))
            };
            (0..).zip(&all).filter(|(_, rule)| can_match(rule)).map(|(at, _)| at).collect()
        });
        Self { all, by_action }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Rule> {
        self.all.iter()
    }

    /// In order, all but the rules that are surely for another action.
    pub fn matching(&self, subject: &Subject) -> impl Iterator<Item = &Rule> + use<'_> {
        let slot =
            BuiltIn::ALL.iter().take_while(|built_in| Some(**built_in) != subject.built_in).count();
        self.by_action
            .get(slot)
            .into_iter()
            .flatten()
            .filter_map(|at| self.all.get(usize::from(*at)))
    }
}
