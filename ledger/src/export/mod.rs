//! Signed exports: JSON Lines that can be verified with nothing but the log's key.

mod entries;
mod entry_line;
mod fields;
mod terms;
mod verify;
mod write;

pub use terms::{Terms, UnknownField};
pub use verify::{Coverage, Failure, Summary, Verifier};
pub use write::Writer;

const FORMAT: u64 = 1;
/// The detail of an `export` entry that counts the system's entries before it.
pub(crate) const SYSTEM_ENTRIES: &str = "system_entries";
