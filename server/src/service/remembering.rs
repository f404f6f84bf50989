//! Ties standing approvals to approvals: what one offers, whether rules cover it, and which need
//! wait no longer.

use std::sync::Arc;

use procura_api::{Approval, Remember, StandingApproval};
use procura_engine::json::Json;
use procura_engine::state::{Command, ProjectKey, Refusal, StandingTerms};
use procura_engine::{
    ApprovalStatus, Link, OpenQuestions, ReasonCode, Request, Situation, StandingRules, advice,
};

use super::approvals::{chain_of, request_of, view};
use super::caller::{ActivePrincipal, Caller};
use super::permissions::answerable_approvals;
use super::standing_approvals::{id_for_answer, lifetime_of, rules_in};
use super::{Error, Result, Service, history};
use crate::heavy::HUGE_PARSED_BYTES;
use crate::store::{PageRequest, approvals};

const APPROVALS_AT_ONCE: usize = 100;
const ONCE: &str = "Approve it without `remember`";

/// Returns the rules that "always" would stand for, beyond those that are remembered already.
pub(super) async fn offer(service: &Service, approval: &Approval) -> Result<Vec<Json>> {
    // What was hidden from the human is not theirs to allow for good.
    if approval.redacted || is_past_a_budget(approval) {
        return Ok(Vec::new());
    }
    // Making an offer takes several copies of the request.
    let args = serde_json::to_vec(&approval.args).map_err(anyhow::Error::from)?;
    if Json::parsed_size(&args) > HUGE_PARSED_BYTES {
        return Ok(Vec::new());
    }
    judged(service, approval, advice::offer_in).await
}

/// Returns the standing approval that answering with `remember` gives, if there is a need for one.
pub(super) async fn terms_for(
    service: &Service,
    caller: &ActivePrincipal,
    approval: &Approval,
    remember: Remember,
    for_seconds: Option<u64>,
) -> Result<Option<StandingTerms>> {
    let lifetime = lifetime_of(for_seconds)?;
    if caller.id != approval.human {
        return Err(Error::Forbidden(
            "only the passport's own human can give a standing approval; leave `remember` out",
        ));
    }
    if !matches!(approval.status, ApprovalStatus::Pending | ApprovalStatus::Approved) {
        return Err(Refusal::Closed(approval.status).into());
    }
    if is_past_a_budget(approval) {
        return Err(Error::invalid(format!("no standing approval lifts a budget. {ONCE}")));
    }
    let given = match remember {
        Remember::Rules(rules) => Some(StandingRules::parse(rules)?),
        Remember::Offer(_) if approval.offer.is_empty() => None,
        Remember::Offer(_) => Some(StandingRules::parse(approval.offer.clone())?),
    };
    let given = given.map(Arc::new);
    let added = given.clone();
    let open = judged(service, approval, move |request, links, standing, situation| {
        let all: Vec<_> = standing.iter().copied().chain(added.as_deref()).collect();
        OpenQuestions::of(&all, request, links, situation)
    })
    .await?;
    let problem = match (open.unanswerable, open.first_unanswered) {
        (Some(why), _) => format!("no standing approval can answer this: {why}. {ONCE}"),
        (_, Some(effect)) if given.is_some() => format!(
            "the rules in `remember` do not cover {effect}. Add a rule for that, or give `true` for the offer"
        ),
        (_, Some(effect)) => format!(
            "nothing can safely be offered for {effect}. {ONCE}, or give rules of your own there"
        ),
        _ if !open.root_asks => format!(
            "a standing approval answers only a root passport, and this is another link's question. {ONCE}"
        ),
        _ => {
            let Some(rules) = given else { return Ok(None) };
            return Ok(Some(StandingTerms {
                id: id_for_answer(service, approval.id, &rules, lifetime).await?,
                project: approval.project.clone(),
                rules,
                lifetime,
                prompted_by: Some(approval.id),
            }));
        }
    };
    Err(Error::invalid(problem))
}

/// Ends the wait of each pending approval that, after `given`, has nothing left to ask its human.
/// That grants nothing, since the agent's next check is answered by the standing approvals that are
/// then in force. So a failure costs only a question, and does not undo what was given.
pub(super) async fn release_pending(
    service: &Service,
    caller: &ActivePrincipal,
    given: &StandingApproval,
) {
    if let Err(error) = try_to_release_pending(service, caller, given).await {
        tracing::warn!(
            "a standing approval may have left approvals pending that it covers: {error}"
        );
    }
}

async fn try_to_release_pending(
    service: &Service,
    caller: &ActivePrincipal,
    given: &StandingApproval,
) -> Result<()> {
    let selection = approvals::ApprovalSelection {
        human: Some(caller.id),
        ..answerable_approvals(&Caller::Principal(caller.clone()))?
    };
    let mut next = Some(0);
    while let Some(start) = next {
        let window = PageRequest { start, limit: APPROVALS_AT_ONCE };
        let now = service.clock.now();
        let page =
            approvals::list(&mut service.store.scan().await?, selection, now, window).await?;
        next = page.next;
        for stored in page.items {
            let approval = view(service, stored).await?;
            if approval.project != given.project || approval.redacted || is_past_a_budget(&approval)
            {
                continue;
            }
            let open = judged(service, &approval, |request, links, standing, situation| {
                OpenQuestions::of(standing, request, links, situation)
            });
            if open.await?.are_answered_for_human() {
                let command = Command::Cover {
                    by: caller.key_holder(),
                    id: approval.id,
                    chain: chain_of(service, approval.passport).await?,
                    standing_approval: given.id,
                };
                service.record(command).await?;
                service.approvals_changed.send_replace(());
            }
        }
    }
    Ok(())
}

fn is_past_a_budget(approval: &Approval) -> bool {
    approval.reasons.iter().any(|reason| reason.code == ReasonCode::BudgetExceeded)
}

/// Gives `judge` an approval's request, with its links, its project's standing approvals and its
/// conditions as they are now.
async fn judged<T: Send + 'static>(
    service: &Service,
    approval: &Approval,
    judge: impl FnOnce(&Request, &[Link], &[&StandingRules], &Situation) -> T + Send + 'static,
) -> Result<T> {
    let chain = chain_of(service, approval.passport).await?;
    let outer_links = service.outer_links(&chain).await?;
    let standing = rules_in(service, ProjectKey::of(&chain)).await?;
    let request = Arc::new(request_of(approval)?);
    let situation = history::situation(service, &chain, &outer_links, request.clone()).await?;
    let work = move || {
        let standing: Vec<&StandingRules> = standing.iter().map(|(_, rules)| &**rules).collect();
        judge(&request, &outer_links.links_with(&chain), &standing, &situation)
    };
    service.off_thread(work).await
}
