//! Makes a recorded decision again, with the code that the service uses, and compares the two.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry as MapEntry;
use std::sync::Arc;

use uuid::Uuid;

use super::{History, MissingDetails, PastPassport, UnknownCause, known};
use crate::language::{Change, Language};
use crate::model::{Chain, Passport, Principal};
use crate::scope::{Scope, StandingRules};
use crate::state::{
    ANSWERED_BY, Account, AppliedCommand, Check, CheckIntent, Command, CommandReply, DecisionMode,
    EnforceOptions, EntryOwner, EntryRecord, FOR_LEADS, HistoryGuess, IdempotencyKey,
    LedgerPosition, LoadedRow, MatchedCheck, State, UnmatchedCheck,
};
use crate::{Request, Verdict, digest};

const CHAINS_KEPT: usize = 256;
/// The first try may guess wrong whether a condition holds, and the second knows.
const TRIES: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplayResult {
    Matched,
    /// The text says what is wrong.
    Mismatched(String),
    Unknown(UnknownCause),
}

/// Says why a replay ended early.
pub(super) enum ReplayError {
    Unknown(UnknownCause),
    Wrong(&'static str),
}

impl From<UnknownCause> for ReplayError {
    fn from(cause: UnknownCause) -> Self {
        Self::Unknown(cause)
    }
}

impl History {
    /// Makes a decision again, by the version of the language that its entry names. Call it before
    /// the entry is [added](History::add_entry).
    pub fn replay(
        &mut self,
        record: &EntryRecord,
        missing: MissingDetails,
        language: u64,
        position: LedgerPosition,
    ) -> ReplayResult {
        match self.compare(record, missing, language, position) {
            Ok(replayed) => replayed,
            Err(ReplayError::Unknown(cause)) => ReplayResult::Unknown(cause),
            Err(ReplayError::Wrong(cause)) => ReplayResult::Mismatched(cause.to_owned()),
        }
    }

    fn compare(
        &mut self,
        record: &EntryRecord,
        missing: MissingDetails,
        language: u64,
        position: LedgerPosition,
    ) -> Result<ReplayResult, ReplayError> {
        let (EntryOwner::Human(human), Some((_, recorded))) = (record.owner, &record.decision)
        else {
            return Err(ReplayError::Wrong("it is not a whole decision"));
        };
        let passport = record.passport.unwrap_or_default();
        if *recorded != Verdict::Deny {
            self.require_possible(record, passport, human, *recorded, position)?;
        }
        let language = Language::numbered(language).ok_or(UnknownCause::Unsupported)?;
        let request =
            record.request(missing).ok_or(ReplayError::Wrong("it holds no request"))??;
        let chain = match record.passport {
            Some(passport) => self.chain(passport, language)?,
            None => Arc::new(Chain::bare(human)),
        };
        if chain.passports().any(|link| link.human != human) {
            return Err(ReplayError::Wrong("its passport is another human's"));
        }
        let (again, doubt) = self.decide(record, request, chain, language, position)?;
        let verdict = again.decision.as_ref().map_or(Verdict::Deny, |(_, verdict)| *verdict);
        let ours = &again.leaf_fields;
        let theirs = &record.leaf_fields;
        let cause = if verdict != *recorded {
            let reason = again
                .details
                .get("reasons")
                .and_then(|reasons| reasons.as_array()?.first()?.get("message")?.as_str());
            format!(
                "it is recorded as {recorded}, and should be {verdict}{}",
                reason.map(|reason| format!(": {reason}")).unwrap_or_default()
            )
        } else if ours.debits != theirs.debits {
            format!(
                "it was charged `{}`, and not `{}`",
                theirs.debits.as_deref().unwrap_or_default(),
                ours.debits.as_deref().unwrap_or_default()
            )
        } else if verdict == Verdict::Allow
            && (ours.approval, ours.follows) != (theirs.approval, theirs.follows)
        {
            "it does not cite the approval or permit that it rests on".to_owned()
        } else if again.details.get(ANSWERED_BY) != record.details.get(ANSWERED_BY) {
            "it does not cite the standing approvals that it rests on".to_owned()
        } else if verdict == Verdict::Ask
            && ours.approval == theirs.approval
            && ["answerers", FOR_LEADS]
                .iter()
                .any(|name| again.details.get(*name) != record.details.get(*name))
        {
            "it asks the wrong people".to_owned()
        } else {
            return Ok(ReplayResult::Matched);
        };
        Ok(self
            .cause_of_difference(record, passport, human, *recorded)
            .or(doubt)
            .map_or(ReplayResult::Mismatched(cause), ReplayResult::Unknown))
    }

