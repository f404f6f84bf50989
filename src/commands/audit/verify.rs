use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use procura_client::{Coverage, Failure, LogKey, Summary, Verifier};

use crate::files;
use crate::output::{self, Exit, Output};

/// Well above the longest line that a 1 MiB request can lead to. A longer one is cut here, and
/// then fails as JSON.
const MAX_LINE_BYTES: u64 = 32 << 20;

/// Verify an export offline
///
/// Exits with 0 if every entry is as the log signed it, and with 1, naming the line and the
/// cause, if not. Get the key from the service's operator, never from the export's sender alone.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  procura audit verify audit.jsonl --key log.pub")]
pub struct Verify {
    /// The export, or - for standard input
    file: PathBuf,
    /// The log's public key: log.pub in the service's data directory
    #[arg(long, value_name = "KEY_FILE")]
    key: PathBuf,
    /// Also require the nonce that the export was asked for with
    #[arg(long, value_name = "TEXT")]
    nonce: Option<String>,
}

impl Verify {
    pub fn run(self, output: Output) -> Result<Exit> {
        let mut verifier = Verifier::new(read_key(&self.key)?);
        if let Some(nonce) = self.nonce {
            verifier = verifier.expect_nonce(nonce);
        }
        report(output, &verify_file(&self.file, verifier)?)
    }
}

pub fn read_key(path: &Path) -> Result<LogKey> {
    files::read_text(path)?
        .parse()
        .with_context(|| format!("{} is not a log's key", path.display()))
}

/// The outer error is about reading the file, and the inner one about what it holds.
pub fn verify_file(path: &Path, mut verifier: Verifier) -> Result<Result<Summary, Failure>> {
    let mut reader = files::open(path)?;
    let mut line = Vec::new();
    while reader
        .by_ref()
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .with_context(|| files::cannot_read(path))?
        > 0
    {
        // JSON text holds no bare CR, so one can only be a line ending.
        let content = line.strip_suffix(b"\r\n").unwrap_or(&line);
        if content.split(|byte| *byte == b'\r').any(|part| verifier.line(part).is_err()) {
            break;
        }
        line.clear();
    }
    Ok(verifier.finish())
}

pub fn report(output: Output, result: &Result<Summary, Failure>) -> Result<Exit> {
    let (mut json, exit) = match result {
        Ok(summary) => (serde_json::to_value(summary)?, Exit::Success),
        Err(failure) => (serde_json::to_value(failure)?, Exit::Refused),
    };
    json.as_object_mut()
        .map(|members| members.insert("verified".to_owned(), result.is_ok().into()));
    output.result(&json, describe(result))?;
    Ok(exit)
}

pub fn describe(result: &Result<Summary, Failure>) -> Vec<String> {
    let summary = match result {
        Ok(summary) => summary,
        Err(failure) => return vec![format!("FAILED at {failure}")],
    };
    let until = summary.last_time.map(output::time).unwrap_or_default();
    let mut lines = vec![
        format!(
            "Verified {} of the log {}.",
            output::count(summary.entries, "entry", "entries"),
            summary.origin
        ),
        match summary.coverage {
            Coverage::Full => format!("This is the whole ledger, with no gaps, up to {until}."),
            Coverage::OneHuman => {
                let human = summary
                    .filter
                    .get("human")
                    .and_then(|human| human.as_str())
                    .unwrap_or_default();
                format!(
                    "These are all the entries of the human {human}, and the system's, with no gaps, up to {until}."
                )
            }
            _ => format!(
                "Each is in the ledger, but others may match the filter {} too.",
                summary.filter
            ),
        },
    ];
    if summary.rotations > 0 {
        lines.push(format!(
            "Followed {} of the log's key, to {}",
            output::count(summary.rotations, "rotation", "rotations"),
            summary.key
        ));
    }
    if !summary.withheld.is_empty() {
        lines.push(format!("Given as hashes only: {}.", summary.withheld.join(", ")));
    }
    lines
}
