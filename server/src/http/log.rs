//! The log as C2SP tlog-tiles. Hashes disclose nothing, so only the entries need a credential.

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use procura_api::{ConsistencyProof, LogKeys};
use procura_engine::Role;
use procura_ledger::Hash;
use procura_ledger::tree::{TILE_WIDTH, TilePath};
use serde::Deserialize;
use utoipa::IntoParams;

use super::caller::Member;
use super::input::{Params, Segment};
use super::{ApiError, ApiResult, Shared};
use crate::store;

/// The latest checkpoint
///
/// It covers each entry within two seconds.
#[utoipa::path(get, path = "/log/checkpoint", tag = "Log", security(()),
    responses((status = 200, description = "A C2SP checkpoint", body = String, content_type = "text/plain")))]
pub(super) async fn get_checkpoint(State(app): Shared) -> String {
    let latest = app.published.latest();
    let cosignatures =
        app.cosigners.iter().filter_map(|cosigner| cosigner.line_for(latest.checkpoint));
    [latest.note.to_string()].into_iter().chain(cosignatures).collect()
}

/// The log's key, and its rotations
#[utoipa::path(get, path = "/log/keys", tag = "Log", security(()),
    responses((status = 200, description = "The key and the handovers", body = LogKeys)))]
pub(super) async fn get_keys(State(app): Shared) -> ApiResult<Json<LogKeys>> {
    let keys = app.newest_keys().await?;
    Ok(Json(LogKeys { key: keys.log.public().to_string(), handovers: keys.handovers.clone() }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Sizes {
    /// The size of the older tree.
    #[param(minimum = 1)]
    from: u64,
    /// The size of the newer tree; by default that of the latest checkpoint.
    to: Option<u64>,
}

/// Prove that the log only grew
#[utoipa::path(get, path = "/log/consistency", tag = "Log", security(()), params(Sizes),
    responses((status = 200, description = "The proof", body = ConsistencyProof)))]
pub(super) async fn get_consistency(
    State(app): Shared,
    Params(Sizes { from, to }): Params<Sizes>,
) -> ApiResult<Json<ConsistencyProof>> {
    let latest = app.published.size_reaching(to.unwrap_or(from)).await?;
    let to = to.unwrap_or(latest);
    if from == 0 || from > to || to > latest {
        return Err(ApiError::bad_parameter(format!(
            "sizes must satisfy 1 <= from <= to <= {latest}, the latest checkpoint's"
        )));
    }
    let (_, proof) =
        app.published.consistency(from, app.published.checkpoint_at(to).await?).await?;
    Ok(Json(ConsistencyProof { from, to, proof: proof.iter().map(Hash::to_base64).collect() }))
}

/// A tile of hashes, or a bundle of entries
///
/// `LEVEL/INDEX[.p/WIDTH]` is a tile and is public. `entries/INDEX[.p/WIDTH]` is a bundle and needs `auditor`.
#[utoipa::path(get, path = "/log/tile/{*path}", tag = "Log", security((), ("bearer" = [])),
    params(("path" = String, Path, example = "0/000.p/2")),
    responses((status = 200, description = "The bytes that tlog-tiles defines", content_type = "application/octet-stream")))]
pub(super) async fn get_tile(
    State(app): Shared,
    Segment(path): Segment,
    request: axum::extract::Request,
) -> ApiResult<impl IntoResponse> {
    use axum::extract::FromRequestParts;
    let missing = || ApiError::not_found("tile");
    let tile = TilePath::parse(&path).ok_or_else(missing)?;
    if tile.is_entry_bundle {
        Member::from_request_parts(&mut request.into_parts().0, &app)
            .await?
            .require(Role::Auditor)?;
    }
    let hashes = tile.id.index.saturating_mul(TILE_WIDTH).saturating_add(tile.width);
    let size = hashes.saturating_mul(TILE_WIDTH.saturating_pow(tile.id.level));
    if !tile.exists_in(app.published.size_reaching(size).await?) {
        return Err(missing());
    }
    let mut db = app.store.read().await?;
    let (bytes, caching) = if tile.is_entry_bundle {
        let start = tile.id.index * TILE_WIDTH;
        (
            bundle(&store::entries::leaves(&mut db, start..start + tile.width).await?)?,
            "private, max-age=31536000, immutable",
        )
    } else {
        let hashes = store::tiles::load(&mut db, tile.id).await?;
        (
            Hash::join(hashes.get(..tile.width as usize).context("a tile is cut short")?),
            "public, max-age=31536000, immutable",
        )
    };
    Ok(([(header::CACHE_CONTROL, caching)], bytes))
}

fn bundle(leaves: &[Vec<u8>]) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for leaf in leaves {
        bytes.extend(u16::try_from(leaf.len())?.to_be_bytes());
        bytes.extend(leaf);
    }
    Ok(bytes)
}
