//! Scopes' rules about files, reduced to path patterns. What does not reduce is rounded to the stricter side.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Circumstances;
use crate::Scope;
use crate::action::BuiltIn;
use crate::advice::name_of;
use crate::json::Json;
use crate::meter::Meter;
use crate::pattern::{Glob, Reading};
use crate::scope::{Operator, Rule};
use crate::text::excerpt;

const ACTIONS: [BuiltIn; 2] = [BuiltIn::Read, BuiltIn::Write];

type Steps = Vec<Option<Glob>>;

#[derive(Default)]
pub(super) struct Rules {
    pub patterns: Vec<Pattern>,
    /// For reading and for writing: each link's clauses.
    pub links: [Vec<Clauses>; 2],
    pub roundings: BTreeSet<String>,
}

pub(super) struct Pattern {
    pub steps: Steps,
    /// It is of a grant, or of an exception to a restriction, and so is read narrowly.
    pub opens: bool,
}

pub(super) struct Clauses {
    pub grants: Vec<Clause>,
    pub restrictions: Vec<Clause>,
    /// The patterns of all of them.
    pub patterns: Range<usize>,
}

pub(super) struct Clause {
    pub patterns: Range<usize>,
    pub exceptions: Vec<Clause>,
}

/// The scope less all that has nothing to do with files.
pub fn file_rules(scope: &Scope) -> Json {
    let (source, meter) = (scope.source(), Meter::new());
    let lists: [(&str, Vec<&Rule>); 5] = [
        ("allow", scope.allow.iter().collect()),
        ("ask", scope.ask.iter().collect()),
        ("deny", scope.deny.iter().collect()),
        ("budgets", scope.budgets.iter().map(|budget| &budget.rule).collect()),
        ("pins", scope.pins.iter().map(|pin| &pin.rule).collect()),
    ];
    Json::object(lists.map(|(key, rules)| {
        let written =
            source.get(key).and_then(Json::as_array).unwrap_or_default().iter().zip(rules);
        let is_about_files = |rule: &Rule| {
            ACTIONS.iter().any(|action| rule.folded_action.matches(action.name(), &meter))
        };
        (
            key,
            written
                .filter(|(_, rule)| is_about_files(rule))
                .map(|(text, _)| text.clone())
                .collect(),
        )
    }))
}

impl Rules {
    pub fn of(scopes: &[Scope], circumstances: Circumstances) -> Self {
        let mut rules = Self::default();
        rules.links = ACTIONS.map(|action| {
            scopes.iter().map(|scope| rules.clauses(scope, action, circumstances)).collect()
        });
        rules
    }

    fn clauses(&mut self, scope: &Scope, action: BuiltIn, circumstances: Circumstances) -> Clauses {
        let first = self.patterns.len();
        let grants = scope
            .allow
            .iter()
            .filter_map(|rule| self.clause(rule, action, Reading::Narrow))
            .collect();
        let broken =
            scope.pins.iter().filter(|pin| circumstances.state.get(&pin.name) != Some(&pin.digest));
        // A budget for every action counts the command. Only one that names files is meant to count those.
        let uncounted = scope.budgets.iter().filter(|budget| {
            budget.rule.folded_action.head().starts_with("fs")
                && !(action == BuiltIn::Write && circumstances.counts_writes)
        });
        let held = (scope.deny.iter().map(|rule| (rule, None)))
            .chain(scope.ask.iter().map(|rule| (rule, Some("the kernel cannot ask"))))
            .chain(broken.map(|pin| (&pin.rule, Some("its pin does not hold"))))
            .chain(uncounted.map(|budget| (&budget.rule, Some("the kernel cannot count"))));
        let mut restrictions = Vec::new();
        for (rule, cause) in held {
            let Some(clause) = self.clause(rule, action, Reading::Wide) else { continue };
            self.roundings.extend(cause.map(|cause| {
                format!("`{}` is taken as a denial, since {cause}.", excerpt(name_of(rule)))
            }));
            restrictions.push(clause);
        }
        Clauses { grants, restrictions, patterns: first..self.patterns.len() }
    }

    fn clause(&mut self, rule: &Rule, action: BuiltIn, reading: Reading) -> Option<Clause> {
        let opens = reading == Reading::Narrow;
        if !if opens { &rule.action } else { &rule.folded_action }
            .matches(action.name(), &Meter::new())
        {
            return None;
        }
        let all = paths_of(rule, reading).unwrap_or_else(|| {
            let taken_as = if opens { "no file" } else { "every file" };
            self.roundings.insert(format!(
                "`{}` is taken to match {taken_as}, since it is not a plain path pattern.",
                excerpt(name_of(rule))
            ));
            if opens { Vec::new() } else { vec![vec![None]] }
        });
        if opens
            && all
                .iter()
                .any(|steps| steps.first() == Some(&None) && steps.iter().any(Option::is_some))
        {
            let note = "Patterns that start with `**/` grant only in the home directory itself, and below the current one.";
            self.roundings.insert(note.to_owned());
        }
        let patterns = self.patterns.len()..self.patterns.len() + all.len();
        self.patterns.extend(all.into_iter().map(|steps| Pattern { steps, opens }));
        let opposite = if opens { Reading::Wide } else { Reading::Narrow };
        let exceptions =
            rule.exceptions.iter().filter_map(|rule| self.clause(rule, action, opposite)).collect();
        Some(Clause { patterns, exceptions })
    }
}

/// `None` if more than the path decides, or something other than patterns decides the path.
fn paths_of(rule: &Rule, reading: Reading) -> Option<Vec<Steps>> {
    let Some(args) = &rule.args else { return Some(vec![vec![None]]) };
    let (own, others): (Vec<_>, Vec<_>) =
        args.constraints().into_iter().partition(|(name, _)| *name == "path");
    let needs_more = others.iter().any(|(_, constraint)| !constraint.optional)
        || (own.is_empty() && !rule.allows_other_args);
    if reading == Reading::Narrow && needs_more {
        return None;
    }
    let Some((_, constraint)) = own.first() else { return Some(vec![vec![None]]) };
    let literal = |path: &Json| -> Option<Steps> {
        let names = path.as_str()?.strip_prefix('/')?.split_terminator('/');
        let globs = names.map(|name| Glob::new(&name.replace('*', r"\*")));
        Some(
            globs
                .map(|glob| Some(if reading == Reading::Wide { glob.folded() } else { glob }))
                .collect(),
        )
    };
    match constraint.operators.as_slice() {
        _ if constraint.max_items.is_some() => None,
        [] => Some(vec![vec![None]]),
        [Operator::Path(patterns)] => {
            Some(patterns.iter().map(|pattern| pattern.steps(reading)).collect())
        }
        [Operator::OneOf(paths, _)] => paths.iter().map(literal).collect(),
        _ => None,
    }
}
