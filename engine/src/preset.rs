//! Ready-made scopes for a workspace. They are the files in `engine/presets/`.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::json::{Json, Object};
use crate::pattern::Segments;
use crate::text::{excerpt, is_hidden, spelling_advice};

const PLACEHOLDER: &str = "{workspace}";
const MAX_WORKSPACE_BYTES: usize = 4096;

/// A ready-made scope. Each holds all the rules of the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Preset {
    /// Read and search the workspace.
    ReadOnly,
    /// Also edit, build and test. It never asks.
    Ci,
    /// Also commit, and ask for anything else.
    Coding,
}

#[derive(Debug, thiserror::Error)]
pub enum PresetError {
    #[error("`{0}` cannot be a workspace; give the absolute path of a directory below the root")]
    Workspace(String),
    #[error("a built-in preset is damaged: {0}")]
    Damaged(#[from] toml::de::Error),
}

impl Preset {
    const ALL: [(Self, &str, &str); 3] = [
        (Self::ReadOnly, "read-only", include_str!("../presets/read-only.toml")),
        (Self::Ci, "ci", include_str!("../presets/ci.toml")),
        (Self::Coding, "coding", include_str!("../presets/coding.toml")),
    ];

    /// The scope for `workspace`, as if it had been written by hand.
    #[doc(hidden)]
    pub fn scope(self, workspace: &str) -> Result<Json, PresetError> {
        let folded = Segments::new(workspace.split('/'));
        let is_usable = workspace.starts_with('/')
            && workspace.len() <= MAX_WORKSPACE_BYTES
            && !workspace.contains(is_hidden);
        if !is_usable || folded.text() == "/" || folded.is_set() {
            return Err(PresetError::Workspace(excerpt(workspace)));
        }
        let mut scope = Object::new();
        for (_, _, source) in Self::ALL.iter().filter(|(preset, ..)| *preset <= self) {
            for (key, value) in toml::from_str::<BTreeMap<String, serde_json::Value>>(source)? {
                match (scope.entry(key).or_default(), with_workspace(value.into(), folded.text())) {
                    (Json::Array(rules), Json::Array(more)) => rules.extend(more),
                    (slot, value) => *slot = value,
                }
            }
        }
        Ok(Json::Object(scope))
    }
}

/// The workspace's name stays a name: no character of it becomes a wildcard or parts two words.
/// It stands in `fs.` rules, and otherwise in command patterns.
fn with_workspace(value: Json, workspace: &str) -> Json {
    match value {
        Json::String(rule) if rule.starts_with("fs.") => {
            rule.replace(PLACEHOLDER, &workspace.replace('*', r"\*")).into()
        }
        Json::String(words) => {
            words.replace(PLACEHOLDER, &format!("'{}'", workspace.replace('\'', r"'\''"))).into()
        }
        Json::Array(items) => {
            items.into_iter().map(|item| with_workspace(item, workspace)).collect()
        }
        Json::Object(members) => Json::object(
            members.into_iter().map(|(key, value)| (key, with_workspace(value, workspace))),
        ),
        other => other,
    }
}

impl FromStr for Preset {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, name, _)| *name == word).map(|(preset, ..)| *preset);
        found.ok_or_else(|| {
            format!(
                "unknown preset `{}`; {}",
                excerpt(word),
                spelling_advice(word, &Self::ALL.map(|(_, name, _)| name))
            )
        })
    }
}
