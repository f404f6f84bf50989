use std::collections::BTreeMap;
use std::fs;

use procura_engine::json::Json;
use procura_engine::{Preset, Scope};
use serde::Deserialize;

use crate::support::{Service, decide_line, repo};

#[derive(Deserialize)]
struct Case {
    scope: Json,
    request: Json,
    decision: String,
    code: Option<String>,
}

/// Runs the cases through a real service, and returns how many there were.
async fn run_cases(file: &str) -> usize {
    let read = |name: &str| fs::read_to_string(repo("tests/data").join(name)).unwrap();
    let named: BTreeMap<String, Json> = serde_json::from_str(&read("scopes.json")).unwrap();
    let service = Service::start();
    let (mut ran, mut wrong) = (0, Vec::new());
    for line in read(file).lines() {
        let case: Case = serde_json::from_str(line).unwrap();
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

#[tokio::test]
async fn the_language_cases_hold() {
    assert_eq!(run_cases("scope-cases.jsonl").await, 152);
}

#[tokio::test]
async fn faults_reported_elsewhere_do_not_occur() {
    assert_eq!(run_cases("report-cases.jsonl").await, 24);
}

#[tokio::test]
async fn doubt_resolves_to_the_stricter_side() {
    assert!(run_cases("edge-cases.jsonl").await > 90);
}

/// `command-cases.toml` lists lines under the decision that each gets.
#[test]
fn commands_are_understood_however_they_are_spelled() {
    let read = |name: &str| fs::read_to_string(repo("tests/data").join(name)).unwrap();
    let named: BTreeMap<String, Json> = serde_json::from_str(&read("scopes.json")).unwrap();
    let groups: BTreeMap<String, serde_json::Value> =
        toml::from_str(&read("command-cases.toml")).unwrap();
    let (mut ran, mut wrong) = (0, Vec::new());
    for (name, group) in groups {
        let source = match (group.get("scope"), name.parse::<Preset>()) {
            (Some(scope), _) => scope.clone().into(),
            (_, Ok(preset)) => preset.scope("/srv/repo").unwrap(),
            _ => named[&name].clone(),
        };
        let scope = Scope::parse(source).unwrap();
        for verdict in ["allow", "ask", "deny"] {
            for line in group[verdict].as_array().into_iter().flatten() {
                let judgement = decide_line(&scope, line.as_str().unwrap(), "/srv/repo");
                ran += 1;
                if judgement.verdict.as_str() != verdict {
                    wrong.push(format!(
                        "{name}, not {verdict}: {line} {:?}",
                        judgement.reasons.first().map(|reason| &reason.message)
                    ));
                }
            }
        }
    }
    assert!(
        ran > 300 && wrong.is_empty(),
        "{} of {ran} are wrong:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
}
