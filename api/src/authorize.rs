use std::collections::BTreeMap;
use std::fmt;

use procura_engine::json::Json;
use procura_engine::{Reason, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Something that an agent wants to do.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct AuthorizeRequest {
    #[schema(pattern = "^[A-Za-z0-9_.:/-]{1,200}$", example = "fs.read")]
    pub action: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object, example = json!({"path": "/srv/shop/README.md"}))]
    pub args: BTreeMap<String, Json>,
    /// The absolute directory that relative paths start from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// The absolute directory that `~` stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    /// Symbolic links: a path, or a directory above it, and its real absolute location.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resolved: BTreeMap<String, String>,
    /// Digests of what the caller observed, by name. They are recorded.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub state: BTreeMap<String, String>,
    /// Recorded for auditors. It never decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Json>,
    /// For a principal with the `service` role: the token that it was shown. Never recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passport: Option<String>,
}

impl AuthorizeRequest {
    /// A request with no arguments.
    pub fn new(action: impl Into<String>) -> Self {
        Self {
            action: action.into(),
            args: BTreeMap::new(),
            cwd: None,
            home: None,
            resolved: BTreeMap::new(),
            state: BTreeMap::new(),
            context: None,
            passport: None,
        }
    }

    /// Adds an argument.
    #[must_use]
    pub fn arg(mut self, name: impl Into<String>, value: impl Into<Json>) -> Self {
        self.args.insert(name.into(), value.into());
        self
    }
}

/// Leaves the passport out, so that logging a request discloses no token.
impl fmt::Debug for AuthorizeRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("AuthorizeRequest");
        shown
            .field("action", &self.action)
            .field("args", &self.args)
            .field("cwd", &self.cwd)
            .finish_non_exhaustive()
    }
}

/// The answer to a check. It was durable in the ledger before it was sent.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
#[must_use = "only an `allow` permits the action"]
pub struct Decision {
    pub decision: Verdict,
    /// Empty for an allow.
    pub reasons: Vec<Reason>,
    /// The entry that records it.
    pub index: u64,
    /// That entry, signed.
    pub receipt: String,
}

impl Decision {
    pub fn is_allowed(&self) -> bool {
        self.decision == Verdict::Allow
    }
}
