//! Holds everything that decides: scopes, verdicts and every change of authority.
//!
//! The crate is pure. It has no I/O, clock or randomness, so the same inputs give the same
//! decision in the service and in an offline audit.
//!
//! | Module | What it does |
//! | --- | --- |
//! | `language` | It numbers the versions of the scope language, and lists how they differ. |
//! | `pattern` | It matches text, paths and URLs. |
//! | `request` | It finds the files that a request's paths name. |
//! | `shell` | It works out what a shell line would do, and matches commands. |
//! | `scope` | It parses scopes, flattens each [`template`], and matches one rule against one effect. |
//! | `model` | It defines principals, passports, links, approvals and permits. |
//! | `judge` | It gives the verdict of a list of links on a request. |
//! | [`state`] | It applies commands in ledger order, with budgets, approvals and revocations. |
//! | [`replay`] | It rebuilds the state from entries, and makes their decisions again. |
//! | [`advice`], [`import`], [`confinement`] | They serve authors and sandboxes, and decide nothing. |
//!
//! Each module builds on those in the rows above it.

pub mod advice;
pub mod confinement;
mod digest;
pub mod import;
mod judge;
mod language;
mod meter;
mod model;
mod pattern;
pub mod replay;
mod request;
mod scope;
mod shell;
pub mod state;

pub use procura_types::{
    Action, ActionError, ApprovalStatus, Preset, Reason, ReasonCode, Request, Role, Verdict, json,
    text, time,
};
use procura_types::{EntryKind, EntryOwner, Erasure, action};

pub use self::digest::digest;
pub use self::judge::{
    EffectVerdict, OpenQuestions, PossibleAccess, Situation, Unanswerable, Widening, answers_all,
    commits, could_pass, directory_key, directory_keys, explain, find_widenings, globs_named,
    judge, paths_named, paths_touched, possible_access, resource, stored_directory_keys,
};
pub use self::model::{
    Answer, Answerers, ApprovalQuestion, Chain, ClaimMismatch, DEFAULT_TTL_SECONDS, Judgement,
    Link, LinkName, Membership, Name, NameError, Passport, PassportTerms, PassportTermsError,
    Principal, Provenance, RequestBinding, Suspension, SuspensionTarget, Suspensions, Team,
    TeamRef, Template, TemplateRef, TemplateTerms, Ticket, TicketPurpose, Trust, TrustTerms,
};
pub use self::request::listings::name_fits;
pub use self::scope::{
    Amount, PresetError, Scope, ScopeError, ScopePool, StandingRules, preset_scope, template,
};

/// Each decision records this version of the scope language, so that it can be replayed.
pub const LANGUAGE_VERSION: u64 = language::Language::CURRENT.number();

#[cfg(test)]
mod tests {
    use crate::advice::LintCode;
    use crate::scope::FINDING_CODES;

    #[test]
    fn a_scope_can_accept_every_finding_of_the_linter() {
        assert_eq!(FINDING_CODES, LintCode::ALL.map(LintCode::code));
    }
}
