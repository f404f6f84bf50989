//! The state that a ledger's entries add up to, taking each at its word.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::tickets::PERMIT_TTL;
use super::{Counter, Kind, Mode, Owner, Record, Spending, Turn};
use crate::json::Json;
use crate::time::Time;
use crate::{
    Answer, Answerers, Binding, Link, LinkName, Name, Purpose, Question, Reason, ReasonCode,
    Request, Role, Scope, Ticket, Verdict, digest,
};

const FEWEST_TICKETS_SWEPT: usize = 1024;

#[derive(Default)]
pub struct History {
    pub policy: Option<Arc<Scope>>,
    pub principals: HashMap<Uuid, PastPrincipal>,
    pub passports: HashMap<Uuid, PastPassport>,
    /// By name, rather than through an ancestor.
    pub revoked: HashSet<Uuid>,
    pub spending: HashMap<Counter, Spending>,
    /// Expired ones may be gone.
    pub tickets: HashMap<Uuid, Ticket>,
    /// The tickets whose request was recorded with a part redacted, so that its digests differ.
    pub redacted: HashSet<Uuid>,
    pub reported: HashSet<u64>,
    /// Most passports share a few scopes.
    scopes: HashMap<[u8; 32], Arc<Scope>>,
    tickets_after_sweep: usize,
}

pub struct PastPrincipal {
    pub name: Name,
    pub roles: BTreeSet<Role>,
    pub disabled: bool,
    pub ceiling: Option<Arc<Scope>>,
    pub key_id: String,
}

pub struct PastPassport {
    pub index: u64,
    pub human: Uuid,
    pub parent: Option<Uuid>,
    pub agent: Name,
    pub scope: Arc<Scope>,
    pub expires_at: Time,
    pub max_depth: u8,
}

impl History {
    /// Takes in the next entry. `None` if it lacks something that its kind has.
    pub fn absorb(&mut self, record: &Record, turn: Turn) -> Option<()> {
        match (record.kind, record.owner) {
            (Kind::Policy, _) => self.policy = self.optional_scope(record.details.get("scope")?)?,
            (Kind::Principal, Owner::Human(id)) => {
                let principal = PastPrincipal {
                    name: record.detail::<String>("name")?.try_into().ok()?,
                    roles: record.detail("roles")?,
                    disabled: record.detail("disabled")?,
                    ceiling: self.optional_scope(record.details.get("ceiling")?)?,
                    key_id: record.detail("key_id")?,
                };
                self.principals.insert(id, principal);
            }
            (Kind::Issuance, Owner::Human(human)) => {
                let passport = PastPassport {
                    index: turn.index,
                    human,
                    parent: record.detail("parent"),
                    agent: record.detail::<String>("agent")?.try_into().ok()?,
                    scope: self.optional_scope(record.details.get("scope")?)??,
                    expires_at: record.detail("expires_at")?,
                    max_depth: record.detail("max_depth")?,
                };
                self.passports.insert(record.passport?, passport);
            }
            (Kind::Revocation, _) => drop(self.revoked.insert(record.passport?)),
            (Kind::Outcome, _) => drop(self.reported.insert(record.marks.follows?)),
            (Kind::Approval, _) => self.absorb_answer(record, turn)?,
            (Kind::Decision, Owner::Human(human)) => {
                self.absorb_debits(record, human, turn.time)?;
                self.absorb_tickets(record, human, turn)?;
            }
            _ => {}
        }
        Some(())
    }

    /// Whether it, or a passport above it, is revoked.
    pub fn has_fallen(&self, passport: Uuid) -> bool {
        let parent = |id: &Uuid| self.passports.get(id)?.parent;
        std::iter::successors(Some(passport), parent).take(16).any(|id| self.revoked.contains(&id))
    }

    fn optional_scope(&mut self, source: &Json) -> Option<Option<Arc<Scope>>> {
        if *source == Json::Null {
            return Some(None);
        }
        Some(Some(match self.scopes.entry(digest(source)) {
            Slot::Occupied(known) => known.get().clone(),
            Slot::Vacant(slot) => slot.insert(Arc::new(Scope::parse(source.clone()).ok()?)).clone(),
        }))
    }

