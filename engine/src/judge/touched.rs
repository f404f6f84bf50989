//! Finds the paths that a recorded request is about, for searches by directory.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::Effects;
use super::resource::normalized_path;
use crate::Request;
use crate::json::Json;
use crate::language::Language;
use crate::meter::WorkMeter;
use crate::scope::EffectTarget;

/// A request under more directories than this has no keys for them.
const MAX_DIRECTORIES: usize = 128;
/// A directory's key goes by this many bytes of its path.
const DIRECTORY_KEY_BYTES: usize = 256;

/// Returns the absolute paths that `request` names, in a shell line too. `language` is the version
/// that judged it, so that a later release finds the same paths.
///
/// Returns `None` if the request cannot be taken apart, and so may be about any path.
pub fn paths_touched(request: &Request, language: u64) -> Option<Vec<String>> {
    let meter = WorkMeter::new();
    let effects = Effects::in_language(request, &[], Language::numbered(language)?, &meter);
    (!meter.ran_out()).then(|| paths_of(&effects))
}

/// Returns the keys of the paths and of each directory above them, unless there are too many.
pub fn directory_keys(paths: &[String]) -> Option<BTreeSet<u64>> {
    let mut directories = BTreeSet::new();
    for path in paths {
        let ends = path.match_indices('/').map(|(at, _)| at);
        // A longer directory has the key of the whole path.
        let above =
            ends.take_while(|end| *end < DIRECTORY_KEY_BYTES).filter_map(|end| path.get(..end));
        directories.extend(above.chain([path.as_str()]));
        if directories.len() > MAX_DIRECTORIES {
            return None;
        }
    }
    Some(directories.into_iter().map(directory_key).collect())
}

/// Returns the key of a path that has no slash at its end. Its last 32 bits are zero.
pub fn directory_key(path: &str) -> u64 {
    let start = path.as_bytes().get(..DIRECTORY_KEY_BYTES).unwrap_or(path.as_bytes());
    let hash: [u8; 32] =
        Sha256::new_with_prefix(b"under\0\0").chain_update(start).finalize().into();
    hash.first_chunk().map_or(0, |bytes| u64::from(u32::from_be_bytes(*bytes)) << 32)
}

/// Returns the keys that are stored with a shell line's entry, so that indexing it need not take the
/// line apart again. The root's key is always among them, and so shows that the others are there.
pub(super) fn directory_keys_of_line(effects: &Effects) -> impl Iterator<Item = u64> + use<> {
    directory_keys(&paths_of(effects))
        .into_iter()
        .flat_map(|keys| keys.into_iter().chain([directory_key("")]))
}

/// Picks the keys of directories out of those that are stored with an entry, if they are there.
pub fn stored_directory_keys(stored: impl Iterator<Item = u64>) -> Option<BTreeSet<u64>> {
    let keys = BTreeSet::from_iter(stored.filter(|key| key.trailing_zeros() >= 32));
    (!keys.is_empty() && keys.contains(&directory_key(""))).then_some(keys)
}

fn paths_of(effects: &Effects) -> Vec<String> {
    let mut paths = Vec::new();
    for effect in &effects.list {
        match (&effect.target, effect.built_in()) {
            (EffectTarget::File(..), _) => paths.extend(effect.shown_target()),
            (EffectTarget::AsGiven, Some(_)) => {
                effect.subject().into_iter().for_each(|value| add_paths(value, &mut paths));
            }
            (EffectTarget::AsGiven, None) => {
                effect.members().iter().for_each(|(_, value)| add_paths(value, &mut paths));
            }
            _ => {}
        }
    }
    paths
}

/// Another tool's arguments count where they read as an absolute path.
fn add_paths(value: &Json, paths: &mut Vec<String>) {
    match value {
        Json::String(text) if text.len() <= super::resource::MAX_GUESSED_BYTES => {
            paths.extend(normalized_path(text));
        }
        Json::Array(items) => items.iter().for_each(|item| add_paths(item, paths)),
        Json::Object(members) => members.values().for_each(|member| add_paths(member, paths)),
        _ => {}
    }
}
