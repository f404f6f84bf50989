//! Everything that decides: scopes, verdicts and every change of authority.
//!
//! The crate is pure. It has no I/O, clock or randomness, so the same inputs give the same
//! decision in the service and in an offline audit.

mod action;
mod decision;
mod effect;
pub mod json;
mod judge;
mod meter;
mod passport;
mod pattern;
mod place;
mod preset;
mod principal;
mod request;
mod scope;
mod shell;
pub mod state;
pub mod text;
pub mod time;
mod web_address;
mod widening;

pub use action::{Action, ActionError};
pub use decision::{Judgement, Reason, ReasonCode, Verdict};
pub use effect::paths_named;
pub use judge::{EffectVerdict, Link, LinkName, explain, judge};
pub use passport::{Chain, Passport, Terms, TermsError};
pub use preset::{Preset, PresetError};
pub use principal::{Name, NameError, Principal, Role};
pub use request::Request;
pub use scope::{Scope, ScopeError};
pub use widening::{Widening, find_widenings};

/// The version of the scope language, recorded with each decision so that it can be replayed.
pub const LANGUAGE_VERSION: u64 = 1;