    /// Checks what the leaves alone rule out, so that erasing or withholding details cannot hide
    /// it.
    fn require_possible(
        &self,
        record: &EntryRecord,
        passport: Uuid,
        human: Uuid,
        verdict: Verdict,
        position: LedgerPosition,
    ) -> Result<(), ReplayError> {
        let leaf_fields = &record.leaf_fields;
        let is_allow = verdict == Verdict::Allow;
        let followed = leaf_fields.follows.and_then(|index| self.tickets.unknown.get(&index));
        let faults = [
            (self.is_revoked(passport), "it is not a denial, though its passport had been revoked"),
            (self.is_suspended(passport), "it is not a denial, though a suspension was in force"),
            (
                matches!(self.passports.get(&passport), Some(Ok(own)) if position.time >= own.expires_at),
                "it is not a denial, though its passport had expired",
            ),
            (
                is_allow && leaf_fields.approval.is_some_and(|id| self.tickets.used.contains(&id)),
                "its approval had been used",
            ),
            (
                is_allow
                    && leaf_fields.mode == Some(DecisionMode::Redeem)
                    && followed.is_some_and(|permit| permit.is_redeemed),
                "its permit had been redeemed",
            ),
            (
                !self.standing.bear_out(record, human, position.time),
                "it rests on a standing approval that was not in force",
            ),
        ];
        faults
            .into_iter()
            .find(|(is_so, _)| *is_so)
            .map_or(Ok(()), |(_, fault)| Err(ReplayError::Wrong(fault)))
    }

    /// Returns what could explain a difference. Spending that is not known can only explain a
    /// denial.
    fn cause_of_difference(
        &self,
        record: &EntryRecord,
        passport: Uuid,
        human: Uuid,
        recorded: Verdict,
    ) -> Option<UnknownCause> {
        let presented: Option<Uuid> = record.detail("approval");
        let mut unknown = self.tickets.unknown.iter().filter(|(index, one)| {
            let is_cited = record.leaf_fields.follows == Some(**index)
                || (one.approval.is_some() && one.approval == presented);
            one.passport == passport
                && (is_cited || (recorded != Verdict::Allow && one.approval.is_some()))
        });
        let may_rest_on_one = recorded != Verdict::Allow
            || record.leaf_fields.mode.is_some()
            || record.leaf_fields.approval.is_some();
        let ticket = unknown.next().map(|(_, one)| one.cause).filter(|_| may_rest_on_one);
        let root = self.lineage(passport).last().unwrap_or(passport);
        // Only an allow that cites no standing approval is the same in every project.
        let project = match self.passports.get(&root) {
            Some(Ok(PastPassport { project: Err(cause), .. })) => Some(*cause)
                .filter(|_| recorded != Verdict::Allow || record.details.contains_key(ANSWERED_BY)),
            _ => None,
        };
        let spending = [human, self.origin(root)]
            .iter()
            .find_map(|owner| self.unknown_spending.get(owner).copied())
            .filter(|_| recorded == Verdict::Deny);
        let suspension =
            self.organisation.unknown_suspension().filter(|_| recorded == Verdict::Deny);
        ticket
            .or(project)
            .or(suspension)
            .or_else(|| self.standing.unknown_behind(record, human))
            .or(spending)
    }

