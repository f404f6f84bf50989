//! What a request would do, in the form that rules are matched against.

use std::rc::Rc;

use crate::action::BuiltIn;
use crate::json::{Json, Object};
use crate::meter::Meter;
use crate::pattern::wildcard;
use crate::place::{Location, Place};
use crate::shell::{self, Deed, Invocation, Step};
use crate::text::excerpt;
use crate::{Action, Link, Request};

/// The effects of one request.
#[derive(Debug)]
pub(crate) struct Effects {
    pub place: Place,
    pub list: Vec<Effect>,
}

#[derive(Debug)]
pub(crate) struct Effect {
    pub action: Action,
    pub args: Object,
    pub target: Target,
    pub need: Need,
    /// The part of a shell line that has this effect.
    pub quote: Option<Rc<str>>,
    /// How many it is to a budget. What needs no rule, or is only another spelling, is none.
    pub weight: u64,
}

/// What is known of the argument that a built-in action is about.
#[derive(Debug)]
pub(crate) enum Target {
    /// No more than `args` says.
    AsGiven,
    /// One of the files that the path may be. Each is an effect, as each must pass.
    File(Location, Reach),
    Command(Rc<Invocation>),
    /// A shell line as a whole, whose commands are effects of their own.
    Line,
    Unknown(&'static str),
    /// It makes no sense, so it is denied.
    Malformed(String),
}

/// How much of a path an effect touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reach {
    Name,
    /// It is granted by its name, and restricted by what lies below it too.
    Tree,
    /// Only what lies below it. An exception for the directory alone does not cover this.
    Contents,
}

/// What an effect takes to pass a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Need {
    Grant,
    /// It needs no rule, but `deny` and `ask` rules hold for it.
    NoRestriction,
    /// It may not be an effect at all, so only a `deny` rule that surely matches counts.
    NoSureDenial,
}

impl Effects {
    /// `links` are asked only which arguments they take for shell lines.
    pub fn of(request: &Request, links: &[Link], meter: &Meter) -> Self {
        let place = Place::of(request, meter);
        let locate = |path| place.locate(path, place.cwd.as_deref(), meter);
        let whole = |target, need| Effect {
            action: request.action.clone(),
            args: request.args.clone(),
            target,
            need,
            quote: None,
            weight: u64::from(need == Need::Grant),
        };
        let built_in = BuiltIn::named(request.action.as_str());
        let subject = built_in.and_then(|built_in| request.args.get(built_in.subject()));
        let mut list: Vec<Effect> = match (built_in, subject) {
            (Some(BuiltIn::Read | BuiltIn::Write), Some(Json::String(path))) => locate(path)
                .into_iter()
                .enumerate()
                .map(|(n, location)| Effect {
                    weight: u64::from(n == 0),
                    ..whole(location.into(), Need::Grant)
                })
                .chain(
                    path.strip_suffix("**")
                        .filter(|above| above.ends_with('/'))
                        .into_iter()
                        .flat_map(locate)
                        .filter(|directory| directory.known().is_some())
                        .map(|directory| {
                            whole(Target::File(directory, Reach::Contents), Need::NoRestriction)
                        }),
                )
                .collect(),
            (Some(BuiltIn::Read | BuiltIn::Write), Some(paths)) => {
                let mut targets = paths.strings().into_iter().flat_map(locate).map(Target::from);
                vec![whole(
                    targets
                        .find(|target| matches!(target, Target::Malformed(_)))
                        .unwrap_or(Target::AsGiven),
                    Need::Grant,
                )]
            }
            (Some(BuiltIn::Exec), line) => {
                let steps = line
                    .and_then(Json::as_str)
                    .map_or_else(shell::unseen, |line| shell::analyse(line, &place, meter));
                let mut beside = request.args.clone();
                beside.remove(BuiltIn::Exec.subject());
                let cost = Json::Object(beside.clone()).to_string().len();
                let effects = steps
                    .into_iter()
                    .take_while(|_| meter.spend(cost))
                    .map(|step| Effect::of_step(step, &request.action, &beside));
                effects.chain([whole(Target::Line, Need::NoSureDenial)]).collect()
            }
            _ => vec![whole(Target::AsGiven, Need::Grant)],
        };

        let named = links.iter().flat_map(|link| link.scope.lines_in(request, meter));
        let mut lines: Vec<&str> = named
            .filter(|line| {
                built_in != Some(BuiltIn::Exec) || subject.and_then(Json::as_str) != Some(line)
            })
            .collect();
        lines.sort_unstable();
        lines.dedup();
        for step in lines.into_iter().flat_map(|line| shell::analyse(line, &place, meter)) {
            // The rule that names the argument grants its commands.
            let is_command = matches!(step.deed, Deed::Run(_) | Deed::Unknown(BuiltIn::Exec, _));
            let effect = Effect::of_step(step, &BuiltIn::Exec.into(), &Object::new());
            list.push(Effect {
                need: if is_command { Need::NoRestriction } else { effect.need },
                ..effect
            });
        }
        Self { place, list }
    }
}

