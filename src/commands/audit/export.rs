use std::path::PathBuf;

use anyhow::{Result, ensure};
use procura_client::{Client, ExportRequest, Verifier};
use uuid::Uuid;

use super::{Filters, verify};
use crate::files::{self, Destination};
use crate::output::{self, Exit, Output};

/// Save a signed export that can be verified offline
///
/// With no filter, or --human alone, the export proves that it has no gaps. With any other
/// filter it proves only that its entries are in the ledger.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  procura audit export --output audit.jsonl --verify-with log.pub
  procura audit export --human ada --withhold args --output ada.jsonl")]
pub struct Export {
    /// The file to write, or - for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Then verify the saved file offline with this key, as `procura audit verify` does
    #[arg(long, value_name = "KEY_FILE")]
    verify_with: Option<PathBuf>,
    /// Give this detail, such as args, as a hash only; repeat for more
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    withhold: Vec<String>,
    /// Text for the export to hold, to show that it is fresh [default: random]
    #[arg(long, value_name = "TEXT")]
    nonce: Option<String>,
    /// The file's format
    #[arg(long, default_value = "jsonl", value_parser = ["jsonl"])]
    format: String,
    #[command(flatten)]
    filters: Filters,
}

impl Export {
    pub async fn run(self, client: &Client, output: Output) -> Result<Exit> {
        let is_piped = files::is_standard_stream(&self.output);
        ensure!(
            !is_piped || self.verify_with.is_none(),
            "--verify-with needs a file to read back; give --output FILE"
        );
        let key = self.verify_with.as_deref().map(verify::read_key).transpose()?;
        let mut file = Destination::open(&self.output)?;
        let nonce = self.nonce.unwrap_or_else(|| Uuid::new_v4().simple().to_string());
        let mut request: ExportRequest = self.filters.as_request()?;
        (request.withhold, request.nonce) = (self.withhold, Some(nonce.clone()));

        let mut export = client.export(&request).await?;
        let mut lines: u64 = 0;
        while let Some(chunk) = export.chunk().await? {
            lines += chunk.iter().filter(|byte| **byte == b'\n').count() as u64;
            file.write(&chunk)?;
        }
        file.finish()?;

        // All but the header and the manifest.
        let entries = lines.saturating_sub(2);
        let path = self.output.display().to_string();
        let saved = format!("Exported {} to {path}.", output::count(entries, "entry", "entries"));
        match key {
            Some(key) => {
                output.note(&saved);
                return verify::report(
                    output,
                    &verify::verify_file(&self.output, Verifier::new(key).expect_nonce(nonce))?,
                );
            }
            None if is_piped => {}
            None => output.result(
                &serde_json::json!({"file": path, "entries": entries, "nonce": nonce}),
                [saved],
            )?,
        }
        Ok(Exit::Success)
    }
}
