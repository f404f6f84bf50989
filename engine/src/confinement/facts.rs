//! What follows for a path from how far each pattern has come.

use std::collections::BTreeSet;

use super::Position;
use super::clauses::{Clause, Clauses, Rules};
use crate::pattern::Glob;

/// The kernel has no way to let a file be written and not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

#[derive(Debug)]
pub struct Facts {
    /// Exactly what the links allow of a file here.
    pub file: Access,
    /// What a directory here can be given as a whole, once what is restricted below it is masked.
    pub directory: Access,
    pub may_write: bool,
    /// What the restrictions that start with a name leave, whatever is granted.
    pub unrestricted: Access,
    /// For reading and for writing.
    below: [Below; 2],
}

#[derive(Debug, Default)]
struct Below {
    may_be_restricted: Reach,
    may_be_granted: Reach,
    /// The names that granting patterns want next.
    names: BTreeSet<String>,
}

/// By what kind of pattern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    #[default]
    No,
    /// One that starts with `**/`, and so could match anywhere.
    Floating,
    Anchored,
}

const NOTHING_BELOW: Below =
    Below { may_be_restricted: Reach::No, may_be_granted: Reach::No, names: BTreeSet::new() };
pub(super) static NOTHING: Facts = Facts {
    file: Access::None,
    directory: Access::None,
    may_write: false,
    unrestricted: Access::None,
    below: [NOTHING_BELOW; 2],
};

/// What one pattern, or any of several, says of a path.
#[derive(Clone, Copy, Default)]
struct Standing {
    here: bool,
    here_by_name: bool,
    all_below: bool,
    some_below: Reach,
    /// Names below that it does not spell out.
    unnamed_below: Reach,
    /// It has come here by name, and takes new names right below.
    takes_children: bool,
}

struct View(Vec<Standing>);

impl Facts {
    pub(super) fn at(rules: &Rules, positions: &[Position]) -> Self {
        let mut view = View(vec![Standing::default(); rules.patterns.len()]);
        for &(at, passed) in positions {
            if let Some((slot, pattern)) = view.0.get_mut(at).zip(rules.patterns.get(at)) {
                *slot = slot.or(Standing::of(&pattern.steps, passed));
            }
        }
        let [reads, writes] = &rules.links;
        let allows = |links: &[Clauses]| {
            links.iter().all(|link| {
                link.grants.iter().any(|one| view.here(one))
                    && !link.restrictions.iter().any(|one| view.here(one))
            })
        };
        let is_open = |links: &[Clauses], may_create: bool| {
            let closes = |one: &Clause| {
                view.is_broad(one)
                    && !(may_create
                        && one.exceptions.iter().any(|exception| view.of(exception).takes_children))
            };
            links.iter().all(|link| {
                link.grants.iter().any(|one| view.is_broad(one))
                    && !link.restrictions.iter().any(closes)
            })
        };
        let access =
            |may_read: bool, may_write: bool| match (may_read && !reads.is_empty(), may_write) {
                (false, _) => Access::None,
                (true, false) => Access::Read,
                (true, true) => Access::Write,
            };
        let names_it = |one: &Clause| view.here(one) && view.of(one).here_by_name;
        let is_unnamed =
            |links: &[Clauses]| !links.iter().flat_map(|link| &link.restrictions).any(names_it);
        Self {
            file: access(allows(reads), allows(writes)),
            directory: access(allows(reads) && is_open(reads, false), is_open(writes, true)),
            may_write: allows(writes),
            unrestricted: access(is_unnamed(reads), is_unnamed(writes)),
            below: [reads, writes].map(|links| view.below(rules, links, positions)),
        }
    }

    /// Whether a directory here that is given `access` must be listed. Patterns that could match
    /// anywhere count only if `restrictions_float` or `grants_float`.
    pub fn must_list(&self, access: Access, restrictions_float: bool, grants_float: bool) -> bool {
        let counts =
            |reach, floats| reach == Reach::Anchored || (reach == Reach::Floating && floats);
        let has = |level| access >= level;
        self.wanting(access).any(|below| counts(below.may_be_granted, grants_float))
            || [Access::Read, Access::Write].into_iter().zip(&self.below).any(|(level, below)| {
                has(level) && counts(below.may_be_restricted, restrictions_float)
            })
    }

