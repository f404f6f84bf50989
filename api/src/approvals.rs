//! Defines the bodies and queries of the routes for approvals.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use procura_types::json::Json;
use procura_types::{ApprovalStatus, Reason, question};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::StandingApproval;

/// The longest that one request waits for an approval, in seconds.
pub const MAX_WAIT: u64 = 60;

/// The approval that an `ask` waits for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct OpenApproval {
    pub id: Uuid,
    /// The console's page on which a human answers it.
    pub url: String,
    pub expires_at: DateTime<Utc>,
    /// `pending`, or `approved` if it only remains to present it.
    pub status: ApprovalStatus,
}

/// A question to humans: may this passport make this request, once?
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct Approval {
    pub id: Uuid,
    pub url: String,
    pub status: ApprovalStatus,
    pub human: Uuid,
    pub human_name: String,
    pub passport: Uuid,
    pub agent: String,
    /// The agents from the root passport down to the one that asks.
    pub chain: Vec<String>,
    pub action: String,
    #[schema(value_type = Object)]
    pub args: BTreeMap<String, Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub resolved: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub listed: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub state: BTreeMap<String, String>,
    /// The agent's own words. The approval does not hold it to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Json>,
    /// True if the request holds what looks like a credential, which is shown as `[redacted …]`.
    /// The approval would cover that hidden text too.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub redacted: bool,
    /// Why it needs approval.
    pub reasons: Vec<Reason>,
    /// The project of its passport.
    #[serde(default)]
    pub project: String,
    /// The rules that "always" would stand for. Empty when nothing can safely be offered, in the reply
    /// to an answer, and in a list unless the approval is pending.
    #[serde(default)]
    pub offer: Vec<Json>,
    /// While it is pending, who has yet to agree: `human` (the passport's), `approver`, or both.
    pub waiting_for: Vec<String>,
    /// The team of its passport.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// True if a lead of that team may answer in the place of an `approver`.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub lead_may_answer: bool,
    pub answers: Vec<ApprovalAnswer>,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
    /// The entry of the check that opened it.
    pub opened_by: u64,
    /// In the reply to an answer: the entry that records it. Absent if it was given before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index: Option<u64>,
    /// That entry, signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
    /// In the reply to an answer with `remember`: the standing approval that came of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing_approval: Option<StandingApproval>,
}

impl Approval {
    /// Returns the end of its id, which the command line takes in place of the whole.
    #[doc(hidden)]
    pub fn short_id(&self) -> String {
        question::short_id(self.id)
    }

    /// Returns three lines for a human: what is asked, why, and what "always" would mean. A long
    /// request is cut short.
    #[doc(hidden)]
    pub fn question(&self) -> String {
        let what = question::what_is_asked(&self.action, &self.args);
        let mut why: Vec<String> = self.reasons.iter().take(1).map(question::why_it_asks).collect();
        why.extend(
            (self.reasons.len() > 1).then(|| format!("and {} more", self.reasons.len() - 1)),
        );
        let always = match question::what_always_means(&self.offer).as_slice() {
            [] => "It can be allowed only once.".to_owned(),
            permissions => {
                format!("\"Always\" lets agents in this project {}.", permissions.join("; "))
            }
        };
        let agent = procura_types::text::revealed(&self.agent);
        format!("{agent} wants to {what}.\nIt asks because {}.\n{always}", why.join(", "))
    }
}

/// What one principal said to an approval.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ApprovalAnswer {
    pub by: Uuid,
    pub approved: bool,
    /// In an open approval: true if this yes does not count, because its approver is disabled or
    /// has lost the role.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub lapsed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The entry that records it.
    pub index: u64,
}

/// Which approvals are wanted.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ApprovalQuery {
    #[param(inline)]
    pub status: Option<ApprovalStatus>,
    /// Only those that are waiting for the caller's answer.
    #[serde(default, skip_serializing_if = "crate::is_false")]
    pub answerable: bool,
    /// If none matches, wait this many seconds for one. More than 60 counts as 60.
    pub wait: Option<u64>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
    /// 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaitQuery {
    /// While it is pending, wait this many seconds for that to change. More than 60 counts as 60.
    pub wait: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerRequest {
    /// Recorded for auditors. The agent can read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(max_length = 2000)]
    pub reason: Option<String>,
}

/// A yes, for this once or for good.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub struct ApproveRequest {
    /// Recorded for auditors. The agent can read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(max_length = 2000)]
    pub reason: Option<String>,
    /// Also give a standing approval in the passport's project. Only its own human can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remember: Option<Remember>,
    /// How long the standing approval lasts. By default, until it is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 315360000)]
    pub for_seconds: Option<u64>,
}

impl ApproveRequest {
    /// A yes that lasts until it is revoked.
    pub fn remembering(remember: Remember) -> Self {
        Self { remember: Some(remember), ..Self::default() }
    }
}

/// What a standing approval is to stand for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged, try_from = "Json")]
#[cfg_attr(not(feature = "service"), non_exhaustive)]
pub enum Remember {
    /// True stands for the approval's `offer`, and false for nothing.
    Offer(bool),
    /// Rules that cover the request.
    Rules(Vec<Json>),
}

/// Left to itself, serde would buffer the rules in a form that rounds their numbers.
impl TryFrom<Json> for Remember {
    type Error = &'static str;

    fn try_from(value: Json) -> Result<Self, Self::Error> {
        match (&value, value.as_array()) {
            (Json::Bool(is_wanted), _) => Ok(Self::Offer(*is_wanted)),
            (_, Some(rules)) => Ok(Self::Rules(rules.to_vec())),
            _ => Err("expected true, or a list of rules"),
        }
    }
}