    fn absorb_debits(&mut self, record: &Record, human: Uuid, now: Time) -> Option<()> {
        let mut totals = Vec::new();
        for debit in record.marks.debits.iter().flat_map(|debits| debits.split(' ')) {
            let (link, rest) = debit.split_once('/')?;
            let (place, amount) = rest.split_once('=')?;
            let link = match link {
                "policy" => Link { name: LinkName::Policy, scope: self.policy.as_ref()? },
                "ceiling" => Link {
                    name: LinkName::Ceiling,
                    scope: self.principals.get(&human)?.ceiling.as_ref()?,
                },
                id => {
                    let id = id.parse().ok()?;
                    let PastPassport { agent, scope, .. } = self.passports.get(&id)?;
                    Link { name: LinkName::Passport { id, agent }, scope }
                }
            };
            let budget = link.scope.budgets.get(place.parse::<usize>().ok()?)?;
            let counter = Counter::of(&link, budget, human);
            let before = Spending::current(self.spending.get(&counter), budget, now);
            totals.push((
                counter,
                Spending { amount: before.amount.plus(&amount.parse().ok()?), ..before },
            ));
        }
        self.spending.extend(totals);
        Some(())
    }

    fn absorb_answer(&mut self, record: &Record, turn: Turn) -> Option<()> {
        let answer = Answer {
            by: record.detail("by")?,
            is_yes: record.detail::<String>("answer")? == "approved",
            reason: record.detail("reason"),
            index: turn.index,
        };
        if let Purpose::Approval(question) =
            &mut self.tickets.get_mut(&record.marks.approval?)?.purpose
        {
            question.answers.push(answer);
        }
        Some(())
    }

    fn absorb_tickets(&mut self, record: &Record, human: Uuid, turn: Turn) -> Option<()> {
        let ((_, verdict), marks) = (record.decision.as_ref()?, &record.marks);
        let permit: Option<Uuid> = record.detail("permit");
        match (verdict, marks.mode, marks.approval) {
            (Verdict::Allow, Some(Mode::Redeem), _) => {
                self.tickets.get_mut(&permit?)?.is_spent = true
            }
            (Verdict::Allow, None, approval) => {
                let mut approved_by = Answerers::default();
                if let Some(id) = approval {
                    let used = self.tickets.get_mut(&id)?;
                    (used.is_spent, approved_by) = (true, used.covers());
                }
                if let Some(id) = permit {
                    let end = turn
                        .after(PERMIT_TTL)
                        .min(self.passports.get(&record.passport?)?.expires_at);
                    self.open(record, human, turn, id, Purpose::Permit(approved_by), end)?;
                }
            }
            (Verdict::Ask, _, Some(id)) if !self.tickets.contains_key(&id) => {
                let names: Vec<String> = record.detail("answerers")?;
                let has = |wanted| names.iter().any(|name| name == wanted);
                let answerers = Answerers { human: has("human"), approver: has("approver") };
                let question = Purpose::Approval(Question { answerers, answers: Vec::new() });
                self.open(record, human, turn, id, question, record.detail("expires_at")?)?;
            }
            (Verdict::Deny, _, Some(id)) => {
                let is_told = record.detail::<Vec<Reason>>("reasons")?.first()?.code
                    == ReasonCode::ApprovalRejected;
                self.tickets.entry(id).and_modify(|ticket| ticket.is_spent |= is_told);
            }
            _ => {}
        }
        Some(())
    }

    fn open(
        &mut self,
        record: &Record,
        human: Uuid,
        turn: Turn,
        id: Uuid,
        purpose: Purpose,
        expires_at: Time,
    ) -> Option<()> {
        let (passport, binding) = (record.passport?, Binding::of(&record.request()?));
        if self.tickets.len() > FEWEST_TICKETS_SWEPT.max(self.tickets_after_sweep * 2) {
            self.tickets.retain(|_, ticket| turn.time < ticket.expires_at);
            self.tickets_after_sweep = self.tickets.len();
        }
        if matches!(purpose, Purpose::Approval(_)) {
            let is_superseded = |old: &&mut Ticket| {
                (old.passport, old.binding) == (passport, binding)
                    && old.question().is_some()
                    && old.is_open(turn.time)
            };
            self.tickets
                .values_mut()
                .filter(is_superseded)
                .for_each(|old| old.expires_at = turn.time);
        }
        self.redacted.extend(record.details.contains_key("redacted").then_some(id));
        let service = record.detail("by");
        let ticket = Ticket {
            id,
            index: turn.index,
            passport,
            human,
            service,
            binding,
            expires_at,
            is_spent: false,
            purpose,
        };
        self.tickets.insert(id, ticket);
        Some(())
    }
}

impl Record {
    pub(super) fn detail<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&self.details.get(name)?.to_string()).ok()
    }

    /// What a decision was about.
    pub fn request(&self) -> Option<Request> {
        Some(Request {
            action: self.decision.as_ref()?.0.clone(),
            args: self.details.get("args")?.as_object()?.clone(),
            cwd: self.detail("cwd"),
            home: self.detail("home"),
            resolved: self.detail("resolved").unwrap_or_default(),
            state: self.detail("state").unwrap_or_default(),
        })
    }
}
