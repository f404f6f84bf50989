//! Matches the `args` of a rule against the arguments of an effect.

use procura_types::rule_text;

use super::{Constraint, MatchContext, Members};
use crate::json::{Json, Object};
use crate::meter::WorkMeter;
use crate::pattern::{Match, MatchMode};
use crate::text::excerpt;

/// A longer constraint is put into words, and not quoted.
const MAX_QUOTED_BYTES: usize = 40;

/// Holds the named arguments as a tree: `a.b` is the member `b` of the member `a`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arguments {
    /// These are sorted by key. A map would take several times the memory, for the usual one
    /// member.
    pub members: Vec<(Box<str>, Argument)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Argument {
    /// Holds the whole dotted name.
    pub name: Box<str>,
    pub constraint: Option<Constraint>,
    pub inner: Arguments,
}

/// Says why the arguments of an effect are not those that a rule grants.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ArgumentMismatch<'a> {
    Outside(&'a str, &'a Constraint, &'a Json),
    NotAnObject(&'a str),
    Missing(&'a str),
    Unnamed(&'a str),
    DottedKey(&'a str),
    Unknown(&'a Constraint, &'a Json),
}

impl Arguments {
    pub fn insert(&mut self, name: &str, constraint: Constraint) {
        let mut level = self;
        let mut keys = name.split('.').peekable();
        let mut reached = Vec::new();
        while let Some(key) = keys.next() {
            reached.push(key);
            let at = level.place_of(key).unwrap_or_else(|at| {
                level.members.reserve_exact(1);
                level.members.insert(at, (key.into(), Argument::default()));
                at
            });
            let Some((_, argument)) = level.members.get_mut(at) else { return };
            argument.name = reached.join(".").into();
            if keys.peek().is_none() {
                argument.constraint = Some(constraint);
                return;
            }
            level = &mut argument.inner;
        }
    }

    fn place_of(&self, key: &str) -> Result<usize, usize> {
        self.members.binary_search_by(|(own, _)| (**own).cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&Argument> {
        self.members.get(self.place_of(key).ok()?).map(|(_, argument)| argument)
    }

    fn values(&self) -> impl Iterator<Item = &Argument> {
        self.members.iter().map(|(_, argument)| argument)
    }

    /// Matches by the narrow reading. With `is_open`, arguments that are not named are let through.
    pub fn grant<'a>(
        &'a self,
        given: Members<'a>,
        is_open: bool,
        context: &MatchContext,
    ) -> Result<(), ArgumentMismatch<'a>> {
        for (key, argument) in &self.members {
            match given.get(key) {
                Some(value) => argument.grant(value, is_open, context)?,
                None if argument.is_optional(context) => {}
                None => return Err(ArgumentMismatch::Missing(&argument.name)),
            }
        }
        for key in given.keys() {
            if !context.meter.scan(key.len()) || self.is_shadowed_by(key) {
                return Err(ArgumentMismatch::DottedKey(key));
            }
            if !is_open && self.get(key).is_none() {
                return Err(ArgumentMismatch::Unnamed(key));
            }
        }
        Ok(())
    }

    /// Matches by the wide reading. Each name is looked up by itself, so in an array of objects
    /// different elements may satisfy different names.
    pub fn restrict(&self, given: Members, context: &MatchContext) -> Match {
        Match::all(self.values().map(|argument| {
            let own = argument.constraint.as_ref().filter(|constraint| !constraint.is_free);
            match own
                .map_or(Match::Sure, |own| restrict_member(given, &argument.name, own, context))
            {
                Match::No => Match::No,
                found => found.min(argument.inner.restrict(given, context)),
            }
        }))
    }

    /// Explains why the wide reading is in doubt, if a path or URL is the cause.
    pub fn doubt(&self, given: Members, context: &MatchContext) -> Option<&'static str> {
        let mut top_level = self.members.iter();
        top_level.find_map(|(key, argument)| {
            argument.constraint.as_ref()?.doubt(given.get(key)?, context)
        })
    }

    /// Returns every constraint with its dotted name.
    pub fn constraints(&self) -> Vec<(&str, &Constraint)> {
        let mut all = Vec::new();
        for argument in self.values() {
            all.extend(
                argument.constraint.as_ref().map(|constraint| (&*argument.name, constraint)),
            );
            all.extend(argument.inner.constraints());
        }
        all
    }

    /// Tells whether a tool that expands dots in `key` would reach a named argument.
    fn is_shadowed_by(&self, key: &str) -> bool {
        let Some((first, rest)) = key.split_once('.') else { return false };
        self.get(first).is_some_and(|argument| {
            argument.constraint.is_some()
                || argument.inner.get(rest).is_some()
                || argument.inner.is_shadowed_by(rest)
        })
    }
}

impl Argument {
    fn is_optional(&self, context: &MatchContext) -> bool {
        context.meter.spend(1)
            && self.constraint.as_ref().is_none_or(|constraint| constraint.optional)
            && (self.constraint.is_some()
                || self.inner.values().all(|inner| inner.is_optional(context)))
    }

    fn grant<'a>(
        &'a self,
        value: &'a Json,
        is_open: bool,
        context: &MatchContext,
    ) -> Result<(), ArgumentMismatch<'a>> {
        if let Some(constraint) = &self.constraint {
            match constraint.matches(value, MatchMode::Narrow, context) {
                Match::Sure => {}
                Match::Maybe => return Err(ArgumentMismatch::Unknown(constraint, value)),
                Match::No => return Err(ArgumentMismatch::Outside(&self.name, constraint, value)),
            }
        }
        if self.inner.members.is_empty() {
            return Ok(());
        }
        // `max_items` bounds an array without vouching for what is in it; `any` does vouch.
        let is_open =
            is_open || self.constraint.as_ref().is_some_and(|own| own.max_items.is_none());
        self.grant_inner(value, is_open, context)
    }

    fn grant_inner<'a>(
        &'a self,
        value: &'a Json,
        is_open: bool,
        context: &MatchContext,
    ) -> Result<(), ArgumentMismatch<'a>> {
        match value {
            Json::Object(members) if context.meter.spend(self.inner.members.len()) => {
                self.inner.grant(members.into(), is_open, context)
            }
            Json::Array(items) if !items.is_empty() => {
                items.iter().try_for_each(|item| self.grant_inner(item, is_open, context))
            }
            _ => Err(ArgumentMismatch::NotAnObject(&self.name)),
        }
    }
}

