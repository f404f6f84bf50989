//! The suites that are written in Python, run against this build.

use crate::support::{python_with, repo, skip};

fn pytest(path: &str) {
    let Some(mut python) = python_with("pytest") else { return };
    python.args(["-B", "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", path]);
    let ran = python
        .current_dir(repo(""))
        .env("PROCURA_BIN", env!("CARGO_BIN_EXE_procura"))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&ran.stdout);
    assert!(ran.status.success(), "{report}{}", String::from_utf8_lossy(&ran.stderr));
    if let Some(line) = report.lines().find(|line| line.starts_with("SKIPPED")) {
        skip(&format!("more for some of its cases: {line}"));
    }
}

#[test]
fn real_agents_obey_the_hook() {
    pytest("tests/peers/test_harnesses.py");
}

#[test]
fn real_mcp_peers_work_through_the_proxy() {
    pytest("tests/peers/test_mcp.py");
}

#[test]
fn the_console_works_in_a_real_browser() {
    pytest("tests/peers/test_console.py");
}

#[test]
fn people_sign_in_with_a_real_provider() {
    pytest("tests/peers/test_sign_in.py");
}

#[test]
fn stock_clients_speak_the_standards() {
    pytest("tests/peers/test_standards.py");
}

#[test]
fn the_python_client_passes_its_own_tests() {
    if python_with("httpx, cryptography").is_some() {
        pytest("client/python");
    }
}
