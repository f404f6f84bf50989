//! Implements the scope language: it parses a scope, and matches its rules against effects.

mod amount;
mod arguments;
mod budget;
mod condition;
mod constraint;
mod context;
mod effect;
mod examples;
mod hours;
mod inclusion;
mod members;
mod node;
mod operator;
mod parse;
mod parse_condition;
mod parse_constraint;
mod parse_limits;
mod parse_rule;
mod pool;
mod preset;
mod rule;
mod rule_list;
mod standing_rules;
pub mod template;
mod value;

pub use self::amount::Amount;
use self::arguments::{Argument, Arguments};
pub(crate) use self::arguments::{ArgumentMismatch, values_of};
pub(crate) use self::budget::{Budget, Period};
pub(crate) use self::condition::{
    After, Assumed, Circumstances, Condition, ConditionUse, Doubted, Favourable, Unmet, Watch,
};
pub(crate) use self::constraint::Constraint;
pub(crate) use self::context::MatchContext;
pub(crate) use self::effect::{Effect, EffectTarget};
pub(crate) use self::examples::insert_nested;
pub(crate) use self::hours::{Hours, Zone};
pub(crate) use self::members::{EffectArgs, Members};
pub use self::node::ScopeError;
pub(crate) use self::operator::Operator;
pub use self::pool::ScopePool;
pub use self::preset::{PresetError, preset_scope};
pub(crate) use self::rule::{Rule, RuleMismatch};
pub(crate) use self::rule_list::Rules;
pub use self::standing_rules::StandingRules;
pub(crate) use self::value::comparable;
use crate::json::Json;
use crate::language::Language;
use crate::meter::WorkMeter;
use crate::pattern::{Glob, MatchMode};
use crate::{Request, Verdict};

/// Lists the codes that a scope's `accept` may name. They are those of the linter's findings.
pub(crate) const FINDING_CODES: [&str; 9] = [
    "open_allow",
    "interpreter",
    "dead_rule",
    "shadowed_rule",
    "misspelt_action",
    "own_configuration",
    "secrets_and_network",
    "unbudgeted_amount",
    "unreported_outcome",
];

/// Holds a valid scope, ready for matching.
#[derive(Clone, Debug)]
pub struct Scope {
    /// This is kept as text, since a tree of it would take more memory than all the rules.
    source: Box<str>,
    pub(crate) language: Language,
    pub(crate) allow: Rules,
    pub(crate) ask: Rules,
    pub(crate) deny: Rules,
    pub(crate) otherwise: Verdict,
    pub(crate) budgets: Box<[Budget]>,
    pub(crate) pins: Box<[Pin]>,
    /// Holds each condition of the rules and their exceptions, once for each way that it is read.
    pub(crate) conditions: Box<[ConditionUse]>,
    /// Holds the arguments that a `command` operator names: the rule's folded action, and the
    /// dotted name.
    pub(crate) line_arguments: Box<[(Glob, String)]>,
}

/// Says what a request must report in `state` if one of its effects matches `rule`.
#[derive(Clone, Debug)]
pub(crate) struct Pin {
    pub rule: Rule,
    pub name: String,
    pub digest: String,
}

impl Scope {
    /// Returns the scope `{}`, which allows nothing.
    pub(crate) fn nothing() -> Self {
        Self {
            source: "{}".into(),
            language: Language::CURRENT,
            allow: Rules::new(Vec::new()),
            ask: Rules::new(Vec::new()),
            deny: Rules::new(Vec::new()),
            otherwise: Verdict::Deny,
            budgets: Box::default(),
            pins: Box::default(),
            conditions: Box::default(),
            line_arguments: Box::default(),
        }
    }

    /// Returns the scope as it was submitted.
    pub fn source(&self) -> Json {
        // It was written from a value that parsed.
        Json::parse_nested(self.source.as_bytes(), usize::MAX).unwrap_or_default()
    }

    /// Returns [`Scope::source`] in its exact encoding.
    pub fn text(&self) -> &str {
        &self.source
    }

    /// Returns what must be remembered for the conditions. One may come several times.
    pub(crate) fn watches(&self) -> impl Iterator<Item = Watch> {
        self.conditions.iter().filter_map(ConditionUse::watch)
    }

    /// Refuses a `shared` budget, in a scope that binds only one passport or one human.
    pub fn require_unshared(&self) -> Result<(), ScopeError> {
        let Some(at) = self.budgets.iter().position(|budget| budget.is_shared) else {
            return Ok(());
        };
        Err(ScopeError {
            place: format!("budgets[{at}].shared"),
            problem:
                "only the policy, a team's ceiling and the default ceiling can share a budget \
                      among humans; remove `shared`, or move the budget there"
                    .to_owned(),
        })
    }

    /// Tells whether a reported outcome can change one of this scope's verdicts.
    pub fn depends_on_outcomes(&self) -> bool {
        self.watches().any(|watch| watch.after.succeeded)
            || self.budgets.iter().any(|budget| budget.is_released_on_error)
    }

    /// Tells whether it surely denies every request, as one with only `deny` rules does.
    pub fn allows_nothing(&self) -> bool {
        let meter = WorkMeter::new();
        let is_denied = |rule: &Rule| {
            self.deny.iter().filter(|deny| deny.exceptions.is_empty()).any(|deny| {
                [MatchMode::Narrow, MatchMode::Wide]
                    .into_iter()
                    .all(|mode| deny.includes(rule, mode, &meter))
            })
        };
        self.deny.iter().any(|rule| &*rule.text == "*")
            || (self.otherwise == Verdict::Deny && self.granting().all(is_denied))
    }

    /// Returns the rules that can grant: `allow`, then `ask`.
    pub(crate) fn granting(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().chain(self.ask.iter())
    }

    /// Returns the request's arguments that this scope takes for shell lines.
    pub(crate) fn lines_in<'a>(&self, request: &'a Request, meter: &WorkMeter) -> Vec<&'a str> {
        let action = request.action.as_str().to_ascii_lowercase();
        let names = self.line_arguments.iter().filter(|(glob, _)| glob.matches(&action, meter));
        names
            .flat_map(|(_, name)| arguments::values_of(&request.args, name, meter))
            .flat_map(Json::strings)
            .collect()
    }
}