fn restrict_member(
    given: Members,
    name: &str,
    constraint: &Constraint,
    context: &MatchContext,
) -> Match {
    if !context.meter.spend(given.len() + name.len() / 8 + 1) {
        return MatchMode::Wide.strictest();
    }
    let (key, rest) = name.split_once('.').map_or((name, None), |(key, rest)| (key, Some(rest)));
    let found = match (given.get(key), rest) {
        (None, _) => Match::Maybe,
        (Some(value), None) => constraint.matches(value, MatchMode::Wide, context),
        (Some(value), Some(rest)) => restrict_inner(value, rest, constraint, context),
    };
    let leads_into = |long: &str, short: &str| {
        long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let is_shadowed = || {
        given
            .keys()
            .any(|other| other != key && (leads_into(other, name) || leads_into(name, other)))
    };
    if found == Match::No && is_shadowed() { Match::Maybe } else { found }
}

fn restrict_inner(
    value: &Json,
    name: &str,
    constraint: &Constraint,
    context: &MatchContext,
) -> Match {
    match value {
        _ if !context.meter.spend(1) => MatchMode::Wide.strictest(),
        Json::Object(members) => restrict_member(members.into(), name, constraint, context),
        Json::Array(items) if !items.is_empty() => {
            Match::any(items.iter().map(|item| restrict_inner(item, name, constraint, context)))
        }
        _ => Match::Maybe,
    }
}

/// Returns every value that a dotted name leads to, through arrays too.
pub(crate) fn values_of<'a>(given: &'a Object, name: &str, meter: &WorkMeter) -> Vec<&'a Json> {
    let mut keys = name.split('.');
    let mut values: Vec<&Json> = keys.next().and_then(|key| given.get(key)).into_iter().collect();
    for key in keys {
        let mut holders = std::mem::take(&mut values);
        while let Some(holder) = holders.pop().filter(|_| meter.spend(1)) {
            holders.extend(holder.as_array().into_iter().flatten());
            values.extend(holder.get(key));
        }
    }
    values.retain(|value| meter.scan(value.to_string().len()));
    values
}

impl ArgumentMismatch<'_> {
    pub fn explain(self, context: &MatchContext) -> String {
        match self {
            Self::Outside(name, Constraint { text, .. }, value) => {
                let wanted = match text.parse() {
                    Ok(operators) if text.len() > MAX_QUOTED_BYTES => {
                        format!("be {}", rule_text::constraint(&operators))
                    }
                    _ => format!("fit {}", excerpt(text)),
                };
                format!("`{}` is {} and must {wanted}", excerpt(name), excerpt(&value.to_string()))
            }
            Self::NotAnObject(name) => {
                format!("`{}` must be an object, or an array of them", excerpt(name))
            }
            Self::Missing(name) => format!("it needs the argument `{}`", excerpt(name)),
            Self::Unnamed(key) => {
                format!("it does not name the argument `{}`, so leave that out", excerpt(key))
            }
            Self::DottedKey(key) => {
                format!("the key `{}` holds a dot, so send it as nested objects", excerpt(key))
            }
            Self::Unknown(constraint, value) => constraint
                .doubt(value, context)
                .unwrap_or("a value cannot be known beforehand")
                .to_owned(),
        }
    }
}
