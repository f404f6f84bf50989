use std::path::PathBuf;

use anyhow::{Context, Result};
use procura_client::{Json, Preset};
use procura_engine::{EffectVerdict, Link, LinkName, Scope, explain};

use super::check::{self, Surroundings};
use crate::files::read_scope;
use crate::output::{self, Exit, Output, json_text};

/// Try scopes out, with no service
#[derive(clap::Subcommand)]
pub enum Command {
    /// Decide a request against one scope, and show each effect with its verdict
    ///
    /// Nothing is run or recorded, and every budget is full. Exits with 0 for allow, 1 for deny and 3 for ask.
    #[command(group = clap::ArgGroup::new("source").required(true), after_help = "\
Examples:
  procura scope test --scope examples/planner.json fs.read path=/srv/shop/.env
  procura scope test --preset coding shell.exec 'command=cargo test 2>&1 | tail -n 5 > /tmp/log'")]
    Test {
        /// A scope in JSON or TOML, or - for standard input
        #[arg(long, value_name = "FILE", group = "source")]
        scope: Option<PathBuf>,
        /// read-only, ci or coding
        #[arg(long, value_name = "NAME", group = "source")]
        preset: Option<Preset>,
        /// The directory that the preset is for [default: the current one]
        #[arg(long, value_name = "DIR", conflicts_with = "scope")]
        workspace: Option<PathBuf>,
        /// Such as shell.exec or fs.read
        action: String,
        /// Its arguments, as for `procura check`
        #[arg(value_name = "KEY=VALUE")]
        args: Vec<String>,
        #[command(flatten)]
        surroundings: Surroundings,
    },
    /// Print a preset as a scope, to read or to start your own from
    #[command(
        after_help = "Example:\n  procura scope preset coding --workspace /srv/shop > scope.json"
    )]
    Preset {
        /// read-only, ci or coding
        name: Preset,
        /// The directory that it is for [default: the current one]
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
    },
}

impl Command {
    pub fn run(self, output: Output) -> Result<Exit> {
        match self {
            Self::Preset { name, workspace } => {
                let text = serde_json::to_string_pretty(&name.scope(&workspace_of(workspace)?)?)?;
                output.raw(&(json_text(&text) + "\n")).map(|()| Exit::Success)
            }
            Self::Test { scope, preset, workspace, action, args, surroundings } => {
                let source: Json = match preset {
                    Some(preset) => preset.scope(&workspace_of(workspace)?)?,
                    None => read_scope(&scope.unwrap_or_default())?,
                };
                let scope = Scope::parse(source)?;
                let request = surroundings.around(&check::request_from(action, &args)?)?;
                let (judgement, effects) = explain(
                    &request.into_engine()?,
                    &[Link { name: LinkName::Trial, scope: &scope }],
                );

                let mut lines = output::columns(effects.iter().map(row))?;
                lines.extend((!lines.is_empty()).then(String::new));
                lines.push(format!("decision: {}", judgement.verdict));
                lines.extend(
                    judgement
                        .reasons
                        .iter()
                        .map(|reason| format!("  {}: {}", reason.code.as_str(), reason.message)),
                );
                output.result(&serde_json::json!({"decision": judgement.verdict, "reasons": judgement.reasons, "effects": effects}), lines)?;
                Ok(judgement.verdict.into())
            }
        }
    }
}

/// A preset's rules must name the workspace as the kernel does, since links are reported resolved.
pub fn workspace_of(given: Option<PathBuf>) -> Result<String> {
    let given = given.unwrap_or_else(|| ".".into());
    // It may be a directory on another machine.
    let path = std::fs::canonicalize(&given)
        .or_else(|_| std::path::absolute(&given))
        .context("cannot find the workspace; give --workspace")?;
    path.into_os_string().into_string().ok().context("the workspace's path is not UTF-8")
}

fn row(effect: &EffectVerdict) -> Vec<String> {
    let unknown = || effect.source.as_ref().map(|source| format!("(not known, in: {source})"));
    let target = effect.target.clone().or_else(unknown).unwrap_or_default();
    vec![effect.verdict.to_string(), effect.action.clone(), procura_engine::text::excerpt(&target)]
}
