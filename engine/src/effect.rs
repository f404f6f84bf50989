//! What a request would do, in the form that rules are matched against.

use crate::action::BuiltIn;
use crate::json::{Json, Object};
use crate::meter::Meter;
use crate::place::{Location, Place};
use crate::text::excerpt;
use crate::{Action, Request};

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
}

/// What is known of the argument that a built-in action is about.
#[derive(Debug)]
pub(crate) enum Target {
    /// No more than `args` says.
    AsGiven,
    /// One of the files that the path may be. Each is an effect, as each must pass.
    File(Location),
    /// What it does cannot be worked out, so it falls to `otherwise`.
    Opaque(&'static str),
    /// It makes no sense, so it is denied.
    Malformed(&'static str),
}

impl Effects {
    pub fn of(request: &Request, meter: &Meter) -> Self {
        let place = Place::of(request, meter);
        let locate = |path| place.locate(path, place.cwd.as_deref(), meter);
        let targets = match (BuiltIn::named(request.action.as_str()), request.args.get("path")) {
            (Some(BuiltIn::Read | BuiltIn::Write), Some(Json::String(path))) => {
                locate(path).into_iter().map(Target::from).collect()
            }
            (Some(BuiltIn::Read | BuiltIn::Write), Some(paths)) => {
                let mut targets = paths.strings().into_iter().flat_map(locate).map(Target::from);
                vec![
                    targets
                        .find(|target| matches!(target, Target::Malformed(_)))
                        .unwrap_or(Target::AsGiven),
                ]
            }
            (Some(BuiltIn::Exec), _) => {
                vec![Target::Opaque("this version does not read shell commands")]
            }
            _ => vec![Target::AsGiven],
        };
        let effect =
            |target| Effect { action: request.action.clone(), args: request.args.clone(), target };
        Self { list: targets.into_iter().map(effect).collect(), place }
    }
}

impl From<Location> for Target {
    fn from(location: Location) -> Self {
        match location {
            Location::Invalid(cause) => Self::Malformed(cause),
            location => Self::File(location),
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

    /// The effect in a few words, such as "fs.read of `/etc/hosts`".
    pub fn describe(&self) -> String {
        let Some(written) = self.subject().and_then(Json::as_str) else {
            return self.action.to_string();
        };
        let plain = format!("{} of `{}`", self.action, excerpt(written));
        match &self.target {
            Target::File(Location::Known(path)) if path.text() != written => {
                format!("{plain} (that is, `{}`)", excerpt(path.text()))
            }
            _ => plain,
        }
    }
}

/// The absolute paths, not yet folded, whose symbolic links the caller should report.
pub fn paths_named(request: &Request) -> Vec<String> {
    let meter = Meter::new();
    let place = Place::of(request, &meter);
    let is_file =
        matches!(BuiltIn::named(request.action.as_str()), Some(BuiltIn::Read | BuiltIn::Write));
    let paths = request.args.get("path").filter(|_| is_file).map(Json::strings).unwrap_or_default();
    paths
        .into_iter()
        .flat_map(|path| place.readings(path, place.cwd.as_deref(), &meter))
        .flatten()
        .collect()
}
