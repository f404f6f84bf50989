use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::json::Json;

/// Enough to act on, and a bound on what a denial stores.
const MAX_REASONS: usize = 8;

/// The answer to a check, ordered from best to worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Why an action was not allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Reason {
    pub code: ReasonCode,
    /// What stood in the way, and what would help.
    pub message: String,
    /// `policy`, `ceiling`, or the id of a passport in the chain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The rule at fault, as it stands in that link's scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

impl Reason {
    pub(crate) fn new(code: ReasonCode, message: String) -> Self {
        Self { code, message, link: None, rule: None }
    }

    pub(crate) fn to_json(&self) -> Json {
        let members = [
            ("code", Some(self.code.as_str())),
            ("message", Some(self.message.as_str())),
            ("link", self.link.as_deref()),
            ("rule", self.rule.as_deref()),
        ];
        Json::object(members.into_iter().filter_map(|(key, text)| Some((key, text?.into()))))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReasonCode {
    NoRule,
    DeniedByRule,
    Uncertain,
    Unparseable,
    NeedsApproval,
    ApprovalRejected,
    Expired,
    Revoked,
    PrincipalDisabled,
    BudgetExceeded,
    StateChanged,
    RequestChanged,
    AlreadyUsed,
    /// How a client reads a code that is newer than it is. The service never sends this.
    #[serde(other)]
    Other,
}

impl ReasonCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoRule => "no_rule",
            Self::DeniedByRule => "denied_by_rule",
            Self::Uncertain => "uncertain",
            Self::Unparseable => "unparseable",
            Self::NeedsApproval => "needs_approval",
            Self::Expired => "expired",
            Self::Revoked => "revoked",
            Self::PrincipalDisabled => "principal_disabled",
            Self::ApprovalRejected => "approval_rejected",
            Self::BudgetExceeded => "budget_exceeded",
            Self::StateChanged => "state_changed",
            Self::RequestChanged => "request_changed",
            Self::AlreadyUsed => "already_used",
            Self::Other => "other",
        }
    }
}

/// Who must answer before a request is allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answerers {
    /// The passport's own human, because a passport of the chain asks.
    pub human: bool,
    /// An approver who is not that human, because the policy or the ceiling asks.
    pub approver: bool,
}

impl Answerers {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub(crate) fn include(self, others: Self) -> bool {
        self.human >= others.human && self.approver >= others.approver
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        [self.human.then_some("human"), self.approver.then_some("approver")].into_iter().flatten()
    }
}

/// The worst verdict so far, and the reasons for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    /// Empty unless the verdict is `ask`.
    pub answerers: Answerers,
}

impl Judgement {
    pub(crate) fn allow() -> Self {
        Self { verdict: Verdict::Allow, reasons: Vec::new(), answerers: Answerers::default() }
    }

    pub(crate) fn deny(reason: Reason) -> Self {
        Self { verdict: Verdict::Deny, reasons: vec![reason], ..Self::allow() }
    }

    /// For where nobody can be asked: an `ask` becomes a denial, for the same reasons.
    pub(crate) fn into_denial(self) -> Self {
        Self { verdict: Verdict::Deny, reasons: self.reasons, ..Self::allow() }
    }

    /// Takes in one more verdict. Its reason is worded only if it will be shown.
    pub(crate) fn add(&mut self, verdict: Verdict, reason: impl FnOnce() -> Reason) {
        if verdict > self.verdict {
            *self = Self { verdict, ..Self::allow() };
        }
        if verdict == self.verdict && self.reasons.len() < MAX_REASONS {
            let reason = reason();
            if !self.reasons.contains(&reason) {
                self.reasons.push(reason);
            }
        }
    }
}