    /// By a pattern that has come here by name.
    pub fn is_restricted_below(&self) -> bool {
        self.below.iter().any(|below| below.may_be_restricted == Reach::Anchored)
    }

    /// The names below which more than `access` may be granted, for a directory that is not listed.
    pub fn names_to_try(&self, access: Access) -> impl Iterator<Item = &String> {
        self.wanting(access).flat_map(|below| &below.names)
    }

    fn wanting(&self, access: Access) -> impl Iterator<Item = &Below> {
        self.below.get(access as usize).into_iter()
    }
}

impl Standing {
    fn of(steps: &[Option<Glob>], passed: usize) -> Self {
        let (behind, ahead) = steps.split_at_checked(passed).unwrap_or((steps, &[]));
        let is_floating = steps.first() == Some(&None)
            && behind.iter().all(Option::is_none)
            && ahead.iter().any(Option::is_some);
        let reach = if is_floating { Reach::Floating } else { Reach::Anchored };
        let is_spelled =
            |step: &Option<Glob>| step.as_ref().is_some_and(|glob| glob.as_literal().is_some());
        Self {
            here: ahead.is_empty(),
            here_by_name: ahead.is_empty() && steps.first().is_some_and(Option::is_some),
            all_below: !ahead.is_empty() && ahead.iter().all(Option::is_none),
            some_below: if ahead.is_empty() { Reach::No } else { reach },
            unnamed_below: if ahead.first().is_none_or(is_spelled) { Reach::No } else { reach },
            takes_children: behind.last().is_some_and(Option::is_some)
                && matches!(ahead, [Some(glob)] | [Some(glob), None] if glob.as_literal().is_none()),
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            here: self.here || other.here,
            here_by_name: self.here_by_name || other.here_by_name,
            all_below: self.all_below || other.all_below,
            some_below: self.some_below.max(other.some_below),
            unnamed_below: self.unnamed_below.max(other.unnamed_below),
            takes_children: self.takes_children || other.takes_children,
        }
    }
}

impl View {
    fn of(&self, clause: &Clause) -> Standing {
        self.0
            .get(clause.patterns.clone())
            .unwrap_or_default()
            .iter()
            .fold(Standing::default(), |all, one| all.or(*one))
    }

    fn here(&self, clause: &Clause) -> bool {
        self.of(clause).here && !clause.exceptions.iter().any(|one| self.here(one))
    }

    /// Whether it matches all below, but for what a search can find.
    fn is_broad(&self, clause: &Clause) -> bool {
        self.of(clause).all_below && !clause.exceptions.iter().any(|one| self.is_broad(one))
    }

    fn below(&self, rules: &Rules, links: &[Clauses], positions: &[Position]) -> Below {
        let is_whole = |one: &Clause| {
            self.of(one).all_below
                && one.exceptions.iter().all(|exception| self.of(exception).some_below == Reach::No)
        };
        let is_possible = links.iter().all(|link| {
            link.grants.iter().any(|one| self.of(one).some_below != Reach::No)
                && !link.restrictions.iter().any(is_whole)
        });
        let mut below = Below::default();
        for (at, passed) in
            positions.iter().filter(|(at, _)| links.iter().any(|link| link.patterns.contains(at)))
        {
            let Some((pattern, standing)) = rules.patterns.get(*at).zip(self.0.get(*at)) else {
                continue;
            };
            if !pattern.opens {
                below.may_be_restricted = below.may_be_restricted.max(standing.some_below);
            } else if is_possible {
                below.names.extend(
                    pattern
                        .steps
                        .get(*passed)
                        .and_then(|step| step.as_ref()?.as_literal())
                        .map(str::to_owned),
                );
            }
        }
        if is_possible {
            // Where one link spells out all the names that it grants, no other name can pass.
            let widest = |link: &Clauses| {
                link.grants.iter().map(|one| self.of(one).unnamed_below).max().unwrap_or_default()
            };
            below.may_be_granted = links.iter().map(widest).min().unwrap_or_default();
        }
        below
    }
}
