//! Implements `procura scope suggest`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use procura_client::{Client, Json, StandingApproval, Verdict};
use procura_engine::advice::{ScopeSuggester, ScopeSuggestion};
use procura_engine::json::Object;
use procura_engine::template::{ScopeTemplate, WORKSPACE_PARAM};
use procura_engine::text::excerpt;
use procura_files::ScopeFile;
use serde::Serialize;

use super::history::{CheckFilterFlags, FetchedCheck, PastPassports};
use super::{file_text, team_file};
use crate::commands::allow::{hooked_project, standing_approvals};
use crate::connection::ConnectionFlags;
use crate::output::{self, Output};
use crate::scope_values::{ScopeValueFlags, workspace_of};

const MAX_LISTED: usize = 10;

/// Write a scope from your standing approvals, or from what an agent did
///
/// In a project that has standing approvals, it writes them as a file that a team can commit.
/// Elsewhere, or with a filter or --json, it writes the narrowest readable scope that covers what was done,
/// and keeps the passports' deny and ask rules and budgets. The scope goes to standard output, and
/// what it leaves out to standard error.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  procura scope suggest > .procura/scope.json\n  procura scope suggest --agent claude-code --from 7d > scope.json"
)]
pub struct SuggestArgs {
    #[command(flatten)]
    selection: CheckFilterFlags,
    /// Write this project's standing approvals [default: that of the current directory]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["human", "agent", "passport", "from", "to", "with_denied"])]
    project: Option<String>,
    /// The current scope. Standing approvals are added to it [default: one that extends coding].
    /// What was done is bounded by it, as by the passports' own scopes
    #[arg(long, value_name = "FILE")]
    current: Option<PathBuf>,
    #[command(flatten)]
    values: ScopeValueFlags,
    /// Also cover what no rule allowed, if it was only observed and so went ahead
    #[arg(long)]
    with_denied: bool,
    /// List all that was denied, and all unused rules, and not only the first ten
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct SuggestReport {
    checks: usize,
    #[serde(flatten)]
    suggestion: ScopeSuggestion,
    denied: Vec<DeniedRequest>,
}

#[derive(Serialize)]
struct DeniedRequest {
    request: String,
    count: u64,
    /// Gives the index of the newest entry.
    index: u64,
}

impl SuggestArgs {
    pub async fn run(self, connection: &ConnectionFlags, output: Output) -> Result<()> {
        let client = connection.as_principal()?;
        if let Some((project, approvals)) = self.chosen_project(&client, output).await? {
            let (base, values) = self.base_for(project)?;
            return team_file::print(&base, &values, &approvals, output);
        }
        self.values.require_file(self.current.as_deref(), "--current")?;
        let given = self.current.as_deref().map(|path| self.values.read_for_passport(path));
        let given = given.transpose()?;
        let checks = self.selection.checks(&client, output).await?;
        let passports = PastPassports::of(&client, &checks).await?;
        let current = given.as_ref().map(|file| &file.scope);
        let mut suggester = ScopeSuggester::over_passports(current, &passports.scopes())?;
        let mut unbounded = 0;
        let mut denied = BTreeMap::new();
        let mut approved = BTreeSet::new();
        for FetchedCheck { past, passport, .. } in &checks {
            let Some(chain) = passports.chain(*passport) else {
                unbounded += 1;
                continue;
            };
            let request = past.request.to_string();
            let lacks_a_rule =
                past.reasons.iter().all(|reason| reason.code == procura_client::ReasonCode::NoRule);
            match past.verdict {
                Verdict::Allow => {
                    suggester.add_under(&chain, &past.request, past.was_approved);
                    approved.extend(past.was_approved.then_some(request));
                }
                Verdict::Ask if past.was_observed => {
                    suggester.add_under(&chain, &past.request, false)
                }
                Verdict::Deny if past.was_observed && self.with_denied && lacks_a_rule => {
                    suggester.add_under(&chain, &past.request, false)
                }
                Verdict::Ask if approved.contains(&request) => {}
                Verdict::Ask | Verdict::Deny => {
                    let request = excerpt(&request);
                    denied
                        .entry(request.clone())
                        .or_insert(DeniedRequest { request, count: 0, index: past.index })
                        .count += 1;
                }
            }
        }
        if unbounded > 0 {
            output.warn(&format!(
                "note: {} left out, since a passport is erased or not among the newest 1,000.",
                output::count(unbounded, "check was", "checks were")
            ));
        }
        let mut denied: Vec<DeniedRequest> = denied.into_values().collect();
        denied.sort_by_key(|one| std::cmp::Reverse(one.count));
        let mut suggestion = suggester.finish()?;
        let mut standing = Vec::new();
        for (human, project) in &passports.projects {
            let (human, project) = (Some(human.to_string()), Some(project.clone()));
            standing.extend(standing_approvals(&client, human, project, None).await?);
        }
        let base = ScopeTemplate::new(suggestion.scope)?;
        let (scope, omitted) = team_file::adopt(&base, &Object::new(), &standing)?;
        suggestion.scope = scope;
        let report = SuggestReport { checks: checks.len(), suggestion, denied };
        if output.is_for_programs() {
            return output.result(&report, []);
        }
        output.raw(&file_text(&report.suggestion.scope))?;
        output.note(&format!(
            "Written from {}.",
            output::count(checks.len() as u64, "check", "checks")
        ));
        if passports.scopes().len() > 1 {
            output.note("They were made under several scopes. This one joins what each was used for, and keeps the restrictions of all; for one alone, give --passport.");
        }
        team_file::note_omitted(&omitted, output);
        let left_out = report
            .suggestion
            .left_out
            .iter()
            .map(|one| format!("{} such as {}: {}", one.count, one.example, one.why));
        self.list("Done, but not covered:", left_out.collect(), output);
        let denied = report
            .denied
            .iter()
            .map(|one| format!("{} of {}  (entry {})", one.count, one.request, one.index));
        self.list("Denied or never approved, and so left out:", denied.collect(), output);
        self.list(
            "Allow rules of the current scope that were never used:",
            report.suggestion.unused,
            output,
        );
        Ok(())
    }

