//! Tells whether conditions hold just now, for those who only look. Nothing here decides a check.

use super::history::Setting;
use super::memos::Draft;
use super::zones::ZoneReadings;
use super::{Account, PreparedWatcher, Refusal, RequiredRow, State};
use crate::judge::{FactKey, Situation};
use crate::model::Link;
use crate::pattern::MatchMode;
use crate::scope::{Condition, ConditionUse, Rule};
use crate::time::Time;

/// Holds one `when` as it stands.
#[derive(Clone, Debug)]
pub struct ConditionStatus {
    pub link: String,
    /// This is `allow`, `ask` or `deny`.
    pub list: &'static str,
    /// Holds the rule as it stands in that list.
    pub rule: String,
    pub rule_name: Option<String>,
    /// Says in words when it holds, such as "after `orders.get`, for 1h".
    pub condition: String,
    /// This is `None` if it depends on a request's arguments.
    pub holds: Option<bool>,
    /// The `when` is that of an exception to the rule.
    pub is_of_exception: bool,
    /// It has hours, and they hold the present moment.
    pub is_in_hours: bool,
    /// Says when its hours next begin or end.
    pub changes_at: Option<Time>,
}

impl Situation {
    pub fn needs(&self, account: Account) -> Vec<RequiredRow> {
        self.0.keys().flat_map(|key| key.memos(account)).map(RequiredRow::Memo).collect()
    }
}

impl RequiredRow {
    /// Returns the rows that [`State::conditions`] reads.
    pub fn of_conditions(links: &[Link], account: Account) -> Vec<Self> {
        let watches = links.iter().flat_map(|link| link.scope.watches());
        let keys = watches.map(|watch| FactKey::Earlier { watch: watch.id, values: None });
        keys.flat_map(|key| key.memos(account)).map(Self::Memo).collect()
    }
}

impl State {
    pub fn fill_in(
        &self,
        situation: &mut Situation,
        account: Account,
        watchers: &[PreparedWatcher],
        now: Time,
    ) -> Result<(), Refusal> {
        let setting = Setting { account, watchers, zones: &ZoneReadings::default() };
        let facts = Draft::new(self, now).facts(&situation.0, setting)?;
        situation.0.learn(&facts);
        Ok(())
    }

    /// Returns every condition of `links`, from the policy's down.
    pub fn conditions(
        &self,
        links: &[Link],
        account: Account,
        watchers: &[PreparedWatcher],
        now: Time,
    ) -> Result<Vec<ConditionStatus>, Refusal> {
        let draft = Draft::new(self, now);
        let setting = Setting { account, watchers, zones: &ZoneReadings::default() };
        let mut all = Vec::new();
        for link in links.iter().filter(|link| !link.scope.conditions.is_empty()) {
            let lists = [
                ("allow", &link.scope.allow, MatchMode::Narrow),
                ("ask", &link.scope.ask, MatchMode::Wide),
                ("deny", &link.scope.deny, MatchMode::Wide),
            ];
            for (list, rules, reading) in lists {
                for rule in rules.iter() {
                    let mut uses = Vec::new();
                    rule.add_conditions(reading, &mut uses);
                    for one in &uses {
                        all.push(status(&draft, setting, link, list, rule, one)?);
                    }
                }
            }
        }
        Ok(all)
    }
}

fn status(
    draft: &Draft,
    setting: Setting,
    link: &Link,
    list: &'static str,
    rule: &Rule,
    ConditionUse { condition, reading, .. }: &ConditionUse,
) -> Result<ConditionStatus, Refusal> {
    let Condition { after, hours } = &**condition;
    let restricts = *reading == MatchMode::Wide;
    let hours = hours.map(|hours| draft.fact(FactKey::Hours { hours, restricts }, setting));
    let hours = hours.transpose()?;
    let holds = match after {
        _ if hours.is_some_and(|hours| !hours.holds) => Some(false),
        None => Some(true),
        Some(after) => {
            let any = FactKey::Earlier { watch: after.watch_id(*reading), values: None };
            Some(draft.holds(any, setting)?).filter(|holds| !holds || after.same.is_empty())
        }
    };
    Ok(ConditionStatus {
        link: link.name.id(),
        list,
        rule: rule.text.to_string(),
        rule_name: rule.name().map(str::to_owned),
        condition: condition.to_string(),
        holds,
        is_of_exception: !rule.conditions.iter().any(|own| std::sync::Arc::ptr_eq(own, condition)),
        is_in_hours: hours.is_some_and(|hours| hours.holds),
        changes_at: hours.and_then(|hours| hours.changes_at),
    })
}
