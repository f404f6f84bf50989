//! Keeps the index, the rollups and the table of sessions up with the ledger, off the write path.
//! Any replica may do it.

use std::sync::Arc;
use std::time::Duration;

use crate::heavy;
use crate::log::ledger::Ledger;
use crate::metrics::Metrics;
use crate::store::index::{LEAF_ENTRIES, build};
use crate::store::{Store, agent_sessions, rollups};

/// Longer rounds cost a little less in all, but each holds some checks up for longer.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) async fn run(ledger: Arc<Ledger>, metrics: Arc<Metrics>) {
    let mut indexed_leaves = None;
    let mut is_failing = false;
    loop {
        let size = ledger.newest_seen().map_or(0, |(index, _)| index + 1);
        if indexed_leaves != Some(size / LEAF_ENTRIES) {
            let result = catch_up(&ledger.store, size).await;
            let was_failing = std::mem::replace(&mut is_failing, result.is_err());
            match result {
                Ok(()) => {
                    indexed_leaves = Some(size / LEAF_ENTRIES);
                    // If this fails, a commit does it later.
                    drop(ledger.store.flush_wal().await);
                    metrics.indexed.set((size - size % LEAF_ENTRIES) as i64);
                }
                Err(_) if was_failing => {}
                Err(error) => {
                    tracing::error!("indexing is held up, so queries will slow down: {error:#}");
                    ledger.alarm.raise_if_damage(&error);
                }
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// What comes meanwhile is left for the next round, since many small commits would hold up checks.
async fn catch_up(store: &Store, size: u64) -> anyhow::Result<()> {
    while heavy::run(advance(store, size)).await? {}
    Ok(())
}

/// Does one batch of each kind of work. Returns false once there is nothing left to do.
async fn advance(store: &Store, size: u64) -> anyhow::Result<bool> {
    let has_indexed = build::advance(store, size).await?;
    let has_counted = rollups::build::advance(store, size).await?;
    // Sessions wait for the others, so that they cost one commit in a round and not one in a batch.
    let whole_leaves = size - size % LEAF_ENTRIES;
    Ok(has_indexed || has_counted || agent_sessions::build::advance(store, whole_leaves).await?)
}
