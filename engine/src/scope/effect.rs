//! Describes what a request would do, in the form that rules are matched against.

use std::borrow::Cow;
use std::rc::Rc;

use super::{EffectArgs, Members};
use crate::Action;
use crate::action::BuiltInAction;
use crate::json::{Json, Object};
use crate::pattern::{PathSegments, wildcard};
use crate::request::paths::ResolvedPath;
use crate::request::{PathExtent, RuleRequirement};
use crate::shell::{Invocation, ShellEffect, ShellOperation};
use crate::text::excerpt;

/// Describes one thing that a request would do, such as reading a file. Each effect must pass every
/// link.
#[derive(Debug)]
pub(crate) struct Effect<'r> {
    pub action: Action,
    pub args: EffectArgs<'r>,
    pub target: EffectTarget,
    pub need: RuleRequirement,
    /// Holds the part of a shell line that has this effect.
    pub quote: Option<Rc<str>>,
    /// Says how much it adds to a counting budget. What needs no rule, or is only another spelling,
    /// adds nothing.
    pub weight: u64,
}

/// Says what is known of the argument that a built-in action is about.
#[derive(Debug)]
pub(crate) enum EffectTarget {
    /// Nothing more is known than `args` says.
    AsGiven,
    /// It is one of the files that the path may be. Each is an effect, as each must pass.
    File(ResolvedPath, PathExtent),
    Command(Rc<Invocation>),
    /// It is a shell line as a whole, whose commands are effects of their own.
    Line,
    Unknown(&'static str),
    /// It makes no sense, so it is denied.
    Malformed(String),
}

impl From<ResolvedPath> for EffectTarget {
    fn from(location: ResolvedPath) -> Self {
        match location {
            ResolvedPath::Invalid(cause) => Self::Malformed(cause.to_owned()),
            location => Self::File(location, PathExtent::Name),
        }
    }
}

impl<'r> Effect<'r> {
    pub fn members(&self) -> Members<'_> {
        self.args.members()
    }

    pub fn built_in(&self) -> Option<BuiltInAction> {
        BuiltInAction::named(self.action.as_str())
    }

    /// Returns the argument that [`Effect::target`] describes.
    pub fn subject(&self) -> Option<&Json> {
        self.members().get(self.built_in()?.subject())
    }

    /// Returns this effect on a set of paths, as it is for one of them.
    pub fn for_file(&self, path: PathSegments, extent: PathExtent) -> Effect<'_> {
        let args = match self.built_in() {
            Some(action) => self.args.replacing(action.subject(), path.text().into()),
            None => self.args.clone(),
        };
        let target = EffectTarget::File(ResolvedPath::Known(path), extent);
        let Self { need, weight, .. } = *self;
        Effect {
            action: self.action.clone(),
            args,
            target,
            need,
            quote: self.quote.clone(),
            weight,
        }
    }

    /// Tells whether budgets and pins hold for it. A word that only might be a path is not enough.
    pub fn is_certain(&self) -> bool {
        self.need != RuleRequirement::NoSureDenial
    }

    pub fn shown_target(&self) -> Option<String> {
        match &self.target {
            EffectTarget::File(location, _) => {
                location.known().map(|path| wildcard::shown(path.text()))
            }
            EffectTarget::Unknown(_) => None,
            _ => self.subject()?.as_str().map(str::to_owned),
        }
    }

    /// Describes the effect in a few words, such as "fs.read of `/etc/hosts`".
    pub fn describe(&self) -> String {
        let action = &self.action;
        let Some(written) = self.subject().and_then(Json::as_str) else {
            return action.to_string();
        };
        let plain = format!("{action} of `{}`", excerpt(written));
        match (&self.target, self.quote.as_deref().map(excerpt)) {
            (EffectTarget::Unknown(_) | EffectTarget::Malformed(_), Some(quote)) => {
                format!("`{quote}`")
            }
            (_, Some(quote)) if self.need == RuleRequirement::NoSureDenial => {
                format!("{plain}, which `{quote}` names and so may do,")
            }
            (EffectTarget::File(_, PathExtent::Tree | PathExtent::Contents), Some(quote)) => {
                format!("{plain} and all below it, in `{quote}`")
            }
            (_, Some(quote)) if !plain.contains(&quote) => format!("{plain} in `{quote}`"),
            (EffectTarget::File(ResolvedPath::Known(path), _), None) if path.text() != written => {
                format!("{plain} (that is, `{}`)", excerpt(path.text()))
            }
            _ => plain,
        }
    }

    /// A command keeps the line's own action and its other arguments, for the rules that name them.
    pub fn of_step(
        ShellEffect { operation, need, quote, times }: ShellEffect,
        exec: &Action,
        line_args: Cow<'r, Object>,
    ) -> Self {
        let mut method = Json::Null;
        let (built_in, text, target) = match operation {
            ShellOperation::Run(command) => {
                (BuiltInAction::Exec, command.text(), EffectTarget::Command(command))
            }
            ShellOperation::File(built_in, path, reach) => (
                built_in,
                wildcard::shown(path.text()),
                EffectTarget::File(ResolvedPath::Known(path), reach),
            ),
            ShellOperation::Fetch { url, method: known } => {
                method = known.into();
                (BuiltInAction::Fetch, url, EffectTarget::AsGiven)
            }
            ShellOperation::SetEnv(name) => (BuiltInAction::SetEnv, name, EffectTarget::AsGiven),
            ShellOperation::Unknown(built_in, cause) => {
                (built_in, quote.to_string(), EffectTarget::Unknown(cause))
            }
            ShellOperation::Malformed(cause) => {
                (BuiltInAction::Exec, quote.to_string(), EffectTarget::Malformed(cause))
            }
        };
        let (action, others) = match built_in {
            BuiltInAction::Exec => (exec.clone(), line_args),
            BuiltInAction::Fetch => {
                (built_in.into(), Cow::Owned(Object::from([("method".to_owned(), method)])))
            }
            _ => (built_in.into(), Cow::default()),
        };
        let args = EffectArgs::with_subject(others, built_in.subject(), text.into());
        let weight = if need == RuleRequirement::Grant { times } else { 0 };
        Self { action, args, target, need, quote: Some(quote), weight }
    }
}
