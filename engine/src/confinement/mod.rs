//! What the links allow of a file tree, asked one name at a time, so that a sandbox can be laid out.
//!
//! The patterns run side by side as one automaton. Its states are kept, so a name that no pattern
//! mentions, as nearly all are, costs one lookup.

mod clauses;
mod facts;

use std::collections::{BTreeMap, HashMap, HashSet};

use self::clauses::Rules;
pub use self::clauses::file_rules;
pub use self::facts::{Access, Facts};
use crate::Scope;
use crate::meter::Meter;
use crate::pattern::{Glob, fold};

/// A pattern, and how many of its steps a path has passed.
type Position = (usize, usize);

/// Stands for a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot(usize);

pub struct Confinement {
    rules: Rules,
    states: Vec<State>,
    known: HashMap<Vec<Position>, Spot>,
}

struct State {
    positions: Vec<Position>,
    facts: Facts,
    /// What a folded name must be or match to matter here.
    literals: HashSet<String>,
    globs: Vec<Glob>,
    /// Where every other name leads.
    otherwise: Option<Spot>,
}

/// What a run is like, as far as pins and budgets care.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub state: &'a BTreeMap<String, String>,
    /// Whether each write is checked, and so charged, afterwards.
    pub counts_writes: bool,
}

impl Confinement {
    pub fn new(links: &[Scope], circumstances: Circumstances) -> Self {
        Self { rules: Rules::of(links, circumstances), states: Vec::new(), known: HashMap::new() }
    }

    /// How rules were rounded, each in a sentence.
    pub fn roundings(&self) -> impl Iterator<Item = &String> {
        self.rules.roundings.iter()
    }

    /// The paths that granting patterns start with.
    pub fn named_places(&self) -> impl Iterator<Item = String> {
        let fixed = |steps: &[Option<Glob>]| -> String {
            steps
                .iter()
                .map_while(|step| step.as_ref()?.as_literal())
                .flat_map(|name| ["/", name])
                .collect()
        };
        let opening = self.rules.patterns.iter().filter(|pattern| pattern.opens);
        opening.map(move |pattern| fixed(&pattern.steps)).filter(|path| !path.is_empty())
    }

    pub fn root(&mut self) -> Spot {
        self.intern((0..self.rules.patterns.len()).map(|pattern| (pattern, 0)).collect())
    }

    pub fn facts(&self, spot: Spot) -> &Facts {
        self.states.get(spot.0).map_or(&facts::NOTHING, |state| &state.facts)
    }

    pub fn below(&mut self, spot: Spot, name: &str) -> Spot {
        let Some(state) = self.states.get(spot.0) else { return spot };
        let (folded, meter) = (fold(name), Meter::new());
        let matters = state.literals.contains(&folded)
            || state.globs.iter().any(|glob| glob.matches(&folded, &meter));
        if let Some(next) = state.otherwise.filter(|_| !matters) {
            return next;
        }
        let advance = |&(at, passed): &Position| {
            let pattern = self.rules.patterns.get(at)?;
            match pattern.steps.get(passed)? {
                None => Some((at, passed)),
                Some(glob) => (matters
                    && glob.matches(if pattern.opens { name } else { &folded }, &meter))
                .then_some((at, passed + 1)),
            }
        };
        let positions = state.positions.iter().filter_map(advance).collect();
        let next = self.intern(positions);
        if let Some(state) = self.states.get_mut(spot.0).filter(|_| !matters) {
            state.otherwise = Some(next);
        }
        next
    }

    fn intern(&mut self, reached: Vec<Position>) -> Spot {
        let step = |(at, passed): Position| self.rules.patterns.get(at)?.steps.get(passed);
        // A `**` may stand for no name at all.
        let past_stars = |&(at, passed): &Position| {
            matches!(step((at, passed)), Some(None)).then_some((at, passed + 1))
        };
        let mut positions: Vec<Position> = reached
            .into_iter()
            .flat_map(|first| std::iter::successors(Some(first), past_stars))
            .collect();
        positions.sort_unstable();
        positions.dedup();
        if let Some(spot) = self.known.get(&positions) {
            return *spot;
        }
        let (mut literals, mut globs) = (HashSet::new(), Vec::new());
        for glob in positions.iter().filter_map(|position| step(*position)?.as_ref()) {
            match glob.as_literal() {
                Some(name) => drop(literals.insert(fold(name))),
                None => globs.extend(Some(glob.folded()).filter(|glob| !globs.contains(glob))),
            }
        }
        let (spot, facts) = (Spot(self.states.len()), Facts::at(&self.rules, &positions));
        self.known.insert(positions.clone(), spot);
        self.states.push(State { positions, facts, literals, globs, otherwise: None });
        spot
    }
}
