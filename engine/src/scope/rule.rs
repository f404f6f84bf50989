//! Matches one rule against one effect, and says why it does not grant.

use std::sync::Arc;

use procura_types::rule_text::quoted_text;

use super::{ArgumentMismatch, Arguments, Condition, MatchContext, Operator, Unmet};
use crate::action::BuiltInAction;
use crate::pattern::{Glob, Match, MatchMode};

/// Holds one compiled rule. Its rarely used parts are boxed, since a service keeps very many rules.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// Holds the rule as the scope wrote it: the string, or the object as JSON.
    pub text: Box<str>,
    pub(super) wording: Option<Box<RuleWording>>,
    pub action: Glob,
    /// This is there only if folding changes the action.
    pub(super) folded_action: Option<Box<Glob>>,
    /// This is `None` for a bare action, which matches any arguments.
    pub args: Option<Arc<Arguments>>,
    pub allows_other_args: bool,
    pub exceptions: Box<[Rule]>,
    /// Holds the `when` of each object that the rule is wrapped in. All must hold.
    pub conditions: Box<[Arc<Condition>]>,
    /// This is false for an `ask` rule that no standing approval answers.
    pub is_remembered: bool,
}

/// Holds what messages say of a rule, beside its text.
#[derive(Clone, Debug, Default)]
pub(super) struct RuleWording {
    pub label: Option<Box<str>>,
    pub name: Option<Box<str>>,
    pub message: Option<Box<str>>,
}

/// Says why a rule does not grant an effect.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RuleMismatch<'a> {
    OtherAction,
    Argument(ArgumentMismatch<'a>),
    Excepted(&'a Rule),
    MaybeExcepted(&'a Rule),
    /// The rule fits, but for this condition.
    Unmet(&'a Condition, Unmet),
}

impl Rule {
    /// Returns the rule without its exceptions, for messages where the text is long.
    pub fn label(&self) -> Option<&str> {
        self.wording.as_ref()?.label.as_deref()
    }

    /// Returns the author's name for the rule, which reasons carry.
    pub fn name(&self) -> Option<&str> {
        self.wording.as_ref()?.name.as_deref()
    }

    /// Returns what the author wants a reason to say.
    pub fn message(&self) -> Option<&str> {
        self.wording.as_ref()?.message.as_deref()
    }

    /// Returns the pattern for actions in lower case, which the wide reading matches.
    pub fn folded_action(&self) -> &Glob {
        self.folded_action.as_deref().unwrap_or(&self.action)
    }

    /// Matches by the narrow reading, and returns `Ok` only if the rule surely matches.
    pub fn grant<'a>(&'a self, context: &MatchContext<'a>) -> Result<(), RuleMismatch<'a>> {
        if !self.action.matches(context.effect.action.as_str(), context.meter) {
            return Err(RuleMismatch::OtherAction);
        }
        if let Some(args) = &self.args {
            args.grant(context.effect.members(), self.allows_other_args, context)
                .map_err(RuleMismatch::Argument)?;
        }
        self.exceptions.iter().try_for_each(|exception| match exception.restrict(context) {
            Match::No => Ok(()),
            Match::Maybe => Err(RuleMismatch::MaybeExcepted(exception)),
            Match::Sure => Err(RuleMismatch::Excepted(exception)),
        })?;
        self.conditions.iter().try_for_each(|condition| {
            let found = context.circumstances.require(condition, MatchMode::Narrow, context);
            found.map_err(|unmet| RuleMismatch::Unmet(condition, unmet))
        })
    }

    /// Matches by the wide reading.
    pub fn restrict(&self, context: &MatchContext) -> Match {
        if !self.folded_action().matches(&context.folded_action, context.meter) {
            return Match::No;
        }
        let found = self
            .args
            .as_ref()
            .map_or(Match::Sure, |args| args.restrict(context.effect.members(), context));
        let is_unmet = |condition: &Arc<Condition>| {
            context.circumstances.require(condition, MatchMode::Wide, context).is_err()
        };
        if found != Match::No
            && (self.exceptions.iter().any(|exception| exception.grant(context).is_ok())
                || self.conditions.iter().any(is_unmet))
        {
            return Match::No;
        }
        let is_settled = found == Match::Maybe
            && context.has_no_listed_file(|file| self.restrict(file) != Match::No);
        if is_settled { Match::No } else { found }
    }

    /// Adds the arguments that this rule, or an exception, takes for shell lines. The `command` of
    /// `shell.exec` is one without being named.
    pub fn add_line_arguments(&self, all: &mut Vec<(Glob, String)>) {
        for (name, constraint) in self.args.iter().flat_map(|args| args.constraints()) {
            let named = (self.folded_action().clone(), name.to_owned());
            let is_implied = name == BuiltInAction::Exec.subject()
                && named.0 == Glob::new(BuiltInAction::Exec.name());
            let takes_line = constraint
                .operators
                .iter()
                .any(|operator| matches!(operator, Operator::Command(_)));
            if takes_line && !is_implied && all.last() != Some(&named) {
                all.push(named);
            }
        }
        self.exceptions.iter().for_each(|exception| exception.add_line_arguments(all));
        let afters = self.conditions.iter().filter_map(|condition| condition.after.as_ref());
        afters.for_each(|after| after.rule.add_line_arguments(all));
    }

    /// Explains why the wide reading is a *maybe*.
    pub fn doubt(&self, context: &MatchContext) -> &'static str {
        self.args.as_ref().and_then(|args| args.doubt(context.effect.members(), context)).unwrap_or(
            "an argument that the rule names is missing, of another type, or spelled with a dot",
        )
    }
}

impl RuleMismatch<'_> {
    /// Returns a higher number for a rule that came closer to granting.
    pub fn closeness(&self) -> u8 {
        use ArgumentMismatch::{DottedKey, Missing, NotAnObject, Outside, Unknown, Unnamed};
        match self {
            Self::OtherAction => 0,
            Self::Argument(Outside(..) | NotAnObject(_)) => 1,
            Self::Argument(Missing(_)) => 2,
            Self::Argument(Unnamed(_) | DottedKey(_)) => 3,
            Self::Excepted(_) => 4,
            Self::Argument(Unknown(..)) | Self::MaybeExcepted(_) => 5,
            Self::Unmet(..) => 6,
        }
    }

    pub fn explain(&self, context: &MatchContext) -> String {
        match *self {
            Self::OtherAction => "it is for another action".to_owned(),
            Self::Argument(mismatch) => mismatch.explain(context),
            Self::Unmet(condition, _) => format!("it holds only {condition}"),
            Self::Excepted(exception) => format!("it excepts {}", quoted_text(&exception.text, "")),
            Self::MaybeExcepted(exception) => format!(
                "it might be the exception {}: {}",
                quoted_text(&exception.text, ""),
                exception.doubt(context)
            ),
        }
    }
}
