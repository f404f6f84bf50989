//! Tests `procura apply` and `procura config export`.

use std::fs;

use serde_json::{Value, json};

use super::{Platform, obtain, reviewer};
use crate::support::{CommandOutput, Service, apply, audited, on_each_database, run, with};

fn company() -> Value {
    json!({
        "policy": {"allow": ["*"], "deny": ["fs.read(**/.env)"]},
        "default_ceiling": {"allow": ["fs.read(/srv/docs/**)"]},
        "people": {"ada": {"roles": ["Auditor"]}, "bob": {}},
        "teams": {
            "payments": {"ceiling": {"allow": ["fs.read(/srv/**)"]}, "leads": ["ada"], "members": ["Bob"]},
            "support": {"groups": ["support"]},
        },
        "templates": {"reviewer": with(reviewer(), "teams", ["payments"])},
        "trusts": {"ci": with(Platform(1).trust("bob"), "team", "payments")},
    })
}

fn changed(pointer: &str, value: Value) -> Value {
    let mut file = company();
    *file.pointer_mut(pointer).unwrap() = value;
    file
}

fn apply_file(service: &Service, file: &Value, flags: &[&str]) -> CommandOutput {
    run(service.command().args(["apply", "-"]).args(flags), &format!("{file:#}"))
}

#[apply(on_each_database)]
#[tokio::test]
async fn people_are_stored_rightly_however_many_change_at_once() {
    let service = Service::start();
    let names = Vec::from_iter((0..150).map(|n| format!("p{n}")));
    let file = |roles: &[&str], leads: &[String], members: &[String]| {
        let people = names.iter().map(|name| (name.clone(), json!({"roles": roles})));
        json!({"people": Value::from_iter(people), "teams": {"t": {"leads": leads, "members": members}}})
    };
    let steps =
        [file(&[], &names[..1], &names[1..]), file(&["auditor"], &names[70..], &names[5..70])];
    for (step, leads, members) in [(&steps[0], 1, 150), (&steps[1], 80, 145)] {
        apply_file(&service, step, &["--prune"]).exits(0);
        let stored = service.items("/v1/teams/t/members?limit=100", &service.admin).await;
        let is_lead = |member: &&Value| member["lead"] == true;
        assert_eq!((stored.iter().filter(is_lead).count(), stored.len()), (leads, members));
        assert_eq!(apply_file(&service, step, &[]).exits(0), "The service matches the file.");
    }
    audited(&service, &[]);
}

#[apply(on_each_database)]
#[tokio::test]
async fn a_file_is_applied_whole_or_not_at_all_and_only_once() {
    let service = Service::start();
    let empty = service.entries().await.len();
    for (pointer, value, cause) in [
        ("/policy/deny/0", json!("fs.read("), "`policy.deny[0]`"),
        ("/teams/support", json!({"grups": []}), "unknown field `grups`"),
        ("/teams/payments/members/0", json!("bobby"), "nobody is called `bobby`"),
        ("/templates/reviewer/teams/0", json!("sales"), "no team is called `sales`"),
        ("/templates/reviewer/teams/0", json!("support"), "only for other teams"),
        ("/trusts/ci/team", json!("support"), "not in a team named `support`"),
        ("/trusts/ci/params", json!({}), "needs the parameter `repo`"),
        ("/people", json!({"ada": {}, "bob": {}, "admin": {"roles": []}}), "last active admin"),
    ] {
        for flags in [&["--dry-run"][..], &[]] {
            let refused = apply_file(&service, &changed(pointer, value.clone()), flags);
            refused.fails_with(cause);
            refused.fails_with(", line ");
        }
    }
    run(service.command().args(["apply", "-", "--prune"]), "# gone").fails_with("no configuration");
    assert!(apply_file(&service, &company(), &["--dry-run"]).exits(1).contains("+ trust ci"));
    assert_eq!(service.entries().await.len(), empty);

    assert!(apply_file(&service, &company(), &[]).exits(0).ends_with("Made 10 changes."));
    let entries = service.entries().await;
    let admin = service.get("/v1/principals/me", &service.admin).await.is(200)["id"].take();
    assert_eq!(entries.len(), empty + 10);
    assert!(entries[empty..].iter().all(|entry| entry["details"]["by"] == admin));
    let exported: Value = service.cli(&["config", "export"]).exits(0).parse().unwrap();
    for file in [&company(), &exported] {
        for flags in [&["--prune"][..], &["--prune", "--dry-run"]] {
            assert_eq!(apply_file(&service, file, flags).exits(0), "The service matches the file.");
        }
    }
    assert_eq!(service.entries().await.len(), entries.len());
    let other = Service::start();
    apply_file(&other, &exported, &[]).exits(0);
    assert_eq!(other.get("/v1/configuration", &other.admin).await.is(200), exported);

    let mut without_teams = company();
    without_teams["teams"] = json!({});
    apply_file(&service, &without_teams, &["--prune"]).fails_with("delete the team `payments`");

    // What the file leaves out is drift only for pruning, and goes in an order that works.
    let little = json!({"policy": company()["policy"]});
    assert!(apply_file(&service, &little, &["--dry-run"]).exits(0).contains("trusts.ci is not in"));
    apply_file(&service, &little, &["--dry-run", "--prune"]).exits(1);
    assert!(apply_file(&service, &little, &["--prune"]).exits(0).ends_with("Made 5 changes."));
    audited(&service, &[]);
}

