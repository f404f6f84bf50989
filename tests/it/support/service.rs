use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use procura_client::LogKey;
use serde_json::Value;
use sqlx::{Connection, SqliteConnection};
use tempfile::TempDir;

use super::{Api, Identity, Ran, procura, run};

/// `procura serve` on a free port, with a home directory of its own.
pub struct Service {
    pub home: TempDir,
    api: Api,
    flags: Vec<String>,
    process: Option<Child>,
}

impl Service {
    pub fn start() -> Self {
        Self::start_with(&["--rate-limit", "0"])
    }

    pub fn start_with(flags: &[&str]) -> Self {
        let mut service = Self {
            home: TempDir::new().unwrap(),
            api: Api::new(String::new(), String::new()),
            flags: flags.iter().map(|flag| (*flag).to_owned()).collect(),
            process: None,
        };
        service.restart().unwrap();
        service.api.admin =
            fs::read_to_string(service.file("admin.key")).unwrap().trim().to_owned();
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
            .clone_into(&mut self.api.url);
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

    pub fn cli_as(&self, passport: &Identity, args: &[&str]) -> Ran {
        run(self.command().env("PROCURA_PASSPORT", &passport.secret).args(args), "")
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
}

impl std::ops::Deref for Service {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
    }
}
