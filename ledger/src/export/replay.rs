//! Counting what comes of making each of an export's decisions again.

use procura_engine::state::{Gap, History, Kind, Lacking, Record, Replayed, Turn};
use serde::Serialize;

const MISMATCHES_KEPT: usize = 20;

/// How an export's decisions compare with what the engine makes of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Replay {
    pub matched: u64,
    /// Any at all means that the ledger records something that it should not.
    pub mismatched: u64,
    /// Their details, or those of something that they rest on, were erased.
    pub erased: u64,
    /// The same, for details that the export withholds.
    pub withheld: u64,
    /// Those of a newer version or with a redacted credential, and all in an export that may have gaps.
    pub unsupported: u64,
    /// The first few.
    pub mismatches: Vec<Mismatch>,
}

/// An entry that the ledger's own history does not bear out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    pub index: u64,
    pub cause: String,
}

pub(super) struct Replayer {
    /// `None` when an entry may be missing, or cannot be read.
    pub history: Option<History>,
    pub counts: Replay,
}

impl Replayer {
    /// `record` is `None` for an entry that is newer than this program.
    pub fn add(
        &mut self,
        record: Option<&(Record, Turn)>,
        lacking: Lacking,
        language: Option<u64>,
    ) {
        let (Some(history), Some((record, turn))) = (&mut self.history, record) else {
            self.history = None;
            self.counts.unsupported += u64::from(language.is_some());
            return;
        };
        let replayed = (record.kind == Kind::Decision)
            .then(|| history.replay(record, lacking, language.unwrap_or_default(), *turn));
        let senseless = || {
            Replayed::Mismatched("the entries before it rule it out, as by a role that is lacking or a budget that is spent".to_owned())
        };
        let result = match (history.absorb(record, lacking, *turn), replayed) {
            (_, Some(result @ Replayed::Mismatched(_))) | (Some(()), Some(result)) => result,
            (None, _) => senseless(),
            (Some(()), None) => return,
        };
        *match result {
            Replayed::Matched => &mut self.counts.matched,
            Replayed::Unknown(Gap::Erased) => &mut self.counts.erased,
            Replayed::Unknown(Gap::Withheld) => &mut self.counts.withheld,
            Replayed::Unknown(Gap::Unsupported) => &mut self.counts.unsupported,
            Replayed::Mismatched(cause) => {
                if self.counts.mismatches.len() < MISMATCHES_KEPT {
                    self.counts.mismatches.push(Mismatch { index: turn.index, cause });
                }
                &mut self.counts.mismatched
            }
        } += 1;
    }
}
