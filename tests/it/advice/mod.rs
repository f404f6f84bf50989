//! Lint, diff, simulate, suggest and import.

mod files;
mod import;
mod mistakes;
mod rollout;
mod suggestions;

use procura_engine::advice::{Effort, Example, Finding, lint};
use procura_engine::{Link, LinkName, Request, Scope, Verdict, judge};
use serde_json::Value;

fn scope(source: Value) -> Scope {
    Scope::parse(source.into()).unwrap()
}

fn verdict(scope: &Scope, request: &Request) -> Verdict {
    judge(request, &[Link { name: LinkName::Trial, scope }]).verdict
}

/// By way of its JSON, as whoever reads the output would.
#[track_caller]
fn confirm(scope: &Scope, example: &Example, expected: Verdict) {
    let request = serde_json::from_str(&serde_json::to_string(&example.request).unwrap()).unwrap();
    assert_eq!(verdict(scope, &request), expected, "{example:?}");
}

/// Those that it does not accept, once every example is confirmed.
fn findings(scope: &Scope) -> Vec<Finding> {
    let found = lint(scope, &[], Effort::Thorough);
    assert!(found.is_complete);
    found
        .findings
        .iter()
        .for_each(|finding| confirm(scope, &finding.example, finding.example.decision));
    found.findings.into_iter().filter(|finding| finding.accepted.is_none()).collect()
}
