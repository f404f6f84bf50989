//! Writes that go to an overlay, and reach the real files all together or not at all.

mod changes;
mod journal;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use uuid::Uuid;

pub use self::changes::{After, Change};
pub use self::journal::{Applied, Journal, recover};
use super::store::remove_tree;
use super::{Layout, Store};

/// Files are stamped by a clock that can be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Dropping it discards all that was written, unless it has begun to be applied.
pub struct Transaction {
    dir: PathBuf,
    layers: Vec<Layer>,
    /// A file that has changed since is a conflict.
    began_at: SystemTime,
    /// Shows other runs that this one is alive.
    _lock: File,
}

/// What takes the writes to one directory, or the copy of one file.
pub(super) struct Layer {
    pub real: PathBuf,
    pub upper: PathBuf,
    pub work: PathBuf,
}

impl Transaction {
    /// `began_at` is no later than now. The earlier it is, the less must be waited for the clock.
    pub fn begin(store: &Store, layout: &Layout, began_at: SystemTime) -> Result<Self> {
        let dir = store.transactions().join(Uuid::now_v7().to_string());
        let turn = store.lock()?;
        fs::create_dir(&dir)?;
        let lock = File::create(dir.join("lock"))?;
        lock.lock()?;
        drop(turn);
        std::thread::sleep(CLOCK_TICK.saturating_sub(began_at.elapsed().unwrap_or_default()));
        let mut transaction = Self { dir, layers: Vec::new(), began_at, _lock: lock };
        for (n, mount) in layout.writable().enumerate() {
            let [upper, work] =
                ["upper", "work"].map(|name| transaction.dir.join(format!("{name}-{n}")));
            let made = match mount.is_directory {
                true => {
                    fs::create_dir(&upper).and_then(|()| fs::create_dir(&work)).and_then(|()| {
                        fs::set_permissions(&upper, fs::metadata(&mount.path)?.permissions())
                    })
                }
                false => fs::copy(&mount.path, &upper)
                    .and_then(|_| File::open(&upper)?.set_modified(SystemTime::UNIX_EPOCH)),
            };
            made.with_context(|| format!("cannot make an overlay for {}", mount.path.display()))?;
            transaction.layers.push(Layer { real: mount.path.clone(), upper, work });
        }
        Ok(transaction)
    }

    pub(super) fn layer_of(&self, path: &Path) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.real == path)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.dir.join(journal::FILE).exists() {
            // What stays is removed by the next run.
            drop(remove_tree(&self.dir));
        }
    }
}
