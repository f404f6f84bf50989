//! Approvals as people read them: each with the request that opened it.

use anyhow::Result;
use procura_engine::time::Time;
use procura_engine::{ApprovalStatus, Principal, Role, Ticket};
use uuid::Uuid;

use super::{Connection, Listed, Query, Slice, Window, tickets, time_of};

/// Which approvals to list. Every field that is set must match.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    pub id: Option<Uuid>,
    pub passport: Option<Uuid>,
    pub visible_to: Option<&'a Principal>,
    pub awaiting: Option<&'a Principal>,
    pub status: Option<ApprovalStatus>,
}

pub struct Asked {
    pub ticket: Ticket,
    pub status: ApprovalStatus,
    pub human_name: String,
    pub time: Time,
    pub action: String,
    /// Those of the check's entry.
    pub details: Vec<u8>,
}

/// Approvals with their status at `now`.
pub async fn list(
    db: &mut Connection,
    selection: Selection<'_>,
    now: Time,
    window: Window,
) -> Result<Slice<Asked>> {
    let mut query = Query::new(
        "SELECT * FROM (
           SELECT t.*, h.name AS human_name, e.time, e.action, e.details,
             CASE WHEN t.status IN ('pending', 'approved') AND (p.revoked_at IS NOT NULL OR t.expires_at <= ",
    );
    query.push_bind(now.timestamp_millis()).push(
        ") THEN 'expired' ELSE t.status END AS status_now
           FROM tickets t JOIN entries e ON e.idx = t.idx JOIN passports p ON p.id = t.passport
             JOIN principals h ON h.id = t.human
         ) AS listed WHERE NOT is_permit",
    );
    for (column, id) in [("id", selection.id), ("passport", selection.passport)] {
        if let Some(id) = id {
            query.push(format_args!(" AND {column} = ")).push_bind(id);
        }
    }
    if let Some(reader) = selection.visible_to.filter(|reader| !reader.has(Role::Auditor)) {
        query.push(" AND (human = ").push_bind(reader.id);
        if reader.has(Role::Service) {
            query.push(" OR service = ").push_bind(reader.id);
        }
        query.push(if reader.has(Role::Approver) { " OR asks_approver)" } else { ")" });
    }
    if let Some(answerer) = selection.awaiting {
        query.push(" AND CASE WHEN human = ").push_bind(answerer.id);
        query
            .push(" THEN awaits_human ELSE awaits_approver AND ")
            .push_bind(answerer.has(Role::Approver))
            .push(" END");
    }
    let mut window = window;
    for status in [selection.status, selection.awaiting.map(|_| ApprovalStatus::Pending)]
        .into_iter()
        .flatten()
    {
        query.push(" AND status_now = ").push_bind(status.as_str());
        if matches!(status, ApprovalStatus::Pending | ApprovalStatus::Approved) {
            window.start = window.start.max(first_unexpired(db, now).await?);
        }
    }
    super::slice::<Row>(db, query, window).await
}

/// Spares those who poll for open approvals a walk through all the old ones.
async fn first_unexpired(db: &mut Connection, now: Time) -> Result<u64> {
    // `+ 0` keeps the planner from scanning in the order of `idx`.
    let index: Option<Option<i64>> =
        Query::new("SELECT min(idx + 0) FROM tickets WHERE NOT is_permit AND expires_at > $1")
            .bind(now.timestamp_millis())
            .value(db)
            .await?;
    index.flatten().map_or(Ok(u64::MAX), super::unsigned)
}

#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(flatten)]
    ticket: tickets::Row,
    status_now: String,
    human_name: String,
    time: i64,
    action: String,
    details: Vec<u8>,
}

impl Listed for Row {
    type Item = Asked;

    fn index(&self) -> i64 {
        self.ticket.idx
    }

    fn bytes(&self) -> usize {
        self.details.len()
    }

    fn into_item(self) -> Result<Asked> {
        Ok(Asked {
            ticket: self.ticket.into_ticket()?,
            status: serde_json::from_value(self.status_now.into())?,
            human_name: self.human_name,
            time: time_of(self.time)?,
            action: self.action,
            details: self.details,
        })
    }
}
