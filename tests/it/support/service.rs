use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use procura_client::LogKey;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use tempfile::TempDir;

use super::{Ran, procura, run};

/// `procura serve` on a free port, with a home directory of its own.
pub struct Service {
    pub home: TempDir,
    pub url: String,
    pub admin: String,
    flags: Vec<String>,
    process: Option<Child>,
    http: reqwest::Client,
}

/// A principal or a passport.
#[derive(Clone)]
pub struct Identity {
    pub id: String,
    pub secret: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Service {
    pub fn start() -> Self {
        Self::start_with(&["--rate-limit", "0"])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        let mut service = Self {
            home: TempDir::new().unwrap(),
            url: String::new(),
            admin: String::new(),
            flags: flags.iter().map(|flag| (*flag).to_owned()).collect(),
            process: None,
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
        };
        service.restart().unwrap();
        service.admin = fs::read_to_string(service.file("admin.key")).unwrap().trim().to_owned();
        service
    }

    /// The error is what the service said as it refused to start.
    pub fn restart(&mut self) -> Result<(), String> {
        self.kill();
        let log = File::create(self.home.path().join("service.log")).unwrap();
        let mut command = self.command();
        command
            .args(["serve", "--json", "--listen", "127.0.0.1:0"])
            .args(&self.flags)
            .env("PROCURA_LOG", "trace,sqlx=warn");
        let process =
            self.process.insert(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        if line.is_empty() {
            assert_eq!(process.wait().unwrap().code(), Some(2));
            return Err(self.log().lines().last().unwrap().to_owned());
        }
        serde_json::from_str::<Value>(&line).unwrap()["url"]
            .as_str()
            .unwrap()
            .clone_into(&mut self.url);
        Ok(())
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// SIGTERM.
    pub fn stop(&mut self) {
        let mut process = self.process.take().unwrap();
        run(Command::new("sh").args(["-c", "kill $0", &process.id().to_string()]), "").exits(0);
        assert!(process.wait().unwrap().success());
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("service.log")).unwrap()
    }

    /// A file of the data directory.
    pub fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(".local/share/procura").join(name)
    }

    pub fn log_key(&self) -> LogKey {
        fs::read_to_string(self.file("log.pub")).unwrap().parse().unwrap()
    }

    /// The command line, pointed at this service.
    pub fn command(&self) -> Command {
        let mut command = procura(self.home.path());
        command.env("PROCURA_URL", &self.url).env("PROCURA_DATA_DIR", self.file(""));
        command
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        run(self.command().args(args), "")
    }

    pub async fn database(&self) -> SqliteConnection {
        SqliteConnection::connect(self.file("procura.db").to_str().unwrap()).await.unwrap()
    }

    /// Changes the database behind the service's back.
    pub async fn edit_database(&self, sql: &'static str) {
        let mut db = self.database().await;
        sqlx::raw_sql(sql).execute(&mut db).await.unwrap();
        db.close().await.unwrap();
    }

    /// `route` is such as `GET /v1/policy`. An empty credential sends no header.
    pub async fn send(
        &self,
        route: &str,
        credential: &str,
        body: impl Into<reqwest::Body>,
    ) -> Reply {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if !credential.is_empty() {
            request = request.bearer_auth(credential);
        }
        let response = request.body(body).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Reply { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    pub async fn call(&self, route: &str, credential: &str, body: Value) -> Reply {
        self.send(route, credential, body.to_string()).await
    }

    pub async fn get(&self, path: &str, credential: &str) -> Reply {
        self.send(&format!("GET {path}"), credential, "").await
    }

    pub async fn principal(&self, name: &str, roles: &[&str]) -> Identity {
        self.call("POST /v1/principals", &self.admin, json!({"name": name, "roles": roles}))
            .await
            .identity("api_key")
    }

    pub async fn issue(&self, credential: &str, agent: &str, scope: Value) -> Identity {
        self.call("POST /v1/passports", credential, json!({"agent": agent, "scope": scope}))
            .await
            .identity("token")
    }

    /// A passport that reads `/srv`.
    pub async fn reader(&self, credential: &str) -> Identity {
        self.issue(credential, "reader", json!({"allow": ["fs.read(/srv/**)"]})).await
    }

    /// The decision on reading `path`.
    pub async fn read(&self, passport: &Identity, path: &str) -> Value {
        let request = json!({"action": "fs.read", "args": {"path": path}});
        self.call("POST /v1/authorize", &passport.secret, request).await.is(200)
    }

    /// `allow`, or the code of the first reason.
    pub async fn outcome(&self, passport: &Identity, path: &str) -> String {
        let decision = self.read(passport, path).await;
        decision["reasons"][0]["code"]
            .as_str()
            .or(decision["decision"].as_str())
            .unwrap()
            .to_owned()
    }

    pub async fn revoke(&self, credential: &str, passport: &Identity) -> Reply {
        self.send(&format!("POST /v1/passports/{}/revoke", passport.id), credential, "").await
    }

    /// Every page of a list. `path` has a query string already.
    pub async fn items(&self, path: &str, credential: &str) -> Vec<Value> {
        let (mut items, mut next) = (Vec::new(), path.to_owned());
        loop {
            let page = self.get(&next, credential).await.is(200);
            items.extend_from_slice(page["items"].as_array().unwrap());
            match page["next_cursor"].as_str() {
                Some(cursor) => next = format!("{path}&cursor={cursor}"),
                None => return items,
            }
        }
    }

    pub async fn entries(&self) -> Vec<Value> {
        self.items("/v1/entries?limit=1000", &self.admin).await
    }

    pub async fn export(&self, credential: &str, request: Value) -> String {
        let reply = self.call("POST /v1/exports", credential, request).await;
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.text
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Reply {
    /// The body, once the status is as expected.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json.clone()
    }

    /// The detail, once this is a well-formed problem document of that status and code.
    #[track_caller]
    pub fn is_problem(&self, status: u16, code: &str) -> &str {
        assert_eq!(
            (self.status, self.json["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.text
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(self.json["status"], status);
        self.json["detail"].as_str().unwrap()
    }

    #[track_caller]
    pub fn identity(&self, secret: &str) -> Identity {
        let created = self.is(201);
        let text = |key: &str| created[key].as_str().unwrap().to_owned();
        Identity { id: text("id"), secret: text(secret) }
    }
}
