//! Reduces scopes' rules about files to path patterns. What does not reduce is rounded to the
//! stricter side.

use std::collections::BTreeSet;
use std::ops::Range;

use super::RunConditions;
use crate::Scope;
use crate::action::BuiltInAction;
use crate::advice::name_of;
use crate::json::Json;
use crate::meter::WorkMeter;
use crate::pattern::{Glob, MatchMode};
use crate::scope::{Operator, Rule};
use crate::text::excerpt;

const FILE_ACTIONS: [BuiltInAction; 2] = [BuiltInAction::Read, BuiltInAction::Write];

/// Holds a glob for each name of a path pattern, and `None` for each `**`.
type SegmentGlobs = Vec<Option<Glob>>;

#[derive(Default)]
pub(super) struct FileRules {
    pub patterns: Vec<FilePattern>,
    /// Holds each link's clauses, first for reading and then for writing.
    pub links: [Vec<LinkClauses>; 2],
    pub roundings: BTreeSet<String>,
}

pub(super) struct FilePattern {
    pub segments: SegmentGlobs,
    /// The pattern belongs to a grant, or to an exception to a restriction, and so is read
    /// narrowly.
    pub is_granting: bool,
}

/// Holds one link's rules for one action.
pub(super) struct LinkClauses {
    pub grants: Vec<RuleClause>,
    pub restrictions: Vec<RuleClause>,
    /// Spans the patterns of all the grants and restrictions.
    pub patterns: Range<usize>,
}

/// Holds one rule, as a range of [`FileRules::patterns`], with its exceptions.
pub(super) struct RuleClause {
    pub patterns: Range<usize>,
    pub exceptions: Vec<RuleClause>,
}

