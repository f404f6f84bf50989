//! Works out the best verdict that a request could have got, for an auditor who asks afterwards.
//!
//! Whatever the agent itself could have arranged is taken in its favour: its budgets are unspent,
//! its pins are kept, and it has made just the earlier requests that help. Hours are not up to it.

use std::collections::BTreeSet;
use std::ops::Range;

use chrono::TimeDelta;

use super::prospect::best_verdict;
use super::standing::Questions;
use super::try_out_under;
use crate::meter::WorkMeter;
use crate::model::Link;
use crate::pattern::MatchMode;
use crate::scope::{Assumed, Condition, Hours, StandingRules};
use crate::time::Time;
use crate::{Request, Verdict};

/// Hours repeat each week, so a longer span brings nothing new.
const HOURS_HORIZON: TimeDelta = TimeDelta::days(8);

/// Holds the best verdict, and what it rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PossibleAccess {
    pub verdict: Verdict,
    /// Holds the first moment at which the request would have got it.
    pub at: Time,
    pub needs_arguments: bool,
    pub needs_history: bool,
    pub needs_standing_approval: bool,
}

/// Returns the best that `request` could have got during `span`, unless that is a denial. A request
/// with no arguments stands for its action with any.
pub fn possible_access(
    request: &Request,
    links: &[Link],
    standing: &[&StandingRules],
    span: Range<Time>,
) -> Option<PossibleAccess> {
    let mut request = request.clone();
    let pins = links.iter().flat_map(|link| &link.scope.pins);
    let meter = WorkMeter::new();
    let action = request.action.as_str().to_ascii_lowercase();
    let pins = pins.filter(|pin| pin.rule.folded_action().matches(&action, &meter));
    request.state.extend(pins.map(|pin| (pin.name.clone(), pin.digest.clone())));
    let at_each = moments(links, span).into_iter().map(|at| {
        let best = access_at(&request, links, standing, at, MatchMode::Narrow);
        let has_history = links.iter().any(|link| link.scope.watches().next().is_some());
        let needs_history = has_history
            && access_at(&request, links, standing, at, MatchMode::Wide).verdict != best.verdict;
        PossibleAccess { needs_history, ..best }
    });
    at_each.min_by_key(|access| access.verdict).filter(|access| access.verdict != Verdict::Deny)
}

/// Returns the start of the span, and each moment in it at which some hours begin or end.
fn moments(links: &[Link], span: Range<Time>) -> BTreeSet<Time> {
    let end =
        span.start.checked_add_signed(HOURS_HORIZON).map_or(span.end, |end| end.min(span.end));
    let conditions = links.iter().flat_map(|link| &link.scope.conditions);
    let changes = |hours: Hours| {
        std::iter::successors(hours.next_change(span.start), move |last| {
            hours.next_change(*last).filter(|next| next > last)
        })
        .take_while(move |change| *change < end)
    };
    conditions.filter_map(|one| one.condition.hours).flat_map(changes).chain([span.start]).collect()
}

/// Takes each `after` to hold where it is read in the way of `satisfied`.
fn access_at(
    request: &Request,
    links: &[Link],
    standing: &[&StandingRules],
    at: Time,
    satisfied: MatchMode,
) -> PossibleAccess {
    let holds = |condition: &Condition, reading: MatchMode| {
        condition.hours.is_none_or(|hours| hours.contain(at, hours.zone.offset(at)))
            && (condition.after.is_none() || reading == satisfied)
    };
    let circumstances = Assumed(holds);
    let mut verdict = try_out_under(request, links, &WorkMeter::new(), &circumstances).0.verdict;
    let mut needs_standing_approval = false;
    if verdict == Verdict::Ask && !standing.is_empty() {
        let mut questions = Questions::of(request, links, &circumstances, &WorkMeter::new());
        let was_asked = !questions.is_empty();
        questions.drop_answered(standing);
        if was_asked && questions.are_all_answered() {
            verdict = Verdict::Allow;
            needs_standing_approval = true;
        }
    }
    let best = match request.args.is_empty() {
        true => verdict.min(best_verdict(&request.action, links, &holds)),
        false => verdict,
    };
    PossibleAccess {
        verdict: best,
        at,
        needs_arguments: best != verdict,
        needs_history: false,
        needs_standing_approval,
    }
}
