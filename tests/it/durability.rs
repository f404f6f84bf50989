//! Order and durability under load, judged by the shipped verifier.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use procura_client::{AuthorizeRequest, Client, Decision};
use rand::prelude::*;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::support::{Identity, Service, json_lines, payload, verify};

const CLIENTS: usize = 64;
const MAX_CHECKS_EACH: usize = 2000;

/// Clients that each check until they are denied a few times, or get no answer.
struct Load {
    clients: JoinSet<Vec<Decision>>,
    answered: Arc<AtomicUsize>,
}

impl Load {
    fn start(service: &Service, passports: &[Identity]) -> Self {
        let mut load = Self { clients: JoinSet::new(), answered: Arc::default() };
        for passport in passports.iter().cycle().take(CLIENTS) {
            let (client, answered) =
                (Client::new(&service.url, &passport.secret).unwrap(), load.answered.clone());
            load.clients.spawn(async move {
                let request = AuthorizeRequest::new("fs.read").arg("path", "/srv/a");
                let (mut decisions, mut denials) = (Vec::new(), 0);
                while denials < 3 && decisions.len() < MAX_CHECKS_EACH {
                    let Ok(decision) = client.authorize(&request).await else { break };
                    denials += usize::from(!decision.is_allowed());
                    decisions.push(decision);
                    answered.fetch_add(1, Ordering::Relaxed);
                }
                decisions
            });
        }
        load
    }

    async fn reach(&self, answers: usize) {
        let waiting = async {
            while self.answered.load(Ordering::Relaxed) < answers {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), waiting).await.expect("the load stalled");
    }

    async fn finish(self) -> Vec<Decision> {
        self.clients.join_all().await.into_iter().flatten().collect()
    }
}

async fn family(service: &Service) -> Vec<Identity> {
    let root = service.reader(&service.admin).await;
    let child = service.reader(&root.secret).await;
    let grandchild = service.reader(&child.secret).await;
    vec![root, child, grandchild]
}

/// The whole ledger, once its export has verified and holds every answer as it was given.
async fn audited(service: &Service, answers: &[Decision]) -> Vec<Value> {
    let export = service.export(&service.admin, json!({})).await;
    verify(&service.log_key(), &export).unwrap();
    let entries: Vec<Value> =
        json_lines(&export).into_iter().filter_map(|line| line.get("entry").cloned()).collect();
    for answer in answers {
        let entry = entries
            .get(answer.index as usize)
            .unwrap_or_else(|| panic!("entry {} is lost", answer.index));
        assert_eq!(
            (entry, &entry["decision"]),
            (&payload(&answer.receipt), &json!(answer.decision))
        );
    }
    entries
}

#[tokio::test(flavor = "multi_thread")]
async fn no_allow_follows_a_revocation() {
    let service = Service::start();
    let passports = family(&service).await;
    let load = Load::start(&service, &passports);
    load.reach(500).await;
    let revoked_at = service.revoke(&service.admin, &passports[0]).await.is(200)["index"]
        .as_u64()
        .unwrap() as usize;
    let entries = audited(&service, &load.finish().await).await;

    let count = |entries: &[Value], verdict: &str| {
        entries.iter().filter(|entry| entry["decision"] == verdict).count()
    };
    let (before, after) = entries.split_at(revoked_at);
    assert_eq!((count(after, "allow"), count(before, "deny")), (0, 0));
    // The control: all the clients were at work on both sides of it.
    assert!(count(before, "allow") >= 500);
    assert_eq!(count(after, "deny"), CLIENTS * 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_service_loses_no_answered_entry() {
    let mut service = Service::start();
    let passports = family(&service).await;
    let (mut answers, mut rng) = (Vec::new(), StdRng::seed_from_u64(3));
    for round in 0..5 {
        let load = Load::start(&service, &passports);
        load.reach(rng.random_range(100..600)).await;
        if round == 4 {
            service.revoke(&service.admin, &passports[0]).await.is(200);
        }
        service.kill();
        answers.extend(load.finish().await);
        service.restart().unwrap();
    }
    audited(&service, &answers).await;
    assert_eq!(service.outcome(&passports[2], "/srv/a").await, "revoked");
}

#[tokio::test]
async fn a_failed_commit_allows_nothing_and_is_forgotten() {
    let service = Service::start();
    let passport = service.reader(&service.admin).await;
    assert_eq!(service.outcome(&passport, "/srv").await, "allow");
    service
        .edit_database(
            "CREATE TRIGGER full BEFORE UPDATE ON head BEGIN SELECT RAISE(ABORT, 'disk full'); END",
        )
        .await;

    let check = service
        .call(
            "POST /v1/authorize",
            &passport.secret,
            json!({"action": "fs.read", "args": {"path": "/srv"}}),
        )
        .await;
    check.is_problem(503, "unavailable");
    assert_eq!(check.headers["retry-after"], "1");
    service.revoke(&service.admin, &passport).await.is_problem(503, "unavailable");
    service.get("/readyz", "").await.is_problem(503, "unavailable");

    service.edit_database("DROP TRIGGER full").await;
    assert_eq!(service.outcome(&passport, "/srv").await, "allow");
    service.get("/readyz", "").await.is(200);
    assert_eq!(audited(&service, &[]).await.len(), 6);
}
