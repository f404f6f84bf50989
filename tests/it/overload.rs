//! Tests slow clients, floods and shutdown.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::support::{Api, Identity, Load, Service, apply, audited, eventually, on_each_database};

const BODY: &str = r#"{"action": "fs.read", "args": {"path": "/srv"}}"#;
const GO_ON: &str = "HTTP/1.1 100 Continue\r\n\r\n";

async fn sending(api: &Api, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// Starts a check, and returns once the service awaits a body of `length` bytes.
pub async fn awaiting_body(api: &Api, passport: &Identity, length: usize) -> TcpStream {
    let (stream, answer) = start_check(api, passport, length).await;
    assert_eq!(answer, GO_ON);
    stream
}

/// Sends a check's headers, and returns the start of the answer.
async fn start_check(api: &Api, passport: &Identity, length: usize) -> (TcpStream, String) {
    let head = format!(
        "POST /v1/authorize HTTP/1.1\r\nauthorization: Bearer {}\r\ncontent-length: {length}\r\nexpect: 100-continue\r\n\r\n",
        passport.secret
    );
    let mut stream = sending(api, &head).await;
    let mut answer = vec![0; GO_ON.len()];
    stream.read_exact(&mut answer).await.unwrap();
    (stream, String::from_utf8(answer).unwrap())
}

async fn until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    let reading =
        tokio::time::timeout(std::time::Duration::from_secs(20), stream.read_to_string(&mut text));
    reading.await.expect("the service kept the connection").unwrap();
    text
}

#[apply(on_each_database)]
#[tokio::test]
async fn a_slow_client_is_cut_off() {
    let service = Service::start_with(&["--client-timeout", "1s"]);
    let passport = service.reader(&service.admin).await;
    let slow = [
        sending(&service, "").await,
        sending(&service, "POST /v1/authorize HTTP/1.1\r\nhost").await,
    ];
    let idle = sending(&service, "GET /healthz HTTP/1.1\r\n\r\n").await;
    let bodiless = awaiting_body(&service, &passport, 9).await;
    for stream in slow {
        assert_eq!(until_closed(stream).await, "");
    }
    assert!(until_closed(idle).await.starts_with("HTTP/1.1 200"));
    assert!(until_closed(bodiless).await.contains("too_slow"));
}

#[apply(on_each_database)]
#[tokio::test(flavor = "multi_thread")]
async fn a_revocation_gets_through_a_flood_that_holds_every_connection() {
    let service = Service::start_with(&["--max-connections", "32", "--rate-limit", "0"]);
    let passports = service.family().await;
    let load = Load::start(&[&service], &passports);
    load.gets(500).await;
    let newcomer = Api::new(service.url.clone(), service.admin.clone());
    newcomer.revoke(&service.admin, &passports[0]).await.is(200);
    audited(&service, &load.denied().await);
}

#[apply(on_each_database)]
#[tokio::test]
async fn a_human_who_holds_every_connection_stops_nobody_elses_checks() {
    let service = Service::start_with(&["--max-connections", "8"]);
    let ada = service.principal("ada", &[]).await;
    let greedy = service.reader(&ada.secret).await;
    let other = service.reader(&service.admin).await;
    let newcomer = Api::new(service.url.clone(), service.admin.clone());
    let mut held = Vec::new();
    // The set-up has kept some connections, so the share past the limit may fill a little sooner.
    let refusal = loop {
        let (stream, status) = start_check(&service, &greedy, BODY.len()).await;
        if status != GO_ON {
            break status + &until_closed(stream).await;
        }
        held.push(stream);
        assert!(held.len() <= 8 + 16);
    };
    assert!(held.len() > 16, "{}", held.len());
    for part in ["HTTP/1.1 503", "retry-after: 1\r\n", r#""code":"unavailable""#, "overloaded"] {
        assert!(refusal.contains(part), "{refusal}");
    }

    assert_eq!(newcomer.outcome(&other, "/srv").await, "allow");
    newcomer.get("/v1/entries", &service.admin).await.is_problem(503, "unavailable");
    let metrics = newcomer.get("/metrics", "").await.text;
    assert!(metrics.contains("procura_over_share_total{limit=\"connections\"} 1"), "{metrics}");
    let anonymous =
        sending(&service, "POST /oauth/revoke HTTP/1.1\r\ncontent-length: 9\r\n\r\n").await;
    assert!(until_closed(anonymous).await.contains("too long to arrive"));
    newcomer.revoke(&greedy.secret, &greedy).await.is(200);
}

#[apply(on_each_database)]
#[tokio::test]
async fn a_flood_of_delegations_is_limited() {
    let service = Service::start_with(&[]);
    let root = service.reader(&service.admin).await;
    let mut calls = JoinSet::new();
    eventually("one is refused", async || {
        for _ in 0..150 {
            let api = service.clone();
            let token = root.secret.clone();
            // These are refused after they are counted, so that even a busy machine outruns the limit.
            let nameless = json!({"agent": "", "scope": {}});
            calls.spawn(
                async move { api.call("POST /v1/passports", &token, nameless).await.status },
            );
        }
        std::mem::take(&mut calls).join_all().await.contains(&429)
    })
    .await;
    assert_eq!(service.outcome(&root, "/srv").await, "allow");
}

#[cfg(unix)]
#[apply(on_each_database)]
#[tokio::test]
async fn sigterm_lets_a_running_request_finish() {
    let mut service = Service::start();
    let passport = service.reader(&service.admin).await;
    let mut running = awaiting_body(&service, &passport, BODY.len()).await;
    service.signal(rustix::process::Signal::TERM);
    eventually("it takes no more", async || !service.try_get("/healthz").await).await;
    running.write_all(BODY.as_bytes()).await.unwrap();
    assert!(until_closed(running).await.contains(r#""decision":"allow""#));
    service.stop();
    assert_eq!(
        std::fs::read_to_string(service.file("checkpoint")).unwrap().lines().nth(1),
        Some("4")
    );
}
