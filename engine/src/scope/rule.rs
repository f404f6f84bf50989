use super::{Arguments, Constraint, Subject};
use crate::json::Json;
use crate::pattern::{Glob, Match};
use crate::text::excerpt;

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// As the scope wrote it: the string, or the object as JSON.
    pub text: String,
    pub action: Glob,
    pub folded_action: Glob,
    /// `None` for a bare action, which matches any arguments.
    pub args: Option<Arguments>,
    pub allows_other_args: bool,
    pub exceptions: Vec<Rule>,
}

/// Why a rule does not grant an effect.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Miss<'a> {
    OtherAction,
    Outside(&'a str, &'a Constraint, &'a Json),
    NotAnObject(&'a str),
    Missing(&'a str),
    Unnamed(&'a str),
    DottedKey(&'a str),
    Excepted(&'a Rule),
    Unknown(&'a Constraint, &'a Json),
}

impl Rule {
    /// The narrow reading: `Ok` only if the rule surely matches.
    pub fn grant<'a>(&'a self, subject: &Subject<'a>) -> Result<(), Miss<'a>> {
        if !self.action.matches(subject.effect.action.as_str(), subject.meter) {
            return Err(Miss::OtherAction);
        }
        if let Some(args) = &self.args {
            args.grant(&subject.effect.args, self.allows_other_args, subject)?;
        }
        match self.exceptions.iter().find(|exception| exception.restrict(subject) != Match::No) {
            Some(exception) => Err(Miss::Excepted(exception)),
            None => Ok(()),
        }
    }

    /// The wide reading.
    pub fn restrict(&self, subject: &Subject) -> Match {
        if !self.folded_action.matches(&subject.folded_action, subject.meter) {
            return Match::No;
        }
        let found = self
            .args
            .as_ref()
            .map_or(Match::Sure, |args| args.restrict(&subject.effect.args, subject));
        if found != Match::No
            && self.exceptions.iter().any(|exception| exception.grant(subject).is_ok())
        {
            return Match::No;
        }
        found
    }

    /// Why the wide reading is a *maybe*.
    pub fn doubt(&self, subject: &Subject) -> &'static str {
        self.args.as_ref().and_then(|args| args.doubt(&subject.effect.args, subject)).unwrap_or(
            "an argument that the rule names is missing, of another type, or spelled with a dot",
        )
    }
}

impl Miss<'_> {
    /// Higher for a rule that came closer to granting.
    pub fn closeness(&self) -> u8 {
        match self {
            Self::OtherAction => 0,
            Self::Outside(..) | Self::NotAnObject(_) => 1,
            Self::Missing(_) => 2,
            Self::Unnamed(_) | Self::DottedKey(_) => 3,
            Self::Excepted(_) => 4,
            Self::Unknown(..) => 5,
        }
    }

    pub fn explain(&self, subject: &Subject) -> String {
        match *self {
            Self::OtherAction => "it is for another action".to_owned(),
            Self::Outside(name, constraint, value) => format!(
                "`{}` is {} and must fit {}",
                excerpt(name),
                excerpt(&value.to_string()),
                excerpt(&constraint.text)
            ),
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
            Self::Excepted(exception) => format!("it excepts `{}`", excerpt(&exception.text)),
            Self::Unknown(constraint, value) => constraint
                .doubt(value, subject)
                .unwrap_or("a value cannot be known beforehand")
                .to_owned(),
        }
    }
}
