//! Turns committed entries into tiles and signed checkpoints, off the write path.
//!
//! It reads only what is committed, and committed prefixes always agree, so no crash can make it
//! sign two trees that contradict each other.

mod published;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use procura_ledger::tree::{Edge, TileId, Tiles};
use procura_ledger::{Checkpoint, Hash};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

pub(crate) use self::published::{Published, Signed};
use crate::data_dir::{ANCHOR_FILE, DataDir};
use crate::keys::Keys;
use crate::store::{self, Store};

/// Well inside the two seconds within which a checkpoint must cover an entry.
const INTERVAL: Duration = Duration::from_millis(500);
const LEAVES_PER_READ: u64 = 4096;

pub(crate) struct Publisher {
    pub store: Store,
    pub keys: Arc<Keys>,
    pub dir: Arc<DataDir>,
}

impl Publisher {
    /// Refuses a database that contradicts the anchor, and otherwise publishes it whole.
    /// The task publishes once more and ends when the [`Published`] is dropped.
    pub async fn start(self) -> Result<(Published, JoinHandle<()>)> {
        let mut edge = self.stored_edge().await?;
        let tiles = self.grow(&mut edge).await?;
        let mut db = self.store.write().await?;
        store::tiles::save(&mut db, &tiles).await?;
        self.require_anchor_in(&mut db, edge.size()).await?;
        db.commit().await?;

        let (latest, receiver) = watch::channel(self.sign(&edge, &[]).await?);
        let published = Published::new(receiver, self.store.clone());
        let task = tokio::spawn(self.run(edge, latest, published.hurry.clone()));
        Ok((published, task))
    }

    async fn run(self, mut edge: Edge, latest: watch::Sender<Signed>, hurry: Arc<Notify>) {
        while !latest.is_closed() {
            tokio::select! {
                () = tokio::time::sleep(INTERVAL) => {}
                () = hurry.notified() => {}
                () = latest.closed() => {}
            }
            match self.advance(edge.clone()).await {
                Ok(Some((grown, signed))) => {
                    edge = grown;
                    latest.send_replace(signed);
                }
                Ok(None) => latest.send_modify(|signed| signed.is_stalled = false),
                Err(error) => {
                    if !latest.borrow().is_stalled {
                        tracing::error!("checkpoints have stopped: {error:#}");
                    }
                    latest.send_modify(|signed| signed.is_stalled = true);
                }
            }
        }
    }

    /// Works on a copy of the edge, so that a failed round is simply done again.
    async fn advance(&self, mut edge: Edge) -> Result<Option<(Edge, Signed)>> {
        let tiles = self.grow(&mut edge).await?;
        if tiles.is_empty() {
            return Ok(None);
        }
        let signed = self.sign(&edge, &tiles).await?;
        Ok(Some((edge, signed)))
    }

    /// Hashes the new leaves again, and requires them to give the root that the sequencer vouched for.
    async fn grow(&self, edge: &mut Edge) -> Result<Vec<(TileId, Vec<Hash>)>> {
        let mut db = self.store.read().await?;
        let head = store::head::current(&mut db, &self.keys).await?.frontier;
        let mut tiles = Vec::new();
        while edge.size() < head.size() {
            let range = edge.size()..head.size().min(edge.size() + LEAVES_PER_READ);
            tiles.extend(edge.extend(&store::entries::leaf_hashes(&mut db, range).await?));
        }
        ensure!(
            edge.root() == head.root(),
            "entries in the database were edited or rolled back; restore it"
        );
        Ok(tiles)
    }

    /// The database comes first, so that the anchor is never ahead of it.
    async fn sign(&self, edge: &Edge, tiles: &[(TileId, Vec<Hash>)]) -> Result<Signed> {
        let checkpoint = Checkpoint { size: edge.size(), root: edge.root() };
        let note: Arc<str> = checkpoint.sign(&self.keys.log).into();
        let mut db = self.store.write().await?;
        store::tiles::save(&mut db, tiles).await?;
        store::tiles::save_checkpoint(&mut db, checkpoint.size, &note).await?;
        db.commit().await?;
        let (dir, anchor) = (self.dir.clone(), note.clone());
        tokio::task::spawn_blocking(move || dir.write(ANCHOR_FILE, &anchor)).await??;
        Ok(Signed { checkpoint, note, is_stalled: false })
    }

    async fn stored_edge(&self) -> Result<Edge> {
        let mut db = self.store.read().await?;
        let Some(note) = store::tiles::checkpoint(&mut db).await? else {
            return Ok(Edge::default());
        };
        let Checkpoint { size, root } = Checkpoint::open(&note, self.keys.log.public())
            .context("the database was edited; restore it")?;
        let mut tiles = Tiles::default();
        store::tiles::hashes(&mut db, &mut tiles, std::slice::from_ref(&(0..size))).await?;
        Edge::at(size, &tiles)
            .filter(|edge| edge.root() == root)
            .context("the database's tiles were edited; restore it")
    }

    /// A rollback would fork the log and bring revoked passports back.
    async fn require_anchor_in(&self, db: &mut store::Connection, size: u64) -> Result<()> {
        let Some(note) = self.dir.read(ANCHOR_FILE)? else { return Ok(()) };
        let path = self.dir.path(ANCHOR_FILE);
        let anchor = Checkpoint::open(&note, self.keys.log.public())
            .with_context(|| format!("{} is not this log's", path.display()))?;
        let is_inside = anchor.size <= size
            && store::tiles::hashes(
                db,
                &mut Tiles::default(),
                std::slice::from_ref(&(0..anchor.size)),
            )
            .await?
                == [anchor.root];
        ensure!(
            is_inside,
            "the database does not hold the {} entries that {} vouches for, so it is an older or altered copy; put the latest one back",
            anchor.size,
            path.display()
        );
        Ok(())
    }
}