impl From<Location> for Target {
    fn from(location: Location) -> Self {
        match location {
            Location::Invalid(cause) => Self::Malformed(cause.to_owned()),
            location => Self::File(location, Reach::Name),
        }
    }
}

impl Effect {
    pub fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::named(self.action.as_str())
    }

    /// The argument that [`Effect::target`] describes.
    pub fn subject(&self) -> Option<&Json> {
        self.args.get(self.built_in()?.subject())
    }

    /// Whether budgets and pins hold for it. A word that only might be a path is not enough.
    pub fn is_certain(&self) -> bool {
        self.need != Need::NoSureDenial
    }

    pub fn shown_target(&self) -> Option<String> {
        match &self.target {
            Target::File(location, _) => location.known().map(|path| wildcard::shown(path.text())),
            Target::Unknown(_) => None,
            _ => self.subject()?.as_str().map(str::to_owned),
        }
    }

    /// The effect in a few words, such as "fs.read of `/etc/hosts`".
    pub fn describe(&self) -> String {
        let action = &self.action;
        let Some(written) = self.subject().and_then(Json::as_str) else {
            return action.to_string();
        };
        let plain = format!("{action} of `{}`", excerpt(written));
        match (&self.target, self.quote.as_deref().map(excerpt)) {
            (Target::Unknown(_) | Target::Malformed(_), Some(quote)) => format!("`{quote}`"),
            (_, Some(quote)) if self.need == Need::NoSureDenial => {
                format!("{plain}, which `{quote}` names and so may do,")
            }
            (Target::File(_, Reach::Tree | Reach::Contents), Some(quote)) => {
                format!("{plain} and all below it, in `{quote}`")
            }
            (_, Some(quote)) if !plain.contains(&quote) => format!("{plain} in `{quote}`"),
            (Target::File(Location::Known(path), _), None) if path.text() != written => {
                format!("{plain} (that is, `{}`)", excerpt(path.text()))
            }
            _ => plain,
        }
    }

    /// A command keeps the line's own action and its other arguments, for the rules that name them.
    fn of_step(Step { deed, need, quote, times }: Step, exec: &Action, beside: &Object) -> Self {
        let mut method = Json::Null;
        let (built_in, text, target) = match deed {
            Deed::Run(command) => (BuiltIn::Exec, command.text(), Target::Command(command)),
            Deed::File(built_in, path, reach) => {
                (built_in, wildcard::shown(path.text()), Target::File(Location::Known(path), reach))
            }
            Deed::Fetch { url, method: known } => {
                method = known.into();
                (BuiltIn::Fetch, url, Target::AsGiven)
            }
            Deed::SetEnv(name) => (BuiltIn::SetEnv, name, Target::AsGiven),
            Deed::Unknown(built_in, cause) => (built_in, quote.to_string(), Target::Unknown(cause)),
            Deed::Malformed(cause) => (BuiltIn::Exec, quote.to_string(), Target::Malformed(cause)),
        };
        let (action, mut args) = match built_in {
            BuiltIn::Exec => (exec.clone(), beside.clone()),
            BuiltIn::Fetch => (built_in.into(), Object::from([("method".to_owned(), method)])),
            _ => (built_in.into(), Object::new()),
        };
        args.insert(built_in.subject().to_owned(), text.into());
        let weight = if need == Need::Grant { times } else { 0 };
        Self { action, args, target, need, quote: Some(quote), weight }
    }
}

/// The absolute paths, not yet folded, whose symbolic links the caller should report.
pub fn paths_named(request: &Request) -> Vec<String> {
    let meter = Meter::new();
    let place = Place::of(request, &meter);
    let Some(built_in) = BuiltIn::named(request.action.as_str()) else { return Vec::new() };
    let texts =
        request.args.get(built_in.subject()).map(Json::strings).unwrap_or_default().into_iter();
    match built_in {
        BuiltIn::Read | BuiltIn::Write => texts
            .flat_map(|path| place.readings(path, place.cwd.as_deref(), &meter))
            .flatten()
            .collect(),
        BuiltIn::Exec => texts.flat_map(|line| shell::paths_named(line, &place, &meter)).collect(),
        BuiltIn::Fetch | BuiltIn::SetEnv => Vec::new(),
    }
}
