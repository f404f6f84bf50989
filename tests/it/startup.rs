use std::fs;

use crate::support::Service;

#[cfg(unix)]
#[tokio::test]
async fn the_data_directory_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let service = Service::start();
    let files = ["", "admin.key", "keys.json", "log.pub", "procura.db", "procura.db-wal"];
    for file in files {
        assert_eq!(
            fs::metadata(service.file(file)).unwrap().permissions().mode() & 0o077,
            0,
            "{file}"
        );
    }
    let mode: String = sqlx::query_scalar("PRAGMA journal_mode")
        .fetch_one(&mut service.database().await)
        .await
        .unwrap();
    assert_eq!(mode, "wal");
}

#[test]
fn a_start_that_cannot_work_says_why() {
    let mut service = Service::start();
    service.cli(&["serve", "--listen", "127.0.0.1:0"]).fails_with("another procura is serving");
    let taken = service.url.trim_start_matches("http://");
    service
        .cli(&["serve", "--data-dir", "other", "--listen", taken])
        .fails_with("cannot listen on");
    service
        .cli(&["serve", "--data-dir", "other", "--listen", "127.0.0.1:0", "--log-origin", "a b"])
        .fails_with("no space");
    service.cli(&["serve", "--database-url", "postgres://localhost/a"]).fails_with("SQLite only");
    service.stop();
    service
        .cli(&["serve", "--listen", "127.0.0.1:0", "--log-origin", "renamed"])
        .fails_with("cannot change");
}

#[tokio::test]
async fn an_older_or_emptied_database_is_refused() {
    let mut service = Service::start();
    let passport = service.reader(&service.admin).await;
    service.stop();
    let database = service.file("procura.db");
    let old = fs::read(&database).unwrap();
    service.restart().unwrap();
    service.revoke(&service.admin, &passport).await.is(200);
    service.stop();
    let latest = fs::read(&database).unwrap();

    let put = |bytes: &[u8]| {
        for suffix in ["db-wal", "db-shm"] {
            drop(fs::remove_file(database.with_extension(suffix)));
        }
        fs::write(&database, bytes).unwrap();
    };
    put(&old);
    assert!(service.restart().unwrap_err().contains("older or altered copy"));
    put(&[]);
    assert!(service.restart().unwrap_err().contains("the database is empty"));
    put(&latest);
    service.restart().unwrap();
    assert_eq!(service.outcome(&passport, "/srv").await, "revoked");
}

#[test]
fn missing_or_foreign_keys_are_refused() {
    let (mut service, other) = (Service::start(), Service::start());
    service.stop();
    let key = service.log_key();
    fs::remove_file(service.file("keys.json")).unwrap();
    assert!(service.restart().unwrap_err().contains("keys.json is missing"));
    fs::copy(other.file("keys.json"), service.file("keys.json")).unwrap();
    assert!(service.restart().unwrap_err().contains("belongs to other keys"));
    assert_eq!(service.log_key(), key);
}