    /// Returns the project whose standing approvals are to be written, with those.
    async fn chosen_project(
        &self,
        client: &Client,
        output: Output,
    ) -> Result<Option<(String, Vec<StandingApproval>)>> {
        let project = match &self.project {
            Some(project) => project.clone(),
            // A program relies on the members of its report.
            None if output.is_for_programs() => return Ok(None),
            None if !self.selection.is_empty() || self.with_denied => return Ok(None),
            None => hooked_project()?.map_or_else(|| workspace_of(None), Ok)?,
        };
        let approvals = standing_approvals(client, None, Some(project.clone()), None).await?;
        Ok((self.project.is_some() || !approvals.is_empty()).then_some((project, approvals)))
    }

    /// Returns the scope that standing approvals are added to, and its parameters' values.
    fn base_for(&self, project: String) -> Result<(ScopeTemplate, Object)> {
        let base = match &self.current {
            Some(path) => ScopeFile::read(path)?.template,
            None => {
                ScopeTemplate::new(Json::object([("extends", Json::Array(vec!["coding".into()]))]))?
            }
        };
        let mut values = self.values.given()?;
        if base.declares(WORKSPACE_PARAM) && !values.contains_key(WORKSPACE_PARAM) {
            // A hook's project is named by its directory.
            let workspace = if project.starts_with('/') { project } else { workspace_of(None)? };
            values.insert(WORKSPACE_PARAM.to_owned(), workspace.into());
        }
        Ok((base, values))
    }

    fn list(&self, title: &str, items: Vec<String>, output: Output) {
        let shown = if self.all { items.len() } else { MAX_LISTED.min(items.len()) };
        items.first().into_iter().for_each(|_| output.note(title));
        items.iter().take(shown).for_each(|item| output.note(&format!("  {}", excerpt(item))));
        if shown < items.len() {
            output.note(&format!("  and {} more; see --all", items.len() - shown));
        }
    }
}
