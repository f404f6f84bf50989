//! Implements `procura apply` and `procura config`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use procura_client::{ApplyOptions, ApplyReport, ChangeAction, ConfigurationChange, Error};
use procura_files::{ConfigurationFile, OutputFile};

use crate::connection::ConnectionFlags;
use crate::output::{self, Exit, Output, json_text};

/// Make the policy, the default ceiling, teams, templates and trusts match a file
///
/// All the changes are made, or none. With --dry-run, the exit status is 0 if the service matches
/// the file and 1 if it does not.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura apply procura.toml --dry-run
  procura apply procura.toml --prune")]
pub struct ApplyArgs {
    /// A configuration in JSON or TOML, or - for standard input
    file: PathBuf,
    /// Change nothing; show what would change, what widens, and which recent checks would turn
    #[arg(long)]
    dry_run: bool,
    /// Also remove what the file leaves out, except people
    #[arg(long)]
    prune: bool,
}

/// Read the organisation's configuration as one file
#[derive(clap::Subcommand)]
pub enum ConfigCommand {
    /// Print what is there now, in the form that `procura apply` takes
    #[command(after_help = "Example:\n  procura config export > procura.json")]
    Export {
        /// Write it to this file, and not to standard output
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

impl ApplyArgs {
    pub async fn run(self, connection: &ConnectionFlags, output: Output) -> Result<Exit> {
        let (configuration, file) = ConfigurationFile::read(&self.file)?;
        let options = ApplyOptions { dry_run: self.dry_run, prune: self.prune };
        let report = match connection.as_principal()?.apply(&configuration, options).await {
            Err(Error::Problem(problem)) if problem.place.is_some() => {
                let position = file.position(problem.place.as_deref().unwrap_or_default());
                return Err(
                    anyhow!("{position}: {}", problem.detail).context("nothing was changed")
                );
            }
            other => other?,
        };
        for warning in &report.warnings {
            let position = file.position(warning.place.as_deref().unwrap_or_default());
            output.warn(&format!("warning: {position}: {}", warning.message));
        }
        let changes = report.changes.iter().flat_map(describe_change);
        output.result(&report, changes.chain(summary(&report)))?;
        Ok(Exit::refused_if(self.dry_run && !report.changes.is_empty()))
    }
}

impl ConfigCommand {
    pub async fn run(self, connection: &ConnectionFlags, output: Output) -> Result<()> {
        let Self::Export { output: path } = self;
        let configuration = connection.as_principal()?.configuration().await?;
        let text = json_text(&serde_json::to_string_pretty(&configuration)?);
        match path {
            Some(path) => OutputFile::open(&path)?.put_line(&text),
            None => output.raw(&(text + "\n")),
        }
    }
}

fn describe_change(change: &ConfigurationChange) -> Vec<String> {
    let sign = match change.action {
        ChangeAction::Create => '+',
        ChangeAction::Delete => '-',
        _ => '~',
    };
    let name = change.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    let team = change.team.as_ref().map(|team| format!(" of {team}")).unwrap_or_default();
    let mut lines = vec![format!("{sign} {}{name}{team}", change.kind.replace('_', " "))];
    lines.extend(change.widens.iter().map(|how| format!("    widens: {how}")));
    for group in &change.checks {
        let count = output::count(group.count, "recent check", "recent checks");
        lines.push(format!(
            "    {count} would go from {} to {}: {}",
            group.from, group.to, group.cause
        ));
        lines.extend(group.examples.iter().map(|example| format!("      {example}")));
    }
    lines
}

fn summary(report: &ApplyReport) -> impl Iterator<Item = String> {
    let kept = report.unmanaged.iter();
    let kept = kept.map(|place| format!("  {place} is not in the file; --prune would remove it"));
    let changes = output::count(report.changes.len() as u64, "change", "changes");
    let last = match report.dry_run {
        _ if report.changes.is_empty() => "The service matches the file.".to_owned(),
        true => format!(
            "Nothing was changed. This would make {changes} (tried on {}).",
            output::count(report.checks_judged, "recent check", "recent checks")
        ),
        false => format!("Made {changes}."),
    };
    kept.chain([last])
}
