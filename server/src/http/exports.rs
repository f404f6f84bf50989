use std::sync::Arc;

use anyhow::ensure;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{StreamExt, TryStreamExt, stream};
use procura_api::ExportRequest;
use procura_engine::state::Command;
use procura_ledger::export::{Coverage, Terms, Writer};
use procura_ledger::tree::{Frontier, Tiles};
use procura_ledger::{Checkpoint, Filter, Hash};

use super::caller::Member;
use super::entries::permitted_filter;
use super::input::{Body, note};
use super::{ApiError, ApiResult, App, Shared};
use crate::keys::Keys;
use crate::publisher::Published;
use crate::store::Window;
use crate::store::entries::{self, Selection};

const JSON_LINES: &str = "application/jsonl";
const ENTRIES_PER_CHUNK: usize = 256;

/// Export signed entries
///
/// Records the export, then streams the ledger up to that entry as JSON Lines: a header, the
/// entries, and a signed manifest. A stream that breaks off has no manifest and does not verify.
/// A principal exports its own entries, and an `auditor` any.
#[utoipa::path(post, path = "/v1/exports", tag = "Ledger", request_body = Option<ExportRequest>,
    responses((status = 200, description = "The export", body = String, content_type = "application/jsonl")))]
pub(super) async fn export(
    State(app): Shared,
    caller: Member,
    body: Body,
) -> ApiResult<impl IntoResponse> {
    let asked: ExportRequest = body.parse(&app)?;
    let filter = permitted_filter(&app, &caller, (&asked).into()).await?;
    let nonce =
        note("nonce", asked.nonce)?.unwrap_or_else(|| hex::encode(rand::random::<[u8; 16]>()));
    let terms = Terms::new(filter.clone(), &asked.withhold, nonce).map_err(ApiError::invalid)?;

    let human = filter.human.as_deref().and_then(|human| human.parse().ok());
    let recorded = app
        .record(Command::Export { by: caller.key_holder(), human, details: terms.to_object() })
        .await?;
    let size = recorded.index.ok_or_else(ApiError::unexpected_outcome)? + 1;
    let checkpoint = app.published.checkpoint_at(size).await?;

    let coverage = terms.coverage();
    let (writer, header_line) =
        Writer::begin(terms, checkpoint, &recorded.keys.log, &recorded.keys.handovers);
    let export = Export {
        app,
        keys: recorded.keys,
        writer,
        filter,
        coverage,
        checkpoint,
        tiles: Tiles::default(),
        tree: Frontier::default(),
        start: 0,
    };
    let chunks = stream::try_unfold(Some(export), async |export| match export {
        Some(export) => export.next_chunk().await.map(Some),
        None => Ok(None),
    });
    let chunks = chunks.inspect_err(|error| tracing::error!("an export broke off: {error:#}"));
    let lines = stream::iter([Ok(header_line)]).chain(chunks);
    Ok(([(header::CONTENT_TYPE, JSON_LINES)], axum::body::Body::from_stream(lines)))
}

/// An export under way. It holds a connection only while it makes a chunk, so a slow reader
/// keeps nobody waiting.
struct Export {
    app: Arc<App>,
    keys: Arc<Keys>,
    writer: Writer,
    filter: Filter,
    coverage: Coverage,
    checkpoint: Checkpoint,
    tiles: Tiles,
    /// A full export is checked by rebuilding the tree, which is cheaper than a proof for each entry.
    tree: Frontier,
    start: u64,
}

impl Export {
    async fn next_chunk(mut self) -> anyhow::Result<(String, Option<Self>)> {
        let mut db = self.app.store.scan().await?;
        let selection = Selection {
            filter: &self.filter,
            with_system: self.coverage == Coverage::OneHuman,
            end: self.checkpoint.size,
        };
        let slice = entries::list(
            &mut db,
            &selection,
            Window { start: self.start, limit: ENTRIES_PER_CHUNK },
        )
        .await?;
        let mut chunk = String::new();
        for stored in slice.items {
            let proof = match self.coverage {
                Coverage::Full => {
                    ensure!(
                        stored.has_its_details(),
                        "entry {} was edited in the database; restore it",
                        stored.index
                    );
                    self.tree.push(Hash::leaf(&stored.leaf));
                    None
                }
                _ => Some(
                    Published::inclusion(&mut db, &mut self.tiles, &stored, self.checkpoint)
                        .await?,
                ),
            };
            chunk.push_str(&self.writer.entry(
                &stored.leaf,
                stored.details,
                &stored.secret,
                proof.as_deref(),
            )?);
        }
        if let Some(start) = slice.next {
            return Ok((chunk, Some(Self { start, ..self })));
        }
        let is_intact = self.coverage != Coverage::Full || self.tree.root() == self.checkpoint.root;
        ensure!(is_intact, "entries in the database were edited; restore it");
        Ok((chunk + &self.writer.manifest(&self.keys.log), None))
    }
}
