use std::collections::BTreeMap;
use std::fs;

use procura_engine::json::Json;
use serde::Deserialize;

use crate::support::{Service, repo};

#[derive(Deserialize)]
struct Case {
    scope: Json,
    request: Json,
    decision: String,
    code: Option<String>,
}

/// Runs the cases that `wanted` picks through a real service, and returns how many there were.
async fn run_cases(file: &str, wanted: fn(&Case) -> bool) -> usize {
    let read = |name: &str| fs::read_to_string(repo("tests/data").join(name)).unwrap();
    let named: BTreeMap<String, Json> = serde_json::from_str(&read("scopes.json")).unwrap();
    let service = Service::start();
    let (mut ran, mut wrong) = (0, Vec::new());
    for line in read(file).lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        if !wanted(&case) {
            continue;
        }
        let scope = case.scope.as_str().map_or(&case.scope, |name| &named[name]);
        let body = format!(r#"{{"agent": "a", "scope": {scope}}}"#);
        let passport =
            service.send("POST /v1/passports", &service.admin, body).await.identity("token");
        let answer = service
            .send("POST /v1/authorize", &passport.secret, case.request.to_string())
            .await
            .is(200);
        let first = &answer["reasons"][0];
        let is_explained = (case.decision == "allow") == first.is_null();
        if answer["decision"] != case.decision
            || !is_explained
            || case.code.is_some_and(|code| first["code"] != code)
        {
            wrong.push(format!("{line}\n  got {} {}", answer["decision"], answer["reasons"]));
        }
        ran += 1;
    }
    assert!(wrong.is_empty(), "{} of {ran} are wrong:\n{}", wrong.len(), wrong.join("\n"));
    ran
}

fn is_not_a_command(case: &Case) -> bool {
    case.request.get("action").unwrap().as_str() != Some("shell.exec")
}

#[tokio::test]
async fn the_language_cases_hold() {
    assert_eq!(run_cases("scope-cases.jsonl", is_not_a_command).await, 54);
}

#[tokio::test]
async fn faults_reported_elsewhere_do_not_occur() {
    assert_eq!(run_cases("report-cases.jsonl", is_not_a_command).await, 7);
}

#[tokio::test]
async fn doubt_resolves_to_the_stricter_side() {
    assert!(run_cases("edge-cases.jsonl", |_| true).await > 90);
}