/// Returns the scope without all that has nothing to do with files.
pub fn file_rules(scope: &Scope) -> Json {
    let source = scope.source();
    let meter = WorkMeter::new();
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
            let mut uses = Vec::new();
            rule.add_conditions(MatchMode::Wide, &mut uses);
            let afters = uses.iter().filter_map(|one| one.condition.after.as_ref());
            afters.map(|after| &after.rule).chain([rule]).any(|rule| {
                FILE_ACTIONS
                    .iter()
                    .any(|action| rule.folded_action().matches(action.name(), &meter))
            })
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

impl FileRules {
    pub fn of(scopes: &[Scope], conditions: RunConditions) -> Self {
        let mut rules = Self::default();
        rules.links = FILE_ACTIONS.map(|action| {
            scopes.iter().map(|scope| rules.clauses(scope, action, conditions)).collect()
        });
        rules
    }

    fn clauses(
        &mut self,
        scope: &Scope,
        action: BuiltInAction,
        conditions: RunConditions,
    ) -> LinkClauses {
        let first = self.patterns.len();
        let grants = scope
            .allow
            .iter()
            .filter_map(|rule| self.clause(rule, action, MatchMode::Narrow))
            .collect();
        let broken =
            scope.pins.iter().filter(|pin| conditions.state.get(&pin.name) != Some(&pin.digest));
        // A budget for every action counts the command. Only one that names files is meant to count
        // those.
        let uncounted = scope.budgets.iter().filter(|budget| {
            budget.rule.folded_action().head().starts_with("fs")
                && !(action == BuiltInAction::Write && conditions.counts_writes)
        });
        // What the kernel lets through leaves no mark, so it must not be what a restriction looks
        // for. A rule for every action is met by the command itself.
        let unmarked = scope.conditions.iter().filter(|one| {
            one.reading == MatchMode::Wide
                && !(action == BuiltInAction::Write && conditions.counts_writes)
        });
        let unmarked = unmarked.filter_map(|one| Some(&one.condition.after.as_ref()?.rule));
        let unmarked = unmarked.filter(|rule| {
            rule.args.is_some()
                || !rule.folded_action().matches(BuiltInAction::Exec.name(), &WorkMeter::new())
        });
        let restricting =
            (scope.deny.iter().map(|rule| (rule, None)))
                .chain(scope.ask.iter().map(|rule| (rule, Some("the kernel cannot ask"))))
                .chain(broken.map(|pin| (&pin.rule, Some("its pin does not hold"))))
                .chain(unmarked.map(|rule| {
                    (rule, Some("an `after` looks for it and the kernel cannot record"))
                }))
                .chain(uncounted.map(|budget| (&budget.rule, Some("the kernel cannot count"))));
        let mut restrictions = Vec::new();
        for (rule, cause) in restricting {
            let Some(clause) = self.clause(rule, action, MatchMode::Wide) else { continue };
            self.roundings.extend(cause.map(|cause| {
                format!("`{}` is taken as a denial, since {cause}.", excerpt(name_of(rule)))
            }));
            restrictions.push(clause);
        }
        LinkClauses { grants, restrictions, patterns: first..self.patterns.len() }
    }

    fn clause(
        &mut self,
        rule: &Rule,
        action: BuiltInAction,
        mode: MatchMode,
    ) -> Option<RuleClause> {
        let is_granting = mode == MatchMode::Narrow;
        let actions = if is_granting { &rule.action } else { rule.folded_action() };
        if !actions.matches(action.name(), &WorkMeter::new()) {
            return None;
        }
        if !rule.conditions.is_empty() {
            let taken_as = if is_granting { "never" } else { "always" };
            self.roundings.insert(format!(
                "The `when` of `{}` is taken {taken_as} to hold, since the kernel cannot tell.",
                excerpt(name_of(rule))
            ));
            if is_granting {
                return None;
            }
        }
        let all = paths_of(rule, mode).unwrap_or_else(|| {
            let taken_as = if is_granting { "no file" } else { "every file" };
            self.roundings.insert(format!(
                "`{}` is taken to match {taken_as}, since it is not a plain path pattern.",
                excerpt(name_of(rule))
            ));
            if is_granting { Vec::new() } else { vec![vec![None]] }
        });
        if is_granting
            && all.iter().any(|segments| {
                segments.first() == Some(&None) && segments.iter().any(Option::is_some)
            })
        {
            let note = "Patterns that start with `**/` grant only in the home directory itself, and below the current one.";
            self.roundings.insert(note.to_owned());
        }
        let patterns = self.patterns.len()..self.patterns.len() + all.len();
        self.patterns.extend(all.into_iter().map(|segments| FilePattern { segments, is_granting }));
        let opposite = if is_granting { MatchMode::Wide } else { MatchMode::Narrow };
        let exceptions =
            rule.exceptions.iter().filter_map(|rule| self.clause(rule, action, opposite)).collect();
        Some(RuleClause { patterns, exceptions })
    }
}

/// Returns `None` if more than the path decides, or something other than patterns decides the path.
fn paths_of(rule: &Rule, mode: MatchMode) -> Option<Vec<SegmentGlobs>> {
    let Some(args) = &rule.args else { return Some(vec![vec![None]]) };
    let (own, others): (Vec<_>, Vec<_>) =
        args.constraints().into_iter().partition(|(name, _)| *name == "path");
    let needs_more = others.iter().any(|(_, constraint)| !constraint.optional)
        || (own.is_empty() && !rule.allows_other_args);
    if mode == MatchMode::Narrow && needs_more {
        return None;
    }
    let Some((_, constraint)) = own.first() else { return Some(vec![vec![None]]) };
    let literal = |path: &Json| -> Option<SegmentGlobs> {
        let names = path.as_str()?.strip_prefix('/')?.split_terminator('/');
        let globs = names.map(|name| Glob::new(&name.replace('*', r"\*")));
        Some(
            globs
                .map(|glob| Some(if mode == MatchMode::Wide { glob.folded() } else { glob }))
                .collect(),
        )
    };
    match &*constraint.operators {
        _ if constraint.max_items.is_some() => None,
        [] => Some(vec![vec![None]]),
        [Operator::Path(patterns)] => {
            Some(patterns.iter().map(|pattern| pattern.segment_globs(mode)).collect())
        }
        [Operator::OneOf(paths, _)] => paths.iter().map(literal).collect(),
        _ => None,
    }
}