    /// Also returns why its budgets or its history are not known, if that could have mattered.
    fn decide(
        &mut self,
        record: &EntryRecord,
        request: Request,
        chain: Arc<Chain>,
        language: Language,
        position: LedgerPosition,
    ) -> Result<(EntryRecord, Option<UnknownCause>), ReplayError> {
        let human = chain.holder().human;
        let policy = self.policy.clone()?.map(|scope| self.read_in(scope, language)).transpose()?;
        let mut principal = self.principal(human, position)?;
        principal.ceiling =
            principal.ceiling.map(|scope| self.read_in(scope, language)).transpose()?;
        let first =
            record.leaf_fields.follows.and_then(|index| self.tickets.keyed.get(&index).cloned());
        let first = first.filter(|_| record.leaf_fields.mode == Some(DecisionMode::Repeat));
        let intent = match record.leaf_fields.mode {
            Some(DecisionMode::Observe) => {
                CheckIntent::Observe { approval: record.detail("approval") }
            }
            Some(DecisionMode::Redeem) => {
                CheckIntent::Redeem { permit: record.detail("permit").unwrap_or_default() }
            }
            _ => CheckIntent::Enforce(EnforceOptions {
                approval: record.detail("approval"),
                wants_permit: first.as_ref().is_some_and(|first| first.made.is_some()),
                key: first.as_ref().map(|_| IdempotencyKey([0; 32])),
                was_prompted: record.details.contains_key(crate::state::PROMPTED),
                is_key_single_use: record.details.contains_key(crate::state::SINGLE_USE_KEY),
                ticket_id: record.leaf_fields.approval.unwrap_or_default(),
                ..EnforceOptions::default()
            }),
        };
        let mut state = State::new(policy, BTreeSet::new());
        state.insert(LoadedRow::Principal(human, Some(principal)));
        state.insert(self.outer_row(chain.team(), language)?);
        let outer_links = state
            .outer_links_of(&chain)
            .map_err(|_| ReplayError::Wrong("its human is not in the ledger"))?;
        let check = Check { chain, request, context: None, service: None, intent };
        let watchers = self.prepared_watchers(Account::of(&check.chain), position.time);
        let mut unmatched = UnmatchedCheck { check, outer_links, history: HistoryGuess::default() };
        for _ in 0..TRIES {
            unmatched.history.prepared.clone_from(&watchers);
            let mut matched = unmatched.matched();
            matched.read_zones_as(record);
            self.match_standing(&mut matched, &mut state, language, position)?;
            let doubt = self.unknown_history_behind(&matched);
            let doubt = doubt.or_else(|| self.unknown_spending_behind(&matched, record));
            let command = Command::Check(matched);
            self.load(&command, &mut state, record, first.as_ref(), language, position)?;
            match state.apply(command, position) {
                Ok(AppliedCommand { record: Some(again), .. }) => return Ok((again, doubt)),
                Ok(AppliedCommand { reply: CommandReply::Stale(stale), .. }) => unmatched = *stale,
                _ => break,
            }
        }
        Err(ReplayError::Wrong("it repeats another request"))
    }

    /// Matches the standing approvals that had a say in the check, and puts them in `state`.
    fn match_standing(
        &self,
        matched: &mut MatchedCheck,
        state: &mut State,
        language: Language,
        position: LedgerPosition,
    ) -> Result<(), ReplayError> {
        let project = matched.project_asked().filter(|_| language.has(Change::StandingApprovals));
        let Some(project) = project else { return Ok(()) };
        let mut approvals = Vec::new();
        let mut rules = Vec::new();
        for past in self.standing.in_force(project, position.time) {
            let read = match past.rules.language() == language {
                true => past.rules.clone(),
                false => Arc::new(
                    StandingRules::parse_in(past.rules.source(), language)
                        .map_err(|_| UnknownCause::Unsupported)?,
                ),
            };
            approvals.push(past.approval);
            rules.push((past.approval.id, read));
        }
        if !rules.is_empty() {
            matched.match_standing(&rules);
        }
        state.insert(LoadedRow::Project(project, approvals));
        Ok(())
    }

