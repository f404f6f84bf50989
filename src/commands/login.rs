use std::io::{ErrorKind, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result};
use procura_client::Client;

use crate::connect::{Connection, SavedLogin};
use crate::files;
use crate::output::Output;

/// Save a service's address and your API key for later commands
///
/// The key is asked for, or read from standard input, and is only ever sent to that address.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura login --url https://procura.example.com
  procura login < ada.key")]
pub struct Login {}

/// Forget the saved login
#[derive(clap::Args)]
#[command(after_help = "Example:\n  procura logout")]
pub struct Logout {}

impl Login {
    pub async fn run(self, connection: &Connection, output: Output) -> Result<()> {
        let url = connection.url()?;
        let key = if std::io::stdin().is_terminal() {
            rpassword::prompt_password(format!("API key for {url}: "))?
        } else {
            files::read_text(Path::new("-"))?
        };
        let me = Client::new(&url, &key)?.principal("me").await?;
        let line = format!("Logged in to {url} as {}.", me.name);
        SavedLogin { url, key: key.trim().to_owned() }.save()?;
        output.result(&me, [line])
    }
}

impl Logout {
    pub fn run(self, output: Output) -> Result<()> {
        let path = SavedLogin::path()?;
        let was_logged_in = match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            other => {
                other.map(|()| true).with_context(|| format!("cannot remove {}", path.display()))?
            }
        };
        let line = if was_logged_in { "Logged out." } else { "No login was saved." };
        output.result(&serde_json::json!({"was_logged_in": was_logged_in}), [line.to_owned()])
    }
}
