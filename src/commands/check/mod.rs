mod links;
mod words;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use procura_client::{AuthorizeRequest, Decision, Json, Verdict};
use procura_engine::text::excerpt;
use procura_engine::{Action, Request};

pub use self::words::request as request_from;
use crate::connect::{Connection, PassportFlag};
use crate::files;
use crate::output::{Exit, Output};

/// Ask whether a passport allows an action, and have the answer recorded
///
/// Exits with 0 for allow, 1 for deny and 3 for ask. Symbolic links on the way to a file are
/// followed and reported, so that both spellings must pass.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura check --passport-file reader.passport fs.read path=src/main.rs
  procura check shell.exec 'command=cargo test 2>&1 | tail'
  procura check net.fetch url=https://docs.rs/axum method=GET
  procura check payments.refund amount=40 currency=EUR 'order.id=\"1007\"'
  procura check --requests examples/requests.jsonl")]
pub struct Check {
    /// Such as fs.read or mcp.github.get_issue
    #[arg(required_unless_present = "requests")]
    action: Option<String>,
    /// Its arguments. A value that is valid JSON is taken as JSON, except in a built-in action,
    /// and a dot in a key nests
    #[arg(value_name = "KEY=VALUE")]
    args: Vec<String>,
    /// Check each request in this file of JSON lines, and exit with the worst verdict
    #[arg(long, value_name = "FILE", conflicts_with = "action")]
    requests: Option<PathBuf>,
    #[command(flatten)]
    surroundings: Surroundings,
    /// JSON to record with the check; it never decides
    #[arg(long, value_name = "JSON")]
    context: Option<Json>,
    #[command(flatten)]
    passport: PassportFlag,
}

#[derive(clap::Args)]
pub struct Surroundings {
    /// The directory that relative paths start from [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

impl Surroundings {
    /// Adds what only this machine knows, unless the request says it already.
    pub fn describe_in(&self, request: &mut AuthorizeRequest) -> Result<()> {
        let text = |path: PathBuf| path.into_os_string().into_string().ok();
        let cwd = std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new(".")))
            .context("cannot find the current directory; give --cwd")?;
        request.cwd = request.cwd.take().or_else(|| text(cwd));
        request.home = request.home.take().or_else(|| std::env::home_dir().and_then(text));
        links::report(request)
    }
}

impl Check {
    pub async fn run(self, connection: &Connection, output: Output) -> Result<Exit> {
        let requests = match &self.requests {
            Some(path) => read_requests(path)?,
            None => vec![request_from(self.action.unwrap_or_default(), &self.args)?],
        };
        let client = connection.as_agent(&self.passport)?;
        let mut worst = Verdict::Allow;
        for mut request in requests {
            request.context = request.context.or_else(|| self.context.clone());
            self.surroundings.describe_in(&mut request)?;
            let decision = client.authorize(&request).await?;
            output.result(&decision, describe(&request, &decision))?;
            worst = worst.max(decision.decision);
        }
        Ok(worst.into())
    }
}

/// The part of a request that decides.
pub fn engine_request(request: &AuthorizeRequest) -> Result<Request> {
    let AuthorizeRequest { action, args, cwd, home, resolved, state, .. } = request.clone();
    Ok(Request { action: action.try_into()?, args, cwd, home, resolved, state })
}

/// A decision for people: the verdict, then each reason.
pub fn describe(request: &AuthorizeRequest, decision: &Decision) -> Vec<String> {
    let head = format!(
        "{:<5}  {} {}  (entry {})",
        decision.decision,
        request.action,
        describe_args(&request.args),
        decision.index
    );
    let reasons = decision
        .reasons
        .iter()
        .map(|reason| format!("       {}: {}", reason.code.as_str(), reason.message));
    [head].into_iter().chain(reasons).collect()
}

pub fn describe_args(args: &procura_engine::json::Object) -> String {
    let words = args.iter().map(|(key, value)| match value.as_str() {
        Some(text) if !text.contains(' ') && text.parse::<Json>().is_err() => {
            format!("{key}={text}")
        }
        _ => format!("{key}={value}"),
    });
    excerpt(&words.collect::<Vec<_>>().join(" "))
}

/// All are read before any is sent, so that a mistake in the file records nothing.
fn read_requests(path: &Path) -> Result<Vec<AuthorizeRequest>> {
    let read = |line: &str| {
        ensure!(
            line.parse::<Json>()?.as_object().is_some(),
            "expected an object such as {{\"action\": …, \"args\": …}}"
        );
        let request: AuthorizeRequest = serde_json::from_str(line)?;
        Action::try_from(request.action.clone())?;
        Ok(request)
    };
    let text = files::read_text(path)?.replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r'])).filter(|(_, line)| !line.trim().is_empty());
    let requests = lines.map(|(number, line): (u64, _)| {
        read(line).with_context(|| format!("{}, line {number}", path.display()))
    });
    let requests = requests.collect::<Result<Vec<_>>>()?;
    ensure!(
        !requests.is_empty(),
        "{} holds no request; write one JSON object on each line",
        path.display()
    );
    Ok(requests)
}
