mod export;
mod query;
pub mod verify;

use anyhow::Result;
use chrono::{DateTime, Utc};
use procura_client::Verdict;
use uuid::Uuid;

use crate::connect::Connection;
use crate::output::{Exit, Output};
use crate::values;

/// Read, export and verify the ledger
#[derive(clap::Subcommand)]
pub enum Command {
    Query(query::Query),
    Show(query::Show),
    Export(export::Export),
    Verify(verify::Verify),
}

impl Command {
    pub async fn run(self, connection: &Connection, output: Output) -> Result<Exit> {
        match self {
            Self::Query(command) => {
                command.run(&connection.as_principal()?, output).await.map(|()| Exit::Success)
            }
            Self::Show(command) => {
                command.run(&connection.as_principal()?, output).await.map(|()| Exit::Success)
            }
            Self::Export(command) => command.run(&connection.as_principal()?, output).await,
            Self::Verify(command) => command.run(output),
        }
    }
}

#[derive(clap::Args, serde::Serialize)]
struct Filters {
    /// Only this principal's entries, by name or id; `system` for policy and keys
    #[arg(long, value_name = "WHO")]
    human: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this passport's
    #[arg(long, value_name = "ID")]
    passport: Option<Uuid>,
    /// decision, approval, outcome, issuance, revocation, principal, policy, keys or export
    #[arg(long)]
    kind: Option<String>,
    /// Only checks of this action
    #[arg(long)]
    action: Option<String>,
    /// allow, ask or deny
    #[arg(long, value_parser = values::word::<Verdict>)]
    decision: Option<Verdict>,
    /// From this time on: 2026-03-01 (its start, in UTC), 2026-03-01T09:00:00Z, or 24h for a day ago
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    from: Option<DateTime<Utc>>,
    /// Before this time
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    to: Option<DateTime<Utc>>,
}

impl Filters {
    /// Queries and exports take the filters under the same names.
    fn as_request<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_value(serde_json::to_value(self)?)?)
    }
}
