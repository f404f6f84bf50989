//! Makes concrete requests at the edges of a rule. They are guesses: the caller must match them.

use bigdecimal::BigDecimal;

use super::{Constraint, Operator, Rule};
use crate::action::BuiltInAction;
use crate::json::{Json, Number, Object};
use crate::meter::WorkMeter;
use crate::pattern::{EXAMPLE_FILLER, Glob, Match, MatchMode, PathPattern, UrlPattern};
use crate::shell::CommandPattern;
use crate::{Action, Request};

const MAX_VALUES: usize = 64;
const FAR_NUMBER: i64 = 1_000_000_000_000_000;

impl Rule {
    /// Returns a typical request, then others that differ from it in one argument.
    pub(crate) fn examples<'a>(
        &'a self,
        meter: &'a WorkMeter,
    ) -> impl Iterator<Item = Request> + 'a {
        let built_ins = BuiltInAction::ALL.into_iter().map(BuiltInAction::name);
        let mut actions: Vec<String> =
            built_ins.filter(|name| self.action.matches(name, meter)).map(str::to_owned).collect();
        let plain = self.action.example();
        if !actions.contains(&plain) {
            actions.push(plain);
        }
        let actions = actions.into_iter().filter_map(|name| Action::try_from(name).ok());
        actions.flat_map(move |action| {
            let choices = self.choices(&action);
            variations(choices).map(move |args| Request::new(action.clone(), args))
        })
    }

    /// Returns requests that this rule may grant and `restriction` may match too.
    pub(crate) fn common_examples(&self, restriction: &Self, meter: &WorkMeter) -> Vec<Request> {
        let action = self.action.common_example(&restriction.action, meter);
        let Some(action) = action.and_then(|name| Action::try_from(name).ok()) else {
            return Vec::new();
        };
        if self.args.is_none() && restriction.args.is_none() {
            return variations(self.choices(&action))
                .map(|args| Request::new(action.clone(), args))
                .collect();
        }
        let mut choices = if self.args.is_some() { self.choices(&action) } else { Vec::new() };
        for (name, theirs) in restriction.constraints().filter(|(_, theirs)| !theirs.is_free) {
            let own = self.constraints().find(|(own, _)| *own == name).map(|(_, own)| own);
            let values = own
                .map_or_else(|| theirs.values(name), |own| own.common_values(theirs, name, meter));
            if values.is_empty() {
                return Vec::new();
            }
            choices.retain(|(own, _)| own != name);
            choices.push((name.to_owned(), values));
        }
        variations(choices)
            .take(MAX_VALUES)
            .map(|args| Request::new(action.clone(), args))
            .collect()
    }

    /// Tells whether it has `none_of`, `gt` or `lt`. Another rule's own examples would miss the very
    /// values that those leave out, so try [`Rule::common_examples`] with this one.
    pub(crate) fn excludes_values(&self) -> bool {
        self.constraints().any(|(_, constraint)| constraint.excludes_values())
    }

    /// Returns each constraint with the dotted name of its argument.
    pub(crate) fn constraints(&self) -> impl Iterator<Item = (&str, &Constraint)> {
        self.args.iter().flat_map(|args| args.constraints())
    }

    /// Returns the values to try for each argument. `None` leaves the argument out.
    fn choices(&self, action: &Action) -> Vec<(String, Vec<Option<Json>>)> {
        let mut choices: Vec<_> = self
            .constraints()
            .map(|(name, constraint)| (name.to_owned(), constraint.values(name)))
            .collect();
        if self.args.is_none() || self.allows_other_args {
            for name in action.text_arguments().iter().take(1) {
                if choices.iter().all(|(named, _)| named != name) {
                    choices.push(((*name).to_owned(), vec![Some(any_value(name))]));
                }
            }
            // A parent closed over a built-in's own arguments is not meaningfully narrower.
            if action.text_arguments().is_empty() {
                choices.push((EXAMPLE_FILLER.to_owned(), vec![None, Some(EXAMPLE_FILLER.into())]));
            }
        }
        choices
    }
}

impl Constraint {
    fn excludes_values(&self) -> bool {
        self.operators.iter().any(|operator| {
            matches!(
                operator,
                Operator::NoneOf(_) | Operator::GreaterThan(_) | Operator::LessThan(_)
            )
        })
    }

    fn common_values(
        &self,
        restriction: &Self,
        name: &str,
        meter: &WorkMeter,
    ) -> Vec<Option<Json>> {
        fn pairs<T, I: IntoIterator<Item = String>>(
            own: &[T],
            theirs: &[T],
            meter: &WorkMeter,
            common: impl Fn(&T, &T) -> I,
        ) -> Vec<String> {
            let all = own.iter().flat_map(|own| theirs.iter().map(move |theirs| (own, theirs)));
            all.take_while(|_| meter.spend(8))
                .flat_map(|(own, theirs)| common(own, theirs))
                .take(MAX_VALUES)
                .collect()
        }
        let texts = match (&*self.operators, &*restriction.operators) {
            _ if self.max_items.is_some() => None,
            ([Operator::Path(a)], [Operator::Path(b)]) => {
                Some(pairs(a, b, meter, |a, b| a.common_example(b, meter)))
            }
            ([Operator::Url(a)], [Operator::Url(b)]) => {
                Some(pairs(a, b, meter, |a, b| a.common_example(b, meter)))
            }
            ([Operator::Command(a)], [Operator::Command(b)]) => {
                Some(pairs(a, b, meter, |a, b| a.common_examples(b, meter)))
            }
            ([Operator::Glob(a)], [Operator::Glob(b)]) => {
                Some(a.common_example(b, meter).into_iter().collect())
            }
            _ => None,
        };
        match texts {
            Some(texts) => texts.into_iter().map(|text| Some(text.into())).collect(),
            None => [restriction.values(name), self.values(name)].concat(),
        }
    }

