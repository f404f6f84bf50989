//! Finds the questions of a request that a standing approval may answer.
//!
//! A question is one effect that one link asks about. Only those of the root passport can be
//! answered for good, and only if it is known what the effect is, no `deny` rule of that passport
//! may match it, and no `ask` rule with `"remember": false` may.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Effects, Objection, Situation, judge_each};
use crate::meter::WorkMeter;
use crate::model::{Judgement, Link, LinkName};
use crate::pattern::Match;
use crate::scope::{
    Circumstances, Doubted, Effect, EffectTarget, MatchContext, Scope, StandingRules,
};
use crate::{Request, Verdict};

/// Bounds the matching of one standing approval. Each has its own meter, so that what it answers
/// does not depend on which others there are.
const STEPS_PER_APPROVAL: u64 = 100_000;

/// Says why a question cannot be answered for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unanswerable {
    #[error("the request is denied")]
    Denied,
    #[error("not all that the request does can be known beforehand")]
    UnknownEffect,
    #[error("the request might match a `deny` rule")]
    MaybeDenied,
    #[error("an `ask` rule with `\"remember\": false` holds the request back")]
    NotRemembered,
}

/// Holds what the links ask about one request.
#[derive(Debug)]
pub(crate) struct Questions<'r> {
    /// Holds only the effects that a standing approval may answer.
    effects: Effects<'r>,
    /// Holds the place of each among all the request's effects.
    places: Vec<usize>,
    /// Says why the root passport would go on asking, or why asking is of no use.
    pub unanswerable: Option<Unanswerable>,
    /// The policy, a ceiling or a child passport asks too, and will go on asking.
    pub others_ask: bool,
    child_asks: bool,
}

/// Says what a request still asks its human, beside some standing approvals.
#[derive(Debug)]
pub struct OpenQuestions {
    /// The root passport asks something that a standing approval may answer, whether or not one
    /// does.
    pub root_asks: bool,
    /// Describes the first effect that a standing approval may answer, and that none does.
    pub first_unanswered: Option<String>,
    pub unanswerable: Option<Unanswerable>,
    child_asks: bool,
}

impl OpenQuestions {
    pub fn of(
        rules: &[&StandingRules],
        request: &Request,
        links: &[Link],
        situation: &Situation,
    ) -> Self {
        let mut questions = Questions::of(request, links, &situation.0, &WorkMeter::new());
        let root_asks = !questions.is_empty();
        questions.drop_answered(rules);
        Self {
            root_asks,
            first_unanswered: questions.effects.list.first().map(Effect::describe),
            unanswerable: questions.unanswerable,
            child_asks: questions.child_asks,
        }
    }

    /// Tells whether the human need not be asked any more. An approver may still have to be.
    pub fn are_answered_for_human(&self) -> bool {
        self.first_unanswered.is_none() && self.unanswerable.is_none() && !self.child_asks
    }
}

/// Tells whether `rules` together answer all that `links` ask about `request`, so that nobody need
/// be asked. It is false if the links deny the request. Budgets and pins are not looked at.
///
/// The root passport is the first link that is a passport or a trial.
pub fn answers_all(rules: &[&StandingRules], request: &Request, links: &[Link]) -> bool {
    let mut questions = Questions::of(request, links, &Doubted, &WorkMeter::new());
    questions.drop_answered(rules);
    questions.are_all_answered()
}

/// Returns the place of the root passport among `links`.
fn root_of(links: &[Link]) -> Option<usize> {
    links.iter().position(|link| matches!(link.name, LinkName::Passport { .. } | LinkName::Trial))
}

