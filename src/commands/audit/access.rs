//! Implements `procura audit access` and `unused`, which ask about authority and not about acts.

use anyhow::Result;
use chrono::{DateTime, Utc};
use procura_client::{Access, AccessQuery, Client, PassportStatus, UnusedGrant, UnusedQuery};
use procura_types::typed_time;
use uuid::Uuid;

use crate::output::{self, Output};
use crate::values;

/// A preset has dozens of rules, so only so many are printed for each of several passports.
const SHOWN_RULES: usize = 5;

/// List the passports that could have done something, under the rules of that time
///
/// It goes by the policy, ceilings, suspensions, revocations and standing approvals as they were
/// then. Budgets are taken to be unspent.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura audit access --action fs.write --resource /srv/shop/src/cart.rs --at 2026-03-01
  procura audit access --action net.fetch --resource api.github.com
  procura audit access --action payments.refund --at 2026-Q1")]
pub struct AccessArgs {
    /// The action, such as fs.write
    #[arg(long)]
    action: String,
    /// A file, a host or URL, a shell line, or a variable [default: any]
    #[arg(long, value_name = "WHAT")]
    resource: Option<String>,
    /// The absolute path of the directory in which a shell line would have run [default: each passport's project]
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// A moment in UTC, or a whole day, month or quarter: "1 Mar 2026 09:00", yesterday, 2026-Q1 [default: now]
    #[arg(long, value_name = "WHEN", value_parser = period)]
    at: Option<(DateTime<Utc>, Option<DateTime<Utc>>)>,
    /// Ask about all the time from --at until just before this
    #[arg(long, value_name = "WHEN", value_parser = values::moment, requires = "at")]
    until: Option<DateTime<Utc>>,
    /// Only this principal's passports, by name or id
    #[arg(long, value_name = "WHO")]
    human: Option<String>,
    /// Only this team's
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
}

/// List the passports that were never used, and the rules of others that were not
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura audit unused --status active
  procura audit unused --agent claude-code --from 30d")]
pub struct UnusedArgs {
    /// Only this principal's passports, by name or id
    #[arg(long, value_name = "WHO")]
    human: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this team's
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Only this passport
    #[arg(long, value_name = "ID")]
    passport: Option<Uuid>,
    /// active, suspended, expired or revoked
    #[arg(long, value_parser = values::word::<PassportStatus>)]
    status: Option<PassportStatus>,
    /// Count only what was done from this time on: 2026-03-01, 2026-Q1, or 30d for so long ago
    #[arg(long, value_name = "WHEN", value_parser = values::moment)]
    from: Option<DateTime<Utc>>,
}

impl AccessArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let is_file = self.action.to_ascii_lowercase().starts_with("fs.");
        let resource = match self.resource {
            // The file may be gone by now, so any relative path is taken from here.
            Some(path) if is_file => Some(values::directory(&path)?),
            other => other,
        };
        let (at, end) = self.at.unzip();
        let mut query = AccessQuery {
            resource,
            cwd: self.cwd,
            at,
            until: self.until.or(end.flatten()),
            human: self.human,
            team: self.team,
            ..AccessQuery::new(self.action)
        };
        let mut all = client.access(&query).await?;
        while let Some(cursor) = all.next_cursor.take() {
            query.cursor = Some(cursor);
            let page = client.access(&query).await?;
            all.items.extend(page.items);
            all.erased.extend(page.erased);
            all.next_cursor = page.next_cursor;
        }
        let header = ["PASSPORT", "HUMAN", "AGENT", "DECISION", "AT", "DEPENDS ON"];
        let header = (!all.items.is_empty()).then(|| Vec::from(header.map(str::to_owned)));
        output
            .result(&all, output::columns(header.into_iter().chain(all.items.iter().map(row)))?)?;
        if all.items.is_empty() {
            let when = match (query.at.map(output::time), query.until.map(output::time)) {
                (Some(at), Some(until)) => format!("from {at} until just before {until}"),
                (Some(at), None) => format!("at {at}"),
                _ => "now".to_owned(),
            };
            let what = query.resource.as_deref().unwrap_or("anything");
            output.note(&format!(
                "No passport that you may read could have done {} of {what} {when}.",
                query.action
            ));
        }
        if !all.erased.is_empty() {
            let count = output::count(all.erased.len() as u64, "passport", "passports");
            output.warn(&format!("note: this leaves out {count} of that time, erased since."));
        }
        Ok(())
    }
}

impl UnusedArgs {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { human, agent, team, passport, status, from } = self;
        let mut query =
            UnusedQuery { human, agent, team, passport, status, from, ..Default::default() };
        let mut all = client.unused(&query).await?;
        while let Some(cursor) = all.next_cursor.take() {
            query.cursor = Some(cursor);
            let page = client.unused(&query).await?;
            all.items.extend(page.items);
            all.next_cursor = page.next_cursor;
        }
        let most = if all.items.len() == 1 { usize::MAX } else { SHOWN_RULES };
        output.result(&all, all.items.iter().flat_map(|grant| unused_lines(grant, from, most)))?;
        if all.items.is_empty() {
            output.note("No passport that matches has left a rule unused.");
        }
        Ok(())
    }
}

/// Parses a moment, or a period's start and end.
fn period(text: &str) -> Result<(DateTime<Utc>, Option<DateTime<Utc>>), String> {
    Ok((values::moment(text)?, typed_time::end_of_period(text, Utc::now())))
}

fn row(access: &Access) -> Vec<String> {
    vec![
        access.passport.to_string(),
        access.human_name.clone(),
        access.agent.clone(),
        access.decision.to_string(),
        output::time(access.at),
        access.depends_on.join(", ").replace('_', " "),
    ]
}

fn unused_lines(grant: &UnusedGrant, from: Option<DateTime<Utc>>, most: usize) -> Vec<String> {
    let finding = match (grant.last_used_at, from) {
        (Some(time), _) => format!("last used at {}, but not these rules", output::time(time)),
        (None, _) if !grant.complete => "not used in its newest checks".to_owned(),
        (None, Some(from)) => format!("not used since {}", output::time(from)),
        (None, None) => "never used".to_owned(),
    };
    let UnusedGrant { agent, human_name, passport, status, rules, .. } = grant;
    let heading = format!("{agent} for {human_name} ({passport}, {}): {finding}", status.as_str());
    let more = (rules.len() > most)
        .then(|| format!("and {} more; --passport {passport} lists them", rules.len() - most));
    let doubt = (!grant.complete).then(|| {
        "Some of its checks are erased or were too many to read, and may have used these."
            .to_owned()
    });
    let below = rules.iter().take(most).cloned().chain(more).chain(doubt);
    [heading].into_iter().chain(below.map(|line| format!("  {line}"))).collect()
}
