//! Defines the organisation's configuration as one document, and what comes of applying one.

use std::collections::{BTreeMap, BTreeSet};

use procura_types::json::Json;
use procura_types::{Role, Verdict};
use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::{IntoParams, ToSchema};

use crate::{TemplateUpdate, TrustUpdate, Warning};

/// The policy, the default ceiling, and the people, teams, templates and trusts by their names.
/// What it leaves out stays as it is, unless it is applied with `prune`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct Configuration {
    /// A scope, or null for none.
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub policy: Option<Json>,
    /// A scope, or null for none.
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub default_ceiling: Option<Json>,
    /// Anyone who is not known yet is added, as is a team's member who is named by an email address.
    /// Nobody is ever pruned.
    #[serde(default)]
    pub people: BTreeMap<String, ConfiguredPerson>,
    #[serde(default)]
    pub teams: BTreeMap<String, ConfiguredTeam>,
    #[serde(default)]
    pub templates: BTreeMap<String, TemplateUpdate>,
    #[serde(default)]
    pub trusts: BTreeMap<String, TrustUpdate>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ConfiguredPerson {
    /// For someone who is new: the `sub` that the identity provider will give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Or the address that it will vouch for. By default that is the name, if it is an address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    /// All of the person's roles. They stay as they are if this is left out.
    #[serde(default, deserialize_with = "roles", skip_serializing_if = "Option::is_none")]
    pub roles: Option<BTreeSet<Role>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ConfiguredTeam {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub ceiling: Option<Json>,
    /// The identity provider's groups whose people are members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// The names or ids of the leads, who are members too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leads: Option<Vec<String>>,
    /// The other members that are set by hand. Those of `groups` are not listed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub members: Option<Vec<String>>,
}

/// How a configuration is to be applied.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ApplyOptions {
    /// Change nothing, and say what would change.
    #[serde(default)]
    pub dry_run: bool,
    /// Also remove what the configuration leaves out.
    #[serde(default)]
    pub prune: bool,
}

/// What applying a configuration changed, or would change.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ApplyReport {
    pub dry_run: bool,
    /// Empty if the service matched the configuration already.
    pub changes: Vec<ConfigurationChange>,
    /// What the configuration leaves out and `prune` would remove, such as `teams.sales`.
    pub unmanaged: Vec<String>,
    pub warnings: Vec<Warning>,
    /// In a dry run: how many of the newest checks were judged again.
    pub checks_judged: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ConfigurationChange {
    pub action: ChangeAction,
    /// `policy`, `default_ceiling`, `person`, `team`, `member`, `template` or `trust`.
    pub kind: String,
    /// Absent for the policy and the default ceiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The team of a member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// In a dry run: each way in which it gives, or may give, more authority than there was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub widens: Vec<String>,
    /// In a dry run: the recent checks whose verdict this change alone would turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<ChangedChecks>,
    /// The entry that records it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub enum ChangeAction {
    Create,
    Update,
    Delete,
}

/// Recent checks whose verdict would change in the same way, for the same cause.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ChangedChecks {
    pub from: Verdict,
    pub to: Verdict,
    pub cause: String,
    pub count: u64,
    /// The first few requests, each with the index of its entry.
    pub examples: Vec<String>,
}

/// Reads roles as people type them, in any case.
fn roles<'de, D: Deserializer<'de>>(from: D) -> Result<Option<BTreeSet<Role>>, D::Error> {
    let role =
        |name: &String| name.trim().to_lowercase().parse::<Role>().map_err(de::Error::custom);
    Option::<Vec<String>>::deserialize(from)?
        .map(|names| names.iter().map(role).collect())
        .transpose()
}