impl<'r> Questions<'r> {
    pub fn of(
        request: &'r Request,
        links: &[Link],
        circumstances: &dyn Circumstances,
        meter: &WorkMeter,
    ) -> Self {
        let root = root_of(links);
        let mut effects = Effects::of(request, links, meter);
        let mut places = Vec::new();
        let mut unanswerable = None;
        let mut others_ask = false;
        let mut child_asks = false;
        let mut is_denied = false;
        for (place, effect) in effects.list.iter().enumerate().take_while(|_| !meter.ran_out()) {
            is_denied |= matches!(effect.target, EffectTarget::Malformed(_));
            let context = effects.context(effect, meter).under(circumstances);
            for (at, link) in links.iter().enumerate() {
                let Some(objection) = Objection::of(link, &context) else { continue };
                match objection.verdict(link.scope) {
                    Verdict::Ask if Some(at) == root => {
                        match why_unanswerable(&objection, link.scope, &context) {
                            Some(why) => unanswerable = unanswerable.or(Some(why)),
                            None => places.push(place),
                        }
                    }
                    Verdict::Ask => {
                        others_ask = true;
                        child_asks |= root.is_some_and(|root| at > root);
                    }
                    _ => is_denied = true,
                }
            }
        }
        if is_denied || meter.ran_out() {
            places.clear();
            unanswerable = Some(Unanswerable::Denied);
        }
        let mut all = 0..;
        effects.list.retain(|_| all.next().is_some_and(|n| places.binary_search(&n).is_ok()));
        for effect in &mut effects.list {
            // Any command pattern grants a command that needs no rule. One that an `ask` rule has
            // picked out is answered only by a pattern that fits it.
            if let EffectTarget::Command(command) = &mut effect.target
                && command.needs_no_rule
            {
                *command = Rc::new(command.needing_a_rule());
            }
        }
        Self { effects, places, unanswerable, others_ask, child_asks }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Tells whether nobody is left to ask, once the answered questions have been dropped.
    pub fn are_all_answered(&self) -> bool {
        self.is_empty() && self.unanswerable.is_none() && !self.others_ask
    }

    /// Returns each effect that a standing approval may answer, ready for matching.
    pub fn contexts<'a>(&'a self, meter: &'a WorkMeter) -> impl Iterator<Item = MatchContext<'a>> {
        self.effects.list.iter().map(|effect| self.effects.context(effect, meter))
    }

    /// Tells, for each of [`Questions::contexts`], whether `rules` answer it.
    pub fn answered_by(&self, rules: &StandingRules) -> Vec<bool> {
        self.answered_within(rules, &WorkMeter::new())
    }

    /// Works like [`Questions::answered_by`], and takes the steps that it spent from `total`.
    pub fn answered_within(&self, rules: &StandingRules, total: &WorkMeter) -> Vec<bool> {
        let meter = WorkMeter::with(STEPS_PER_APPROVAL);
        let answers =
            |effect| meter.spend(16) && rules.grant(&self.effects.context(effect, &meter));
        let answered = self.effects.list.iter().map(answers).collect();
        total.spend((STEPS_PER_APPROVAL - meter.left()) as usize);
        answered
    }

    /// Judges a request that asks again, as if the questions with these numbers were not asked.
    pub fn judge_without(
        &self,
        answered: &BTreeSet<usize>,
        request: &Request,
        links: &[Link],
        circumstances: &dyn Circumstances,
        meter: &WorkMeter,
    ) -> Judgement {
        if answered.len() == self.len() && self.unanswerable.is_none() && !self.others_ask {
            return Judgement::allow();
        }
        let root = root_of(links);
        let places = answered.iter().filter_map(|n| self.places.get(*n).copied().zip(root));
        let places = Vec::from_iter(places);
        let effects = Effects::of(request, links, meter);
        judge_each(request, &effects, links, &places, circumstances, meter, |_, _| {}).judgement
    }

    /// Keeps only the questions that none of `approvals` answers.
    pub fn drop_answered(&mut self, approvals: &[&StandingRules]) {
        for rules in approvals {
            let answered = self.answered_by(rules);
            let mut each = answered.iter();
            self.effects.list.retain(|_| each.next() == Some(&false));
            let mut each = answered.iter();
            self.places.retain(|_| each.next() == Some(&false));
        }
    }
}

fn why_unanswerable(
    objection: &Objection,
    scope: &Scope,
    context: &MatchContext,
) -> Option<Unanswerable> {
    let is_unknown = match &context.effect.target {
        EffectTarget::Unknown(_) | EffectTarget::Malformed(_) => true,
        EffectTarget::File(location, _) => location.known().is_none(),
        _ => false,
    };
    // The objection names one rule at most, and a later one may be the stricter.
    let always_asks = || {
        let mut rules = scope.ask.matching(context).filter(|rule| !rule.is_remembered);
        rules.any(|rule| rule.restrict(context) != Match::No)
    };
    match objection {
        _ if is_unknown => Some(Unanswerable::UnknownEffect),
        Objection::Denied(_) | Objection::MaybeDenied(_) => Some(Unanswerable::MaybeDenied),
        Objection::Asks(_) | Objection::NotGranted => {
            always_asks().then_some(Unanswerable::NotRemembered)
        }
    }
}