#[apply(on_each_database)]
#[tokio::test]
async fn a_dry_run_shows_what_widens_and_which_checks_would_turn() {
    let service = Service::start();
    apply_file(&service, &company(), &[]).exits(0);
    let job = obtain(&service, "ci", &Platform(1).token(json!({}))).await;
    assert_eq!(service.outcome(&job, "/srv/acme/shop/a").await, "allow");
    let auditor = service.cli(&["principal", "replace-key", "ada"]).exits(0).to_owned();
    let review = async |pointer: &str, value: Value| {
        let route = "POST /v1/configuration/apply?dry_run=true";
        service.call(route, &auditor, changed(pointer, value)).await.is(200)
    };

    let report = review("/teams/payments/ceiling/allow/0", json!("pay")).await;
    let [change] = report["changes"].as_array().unwrap().as_slice() else { panic!("{report}") };
    assert!(change["widens"][0].as_str().unwrap().starts_with("`pay` is new"), "{report}");
    assert_eq!(
        (&change["checks"][0]["to"], &change["checks"][0]["count"]),
        (&json!("deny"), &json!(1))
    );
    let report = review("/teams/payments/members", json!([])).await;
    assert_eq!(report["changes"][0]["checks"][0]["cause"], "their passports end");
    assert_eq!(report["warnings"][0]["code"], "unusable_trust");
    for (pointer, value, widens) in [
        ("/policy/deny", json!([]), true),
        ("/policy/deny", json!(["fs.read(**/.env)", "pay"]), false),
        ("/default_ceiling", Value::Null, true),
        ("/default_ceiling", json!({}), false),
        ("/people/ada/roles", json!(["auditor", "admin"]), true),
        ("/teams/support/groups", json!(["support", "all"]), true),
        ("/templates/reviewer/max_ttl_seconds", json!(601), true),
        ("/templates/reviewer/max_ttl_seconds", json!(599), false),
        ("/templates/reviewer/scope/allow/0", json!("fs.read(/srv/**)"), true),
        ("/trusts/ci/claims/ref", json!("*"), true),
        ("/trusts/ci/claims", json!({"repository": "acme/*", "ref": "main", "run.id": 77}), false),
    ] {
        let report = review(pointer, value).await;
        assert_eq!(report["changes"].as_array().unwrap().len(), 1, "{report}");
        assert_eq!(report["changes"][0]["widens"].is_array(), widens, "{report}");
    }

    // Losing one's last team widens if the default ceiling is the wider.
    let mut file = changed("/default_ceiling", json!({"allow": ["pay"]}));
    file["teams"]["payments"]["members"] = json!([]);
    let left = "for whoever is left with no team";
    assert!(apply_file(&service, &file, &["--dry-run"]).exits(1).contains(left));
    file["teams"]["support"]["members"] = json!(["bob"]);
    assert!(!apply_file(&service, &file, &["--dry-run"]).exits(1).contains(left));

    let template = |rule: &str| {
        let scope = json!({"params": {"repo": {"one_of": ["a", "b"]}}, "allow": [rule]});
        json!({"templates": {"reader": {"scope": scope}}})
    };
    apply_file(&service, &template("fs.read(/srv/a/**)"), &[]).exits(0);
    let report = apply_file(&service, &template("fs.read(/srv/{repo}/**)"), &["--dry-run"]);
    assert!(report.exits(1).contains("widens: `fs.read(/srv/b/**)` is new"), "{report:?}");

    // A file may name others, and is read as Windows saves it.
    let dir = service.home.path().join("infra");
    fs::create_dir(&dir).unwrap();
    fs::write(dir.join("base.toml"), "allow = ['*']").unwrap();
    let text = "\u{feff}default_ceiling = '.\\base.toml'\r\n\r\n[policy]\r\nextends = ['./base.toml']\r\ndeny = ['pay']\r\n";
    fs::write(dir.join("procura.toml"), text).unwrap();
    service.cli(&["apply", "infra/procura.toml"]).exits(0);
    let policy = service.get("/v1/policy", &service.admin).await.is(200);
    assert_eq!(policy["scope"], json!({"allow": ["*"], "deny": ["pay"]}));
}
