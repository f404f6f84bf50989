mod api;
mod command;
mod judge;
mod load;
pub mod postgres;
mod service;
mod timed;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use api::{Api, Identity, Reply, gist, with};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
pub use command::{Ran, procura, run};
pub use judge::audited;
pub use load::Load;
use procura_client::{Failure, LogKey, Summary, Verifier};
use procura_engine::{Judgement, Link, LinkName, Request, Scope, judge};
use serde_json::{Value, json};
pub use service::Service;
pub use timed::Timed;

pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Says that a test did not run. In CI that is a failure.
pub fn skip(missing: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    assert!(std::env::var_os("CI").is_none(), "{test} cannot be skipped in CI: it needs {missing}");
    // Written past the harness, which hides what passing tests print.
    std::io::stderr()
        .write_all(format!("SKIPPED {test}: it needs {missing}\n").as_bytes())
        .unwrap();
}

/// Waits for something that must happen by itself. The limit only ends a test that would hang.
pub async fn eventually(what: &str, mut has_happened: impl AsyncFnMut() -> bool) {
    let start = std::time::Instant::now();
    while !has_happened().await {
        assert!(start.elapsed().as_secs() < 120, "waited in vain until {what}");
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}

pub fn works(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

pub fn python_with(modules: &str) -> Option<Command> {
    let found = works(Command::new("python3").args(["-c", &format!("import {modules}")]));
    if !found {
        skip(&format!("python3 with {modules}"));
    }
    found.then(|| Command::new("python3"))
}

/// Public test data, which is kept beside the repository.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = repo("../shared/data").join(path);
    if !path.exists() {
        skip("the public vectors in ../shared/data");
    }
    path.exists().then_some(path)
}

/// The payload of a JWS, unverified.
pub fn payload(jws: &str) -> Value {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(jws.split('.').nth(1).unwrap()).unwrap())
        .unwrap()
}

pub fn verify(key: &LogKey, export: &str) -> Result<Summary, Failure> {
    verify_by(Verifier::new(key.clone()), export)
}

pub fn replay(key: &LogKey, export: &str) -> Result<Summary, Failure> {
    verify_by(Verifier::new(key.clone()).replay(), export)
}

pub fn verify_by(mut verifier: Verifier, export: &str) -> Result<Summary, Failure> {
    export.split('\n').try_for_each(|line| verifier.line(line.as_bytes()))?;
    verifier.finish()
}

/// Matched, erased, withheld and unsupported, once none is mismatched.
#[track_caller]
pub fn replayed(key: &LogKey, export: &str) -> [u64; 4] {
    let counts = replay(key, export).unwrap().replay.unwrap();
    [counts.matched, counts.erased, counts.withheld, counts.unsupported]
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn line_request(line: &str, cwd: &str) -> Request {
    let request =
        json!({"action": "shell.exec", "args": {"command": line}, "cwd": cwd, "home": "/home/ada"});
    serde_json::from_str(&request.to_string()).unwrap()
}

pub fn decide_line(scope: &Scope, line: &str, cwd: &str) -> Judgement {
    judge(&line_request(line, cwd), &[Link { name: LinkName::Trial, scope }])
}
