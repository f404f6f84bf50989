use anyhow::Result;
use procura_client::{Client, EntryQuery, Json, RecordedEntry};
use procura_engine::text::excerpt;

use super::Filters;
use crate::commands::Limit;
use crate::commands::check::describe_args;
use crate::output::{self, Output};

/// List entries, oldest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura audit query --from 24h --decision deny
  procura audit query --human ada --agent reader --json")]
pub struct Query {
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    limit: Limit,
}

/// Show one entry with its details and receipt
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  procura audit show 4\n  procura audit show 4 --proof > entry-4.tlog-proof"
)]
pub struct Show {
    /// The entry's index
    index: u64,
    /// Print the proof that it is in the log, in C2SP's tlog-proof form
    #[arg(long)]
    proof: bool,
}

impl Query {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let filters: EntryQuery = self.filters.as_request()?;
        let fetch = async |cursor, limit| {
            let mut query = filters.clone();
            (query.cursor, query.limit) = (cursor, Some(limit));
            client.entries(&query).await
        };
        output.list(self.limit.limit, &["INDEX", "TIME", "KIND", "AGENT", "WHAT"], fetch, row).await
    }
}

impl Show {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        if self.proof {
            let proof = client.inclusion_proof(self.index).await?;
            return output
                .result(&serde_json::json!({"proof": proof}), proof.lines().map(str::to_owned));
        }
        let recorded = client.entry(self.index).await?;
        let entry = &recorded.entry;
        let mut fields = vec![
            ("index", entry.index.to_string()),
            ("time", procura_engine::time::format(entry.time)),
            ("kind", entry.kind.clone()),
            ("human", entry.human.clone()),
        ];
        fields.extend(entry.passport.map(|id| ("passport", id.to_string())));
        fields.extend(entry.action.clone().map(|action| ("action", action)));
        fields.extend(entry.decision.map(|verdict| ("decision", verdict.to_string())));
        fields.extend(entry.mode.clone().map(|mode| ("mode", mode)));
        fields.extend(entry.follows.map(|index| ("follows", format!("entry {index}"))));
        fields.extend(
            entry
                .approval
                .filter(|_| !recorded.details.contains_key("approval"))
                .map(|id| ("approval", id.to_string())),
        );
        fields.extend(entry.debits.clone().map(|debits| ("debits", debits)));
        fields.extend(recorded.details.iter().map(|(name, value)| (name.as_str(), plain(value))));
        fields.extend(recorded.receipt.clone().map(|receipt| ("receipt", receipt)));
        output.fields(&recorded, fields)
    }
}

fn row(RecordedEntry { entry, details, .. }: &RecordedEntry) -> Vec<String> {
    let detail = |name| details.get(name).map(plain).unwrap_or_default();
    let passport = entry.passport.map(|id| id.to_string()).unwrap_or_default();
    let follows = entry.follows.unwrap_or_default();
    let what = match (entry.kind.as_str(), entry.decision, &entry.action) {
        (_, Some(verdict), Some(action)) => {
            let args = details.get("args").and_then(Json::as_object).map(describe_args);
            let mode = entry.mode.as_ref().map(|mode| format!(" ({mode})")).unwrap_or_default();
            format!("{verdict}{mode} {action} {}", args.unwrap_or_default())
        }
        ("approval", ..) => format!("{} entry {follows} {}", detail("answer"), detail("reason")),
        ("outcome", ..) => format!("{} for entry {follows}", detail("status")),
        ("issuance", ..) => format!("{passport} {}", detail("purpose")),
        ("revocation", ..) => format!("{passport} {}", detail("reason")),
        ("principal", ..) => format!("{} {}", detail("name"), detail("change")),
        ("policy", ..) => detail("scope"),
        ("export", ..) => format!("filter {}", detail("filter")),
        _ => detail("log_key"),
    };
    let agent = details.get("agent").map_or_else(|| "-".to_owned(), plain);
    vec![
        entry.index.to_string(),
        output::time(entry.time),
        entry.kind.clone(),
        agent,
        excerpt(&what),
    ]
}

fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