    /// Returns the team with its ceiling, or for a passport with no team the default ceiling.
    pub(super) fn outer_row(
        &mut self,
        team: Option<Uuid>,
        language: Language,
    ) -> Result<LoadedRow, ReplayError> {
        let Some(id) = team else {
            let scope = self.organisation.default_ceiling.clone()?;
            return Ok(LoadedRow::DefaultCeiling(
                scope.map(|scope| self.read_in(scope, language)).transpose()?,
            ));
        };
        let mut team = self.organisation.team(id)?;
        if let Some(team) = &mut team {
            team.ceiling =
                team.ceiling.take().map(|scope| self.read_in(scope, language)).transpose()?;
        }
        Ok(LoadedRow::Team(id, team))
    }

    fn principal(&self, id: Uuid, position: LedgerPosition) -> Result<Principal, ReplayError> {
        let past = known(
            self.principals.get(&id).ok_or(ReplayError::Wrong("its human is not in the ledger"))?,
        )?;
        Ok(Principal {
            id,
            name: past.name.clone(),
            roles: past.roles.clone(),
            disabled: past.disabled,
            legal_hold: past.legal_hold,
            ceiling: past.ceiling.clone()?,
            key_hash: [0; 32],
            created_at: position.time,
        })
    }

    fn chain(&mut self, passport: Uuid, language: Language) -> Result<Arc<Chain>, ReplayError> {
        if let Some(chain) = self.chains.get(&(passport, language)) {
            return Ok(chain.clone());
        }
        let ids: Vec<Uuid> = self.lineage(passport).collect();
        let mut chain: Option<Chain> = None;
        for id in ids.into_iter().rev() {
            let link = self.passport(id, language)?;
            chain = Some(Chain::new(chain.as_ref(), Arc::new(link)));
        }
        let chain = Arc::new(
            chain
                .filter(|chain| chain.root().parent.is_none())
                .ok_or(ReplayError::Wrong("its chain is too long"))?,
        );
        if self.chains.len() >= CHAINS_KEPT {
            self.chains.clear();
        }
        self.chains.insert((passport, language), chain.clone());
        Ok(chain)
    }

    fn passport(&mut self, id: Uuid, language: Language) -> Result<Passport, ReplayError> {
        let past = self.passports.get(&id);
        let past = known(past.ok_or(ReplayError::Wrong("its passport was never issued"))?)?;
        let scope = past.scope.clone()?;
        Ok(Passport {
            id,
            human: past.human,
            parent: past.parent,
            agent: past.agent.clone(),
            purpose: None,
            issued_at: past.expires_at,
            expires_at: past.expires_at,
            max_depth: past.max_depth,
            holder_key: past.holder_key.clone(),
            project: past.project.clone().unwrap_or_default(),
            renews: past.renews,
            provenance: past.provenance.clone(),
            origin: self.origin(id),
            scope: self.read_in(scope, language)?,
        })
    }

    /// Returns the scope as that version reads it. One passport can serve several versions, in any
    /// order, since replicas are upgraded one at a time.
    fn read_in(
        &mut self,
        scope: Arc<Scope>,
        language: Language,
    ) -> Result<Arc<Scope>, ReplayError> {
        if scope.language == language {
            return Ok(scope);
        }
        Ok(match self.earlier_scopes.entry((digest(&scope.text()), language)) {
            MapEntry::Occupied(known) => known.get().clone(),
            MapEntry::Vacant(slot) => {
                let scope = Scope::parse_in(scope.source(), language).map_err(|_| {
                    ReplayError::Wrong("its version of the language cannot read its scopes")
                })?;
                slot.insert(Arc::new(scope)).clone()
            }
        })
    }
}
