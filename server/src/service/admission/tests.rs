//! Tests who gets a turn, by polling each wait by hand.
#![allow(clippy::unwrap_used)]

use futures_util::FutureExt;

use super::*;

const HUGE: usize = 100 << 20;

fn set_up() -> (Admission, [Arc<Share>; 2]) {
    let admission = Admission::new(Arc::new(Metrics::new()));
    let shares = [16, 32].map(|id| admission.share_of(Payer::Agents(Uuid::from_u128(id))));
    (admission, shares)
}

/// Returns `None` if the work would have to wait.
fn try_turn(admission: &Admission, share: &Arc<Share>, lane: Lane, bytes: usize) -> Option<Turn> {
    let taking = admission.take_turn(share, lane, bytes, WhenBusy::Refuse);
    tokio::task::unconstrained(taking).now_or_never().map(Result::unwrap)
}

#[tokio::test]
async fn a_full_lane_holds_up_no_other_lane_and_no_other_human() {
    for lane in [Lane::Check, Lane::Urgent, Lane::Query, Lane::Large, Lane::Compute, Lane::Other] {
        let (admission, [greedy, other]) = set_up();
        let held = Vec::from_iter(std::iter::from_fn(|| try_turn(&admission, &greedy, lane, 1)));
        assert_eq!(held.len() as u32, lane.rules(admission.cores).places, "{lane:?}");
        assert!(try_turn(&admission, &other, lane, 1).is_some(), "{lane:?}");
        assert!(try_turn(&admission, &greedy, Lane::Waiting, 0).is_some());
        assert_eq!(greedy.line(lane).awaited.load(Relaxed), 0);
    }
}

#[tokio::test]
async fn a_costly_line_is_refused_at_once_and_counted() {
    let (admission, [greedy, _]) = set_up();
    greedy.line(Lane::Large).usual.add(Duration::from_secs(3), 1);
    let running = try_turn(&admission, &greedy, Lane::Large, HUGE).unwrap();
    let take = || Box::pin(admission.take_turn(&greedy, Lane::Large, HUGE, WhenBusy::Refuse));
    let mut waiting = take();
    assert!((&mut waiting).now_or_never().is_none());
    let refused = take().now_or_never().unwrap();
    assert!(matches!(refused, Err(Error::RateLimited { wait, .. }) if wait.as_secs() == 3));
    let metrics = admission.metrics.render().unwrap();
    assert!(metrics.contains("procura_over_share_total{limit=\"large\"} 1"), "{metrics}");
    drop(running);
    assert!(waiting.now_or_never().unwrap().is_ok());
}

#[tokio::test]
async fn huge_bodies_take_turns_and_leave_room_for_modest_ones() {
    let (admission, [first, second]) = set_up();
    let running = try_turn(&admission, &first, Lane::Large, HUGE).unwrap();
    assert!(try_turn(&admission, &second, Lane::Large, 1 << 20).is_some());
    assert!(try_turn(&admission, &second, Lane::Large, HUGE).is_none());
    drop(running);
    assert!(try_turn(&admission, &second, Lane::Large, HUGE).is_some());
}

#[tokio::test]
async fn a_rest_is_taken_only_while_someone_else_is_checking() {
    let (admission, [greedy, other]) = set_up();
    let far_off = Instant::now() + Duration::from_secs(600);
    let must_rest = || {
        greedy.line(Lane::Large).rests_until.store(600_000_000, Relaxed);
        try_turn(&admission, &greedy, Lane::Large, HUGE).is_none()
    };
    admission.note_active(greedy.payer, far_off);
    assert!(!must_rest());
    admission.note_active(other.payer, far_off);
    assert!(must_rest());
    admission.note_active(greedy.payer, far_off);
    assert!(must_rest());
    assert!(try_turn(&admission, &greedy, Lane::Check, 0).is_some());
}

#[test]
fn bodies_and_unread_answers_are_bounded_for_each_human() {
    let (admission, [greedy, other]) = set_up();
    let held = Vec::from_iter(std::iter::from_fn(|| admission.receive(&greedy, 1 << 20).ok()));
    assert_eq!(held.len(), 16);
    assert!(admission.receive(&other, 1 << 20).is_ok());
    drop(held);
    assert!(admission.receive(&greedy, 1 << 20).is_ok());

    let unread = greedy.count_unsent(MAX_UNSENT_BYTES_EACH + 1);
    assert!(admission.require_answers_read(&greedy).is_err());
    assert!(admission.require_answers_read(&other).is_ok());
    drop(unread);
    assert!(admission.require_answers_read(&greedy).is_ok());
}

#[test]
fn one_person_as_every_kind_of_payer_leaves_another_a_whole_share_for_bodies() {
    let (admission, [_, other]) = set_up();
    let fill = |share: &Share| {
        Vec::from_iter(std::iter::from_fn(|| admission.receive(share, 1 << 20).ok()))
    };
    let id = Uuid::max();
    let payers = [Payer::Principal(id), Payer::Agents(id), Payer::Ended(id), Payer::Stranger(0)];
    let held = payers.map(|payer| fill(&admission.share_of(payer)));
    assert_eq!(held.each_ref().map(Vec::len), [16, 16, 8, 8]);
    assert_eq!(fill(&other).len(), 16);
}

#[test]
fn connections_past_the_limit_are_shared_out() {
    let (admission, [greedy, other]) = set_up();
    let held = Vec::from_iter(std::iter::from_fn(|| admission.admit_overflow(&greedy, false).ok()));
    assert_eq!(held.len(), 16);
    assert!(admission.admit_overflow(&greedy, true).is_ok());
    assert!(admission.admit_overflow(&other, false).is_ok());
    drop(held);
    assert!(admission.admit_overflow(&greedy, false).is_ok());
}
