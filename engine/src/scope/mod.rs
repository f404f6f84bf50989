//! The scope language: reading a scope, and matching its rules.

mod arguments;
mod constraint;
mod examples;
mod operator;
mod parse;
mod parse_constraint;
mod rule;
mod site;
mod subject;

use self::arguments::Arguments;
use self::constraint::Constraint;
use self::operator::Operator;
pub(crate) use self::rule::{Miss, Rule};
pub use self::site::ScopeError;
pub(crate) use self::subject::Subject;
use crate::Verdict;
use crate::json::Json;

/// A valid scope, ready for matching.
#[derive(Clone, Debug)]
pub struct Scope {
    source: Json,
    pub(crate) allow: Vec<Rule>,
    pub(crate) ask: Vec<Rule>,
    pub(crate) deny: Vec<Rule>,
    pub(crate) otherwise: Verdict,
}

impl Scope {
    /// The scope as it was submitted.
    pub fn source(&self) -> &Json {
        &self.source
    }

    /// The rules that can grant: `allow`, then `ask`.
    pub(crate) fn granting(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().chain(&self.ask)
    }
}
