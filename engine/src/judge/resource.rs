//! Turns the paths, hosts and artifacts that an entry is about into keys for an index.

use std::collections::BTreeSet;

use super::commits::{self, CommitEvent};
use crate::digest;
use crate::json::Json;
use crate::pattern::web_address::host_name;
use crate::scope::{Effect, EffectTarget};

/// An entry that names more is filed under [`ANY`], so that padding a request hides nothing.
const MAX_KEYS: usize = 4096;
pub(super) const MAX_GUESSED_BYTES: usize = 4096;
/// Every search includes this key.
const ANY: u64 = 0;

#[derive(Clone, Debug, Default)]
pub struct ResourceKeys(BTreeSet<u64>);

impl ResourceKeys {
    /// Returns the keys to look up for a path, a URL, a host, a commit, or an artifact's name or
    /// digest.
    pub fn for_search(text: &str) -> Self {
        let host = host_of(text)
            .or_else(|| host_of(&format!("https://{text}")).filter(|_| !text.contains('/')));
        let commit = commits::abbreviation(text).and_then(|id| commits::index_names(&id).last());
        let spellings =
            [Some(text.to_owned()), normalized_path(text), host, digest_of(text), commit];
        Self(spellings.into_iter().flatten().map(|text| key(&text)).chain([ANY]).collect())
    }

    /// Files an entry under a team, whose leads may then read it.
    pub fn add_team(&mut self, id: uuid::Uuid) {
        let key = digest(&("team", id)).first_chunk().map(|bytes| u64::from_be_bytes(*bytes));
        self.0.extend(key);
    }

    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    pub(super) fn add_keys(&mut self, keys: impl Iterator<Item = u64>) {
        self.0.extend(keys);
    }

    pub(crate) fn add_artifact(&mut self, name: &str, sha256: &str) {
        self.add(&normalized_path(name).unwrap_or_else(|| name.to_owned()));
        self.add(sha256);
        let commit = CommitEvent::Made.commit_in(name).or(CommitEvent::Pushed.commit_in(name));
        commit.into_iter().flat_map(commits::index_names).for_each(|start| self.add(&start));
    }

    pub(crate) fn add_effect(&mut self, effect: &Effect) {
        match (&effect.target, effect.built_in()) {
            (EffectTarget::File(..), _) => {
                effect.shown_target().iter().for_each(|path| self.add(path))
            }
            (EffectTarget::AsGiven, Some(_)) => {
                effect.subject().into_iter().for_each(|context| self.guess(context))
            }
            (EffectTarget::AsGiven, None) => {
                effect.members().iter().for_each(|(_, value)| self.guess(value))
            }
            _ => {}
        }
    }

    /// Matches every search, for a request that was too large to take apart.
    pub(crate) fn any() -> Self {
        Self([ANY].into())
    }

    /// Another tool's arguments count where they read as an absolute path or a URL.
    fn guess(&mut self, value: &Json) {
        match value {
            Json::String(text) if text.len() <= MAX_GUESSED_BYTES => normalized_path(text)
                .or_else(|| host_of(text))
                .iter()
                .for_each(|name| self.add(name)),
            Json::Array(items) => items.iter().for_each(|item| self.guess(item)),
            Json::Object(members) => members.values().for_each(|member| self.guess(member)),
            _ => {}
        }
    }

    fn add(&mut self, name: &str) {
        self.0.insert(if self.0.len() < MAX_KEYS { key(name) } else { ANY });
    }
}

/// Returns the 64 lower-case hex digits of a SHA-256 digest, with or without its prefix.
pub fn digest_of(text: &str) -> Option<String> {
    let digits = text.strip_prefix("sha256:").unwrap_or(text);
    (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| digits.to_ascii_lowercase())
}

/// Starts a target in `resolved` that names the project for which a directory stands.
pub const PROJECT_PREFIX: &str = "project:";

/// Returns an absolute path without `.`, `..` and `//`.
pub fn normalized_path(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.strip_prefix('/')?.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    Some(format!("/{}", names.join("/")))
}

/// Returns the name of a URL's host, in the one spelling that the index knows.
pub fn host_of(url: &str) -> Option<String> {
    Some(host_name(url::Url::parse(url).ok()?.host_str()?)?.to_string())
}

fn key(name: &str) -> u64 {
    digest(&name).first_chunk().map_or(ANY, |bytes| u64::from_be_bytes(*bytes))
}
