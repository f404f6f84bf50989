//! Defines the bodies and queries for making, listing and lifting suspensions.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

/// What to stop. Give exactly one of `passport`, `agent`, `team`, `template` and `all`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct NewSuspension {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passport: Option<Uuid>,
    /// An agent's exact name, whoever its human is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// A template's name. It stops the passports of every version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub all: bool,
    /// Recorded for auditors, and never erased. The agents are not told it.
    #[schema(min_length = 1, max_length = 2000)]
    pub reason: String,
}

impl NewSuspension {
    /// A suspension that has yet to be told what to stop.
    pub fn new(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { passport: None, agent: None, team: None, template: None, all: false, reason }
    }
}

/// While it is in force, a check is denied as `suspended` if any passport of its chain fits.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct Suspension {
    pub id: Uuid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passport: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub all: bool,
    pub reason: String,
    /// Who made it. The id is nil if a recovery carried it over.
    pub by: Uuid,
    pub created_at: DateTime<Utc>,
    /// Null while it is in force.
    #[schema(required)]
    pub lifted_at: Option<DateTime<Utc>>,
    #[schema(required)]
    pub lifted_by: Option<Uuid>,
    /// How many live passports it fits now. Left out of lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passports: Option<u64>,
    /// In the answer to a change: the entry that records it. Absent if nothing changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<u64>,
    /// That entry, signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
}

impl Suspension {
    /// Says in a few words what it stops.
    #[doc(hidden)]
    pub fn target(&self) -> String {
        let named = [("agent", &self.agent), ("team", &self.team), ("template", &self.template)];
        let named =
            named.into_iter().find_map(|(kind, name)| Some(format!("{kind} {}", name.as_ref()?)));
        let passport = self.passport.map(|id| format!("passport {id}"));
        passport.or(named).unwrap_or_else(|| "everything".to_owned())
    }
}

/// Which suspensions are wanted.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct SuspensionQuery {
    /// Also list those that are no longer in force.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub include_lifted: bool,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}