    fn values(&self, name: &str) -> Vec<Option<Json>> {
        let mut values: Vec<Json> =
            self.operators.iter().flat_map(Operator::values).take(MAX_VALUES).collect();
        if self
            .operators
            .iter()
            .any(|operator| operator.is_lower_bound() || operator.is_upper_bound())
        {
            values.extend([FAR_NUMBER.into(), (-FAR_NUMBER).into()]);
        }
        // These operators also give values that they refuse, and the first must be a typical one.
        if self.excludes_values() {
            let meter = WorkMeter::quick();
            values.sort_by_cached_key(|value| {
                let refuses = |operator: &&Operator| {
                    operator.matches_plain(value, MatchMode::Narrow, &meter) != Match::Sure
                };
                self.operators.iter().filter(refuses).count()
            });
        }
        if values.is_empty() {
            values.push(any_value(name));
        }
        if let Some(max_items) = self.max_items {
            let count = usize::try_from(max_items).unwrap_or(usize::MAX).min(MAX_VALUES);
            let longest = values.first().map(|first| vec![first.clone(); count]);
            values = values
                .into_iter()
                .map(|value| vec![value])
                .chain(longest)
                .map(Json::Array)
                .collect();
        }
        let absent = self.optional.then_some(None);
        absent.into_iter().chain(values.into_iter().map(Some)).collect()
    }
}

impl Operator {
    fn values(&self) -> Vec<Json> {
        fn texts<T>(patterns: &[T], examples: impl Fn(&T) -> Vec<String>) -> Vec<Json> {
            patterns.iter().flat_map(examples).take(MAX_VALUES).map(Json::String).collect()
        }
        match self {
            Self::OneOf(values, _) => values.iter().take(MAX_VALUES).cloned().collect(),
            Self::Min(bound) | Self::Max(bound) => vec![Json::Number(bound.clone())],
            Self::GreaterThan(bound) => numbers_beside(bound, 1),
            Self::LessThan(bound) => numbers_beside(bound, -1),
            Self::NoneOf(listed) => {
                let listed = || listed.listed().iter().take(MAX_VALUES / 8);
                listed().flat_map(others_like).chain(listed().cloned()).collect()
            }
            Self::Glob(glob) => vec![glob.example().into()],
            Self::Email(patterns) => texts(patterns, |(glob, _)| vec![address_example(glob)]),
            Self::Path(patterns) => texts(patterns, PathPattern::examples),
            Self::Command(patterns) => texts(patterns, CommandPattern::examples),
            Self::Url(patterns) => texts(patterns, UrlPattern::examples),
        }
    }
}

/// Returns numbers ever closer to `bound` on the side of `sign`, and then the bound itself.
fn numbers_beside(bound: &Number, sign: i64) -> Vec<Json> {
    let exact: BigDecimal = bound.as_str().parse().unwrap_or_default();
    let beside = [0, 2, 12].map(|decimals| &exact + BigDecimal::new(sign.into(), decimals));
    let beside = beside.iter().filter_map(|number| number.to_plain_string().parse::<Json>().ok());
    beside.chain([Json::Number(bound.clone())]).collect()
}

/// Returns other values of the same type.
fn others_like(value: &Json) -> Vec<Json> {
    match value {
        Json::String(text) => vec![format!("{text}-{EXAMPLE_FILLER}").into()],
        Json::Number(number) => numbers_beside(number, 1),
        Json::Bool(flag) => vec![Json::Bool(!flag)],
        _ => vec![Json::object([(EXAMPLE_FILLER, value.clone())])],
    }
}

fn address_example(glob: &Glob) -> String {
    let text = glob.example();
    if text.contains('@') { text } else { format!("someone@{text}") }
}

fn any_value(name: &str) -> Json {
    match name {
        "path" => format!("/{EXAMPLE_FILLER}").into(),
        "url" => format!("https://any.{EXAMPLE_FILLER}/").into(),
        "method" => "DELETE".into(),
        _ => EXAMPLE_FILLER.into(),
    }
}

fn variations(choices: Vec<(String, Vec<Option<Json>>)>) -> impl Iterator<Item = Object> {
    let changes: Vec<(usize, usize)> = choices
        .iter()
        .enumerate()
        .flat_map(|(n, (_, values))| (1..values.len()).map(move |value| (n, value)))
        .collect();
    [(0, 0)].into_iter().chain(changes).map(move |(changed, pick)| {
        let mut args = Object::new();
        for (n, (name, values)) in choices.iter().enumerate() {
            if let Some(Some(value)) = values.get(if n == changed { pick } else { 0 }) {
                insert_nested(&mut args, name, value.clone());
            }
        }
        args
    })
}

pub(crate) fn insert_nested(object: &mut Object, name: &str, value: Json) {
    let Some((key, rest)) = name.split_once('.') else {
        object.insert(name.to_owned(), value);
        return;
    };
    let slot = object.entry(key.to_owned()).or_default();
    let holders = match slot {
        Json::Array(items) => items.as_mut_slice(),
        other => std::slice::from_mut(other),
    };
    // One element is enough to show a difference, and keeps nested arrays small.
    if let Some(holder) = holders.first_mut() {
        if holder.as_object().is_none() {
            *holder = Json::Object(Object::new());
        }
        if let Json::Object(inner) = holder {
            insert_nested(inner, rest, value);
        }
    }
}
