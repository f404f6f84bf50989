//! What a request would do, in the form that rules are matched against.

use crate::action::BuiltIn;
use crate::json::{Json, Object};
use crate::place::{Location, Place};
use crate::text::excerpt;
use crate::{Action, Request};

/// A request and its effects, worked out once for all the links that judge it.
#[derive(Debug)]
pub struct Effects {
    request: Request,
    pub(crate) place: Place,
    pub(crate) list: Vec<Effect>,
}

#[derive(Debug)]
pub(crate) struct Effect {
    pub action: Action,
    pub args: Object,
    pub obstacle: Option<Obstacle>,
}

/// Why no rule can grant an effect.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Obstacle {
    /// What it does cannot be worked out, so it falls to `otherwise`.
    Opaque(&'static str),
    /// It makes no sense, so it is denied.
    Malformed(&'static str),
}

impl Effects {
    pub fn of(request: Request) -> Self {
        let place = Place::of(&request);
        let obstacle = match BuiltIn::named(request.action.as_str()) {
            Some(BuiltIn::Read | BuiltIn::Write) => request
                .args
                .get("path")
                .and_then(|path| invalid_path(path, &place))
                .map(Obstacle::Malformed),
            Some(BuiltIn::Exec) => {
                Some(Obstacle::Opaque("this version does not read shell commands"))
            }
            _ => None,
        };
        let effect =
            Effect { action: request.action.clone(), args: request.args.clone(), obstacle };
        Self { request, place, list: vec![effect] }
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub(crate) fn into_request(self) -> Request {
        self.request
    }
}

impl Effect {
    pub fn built_in(&self) -> Option<BuiltIn> {
        BuiltIn::named(self.action.as_str())
    }

    /// The effect in a few words, such as "fs.read of `/etc/hosts`".
    pub fn describe(&self) -> String {
        let subject =
            self.built_in().and_then(|built_in| self.args.get(built_in.subject())?.as_str());
        match subject {
            Some(subject) => format!("{} of `{}`", self.action, excerpt(subject)),
            None => self.action.to_string(),
        }
    }
}

fn invalid_path(value: &Json, place: &Place) -> Option<&'static str> {
    match value {
        Json::Array(items) => items.iter().find_map(|item| invalid_path(item, place)),
        Json::String(path) => match place.absolute(path) {
            Err(Location::Invalid(cause)) => Some(cause),
            _ => None,
        },
        _ => None,
    }
}
