//! Offers one tool.

use super::{Candidate, only, words};
use crate::advice::hazards::{HAZARDS, has_word};
use crate::advice::suggest::tool_rule;
use crate::json::Json;
use crate::scope::Effect;

/// Offers the tool, up to the amounts that were asked about.
pub(super) fn candidates(effect: &Effect) -> Option<Vec<Candidate>> {
    let action = effect.action.as_str();
    let own_name = action.rsplit(['.', '/', ':']).next()?;
    let is_flag = |name: &str| has_word(name, &words::list(words::FORCING_ARGUMENTS));
    let args = effect.members();
    let forces = args.iter().any(|(name, value)| is_flag(name) && *value == true.into());
    let takes_code = words::CODE_ARGUMENTS.split(' ').any(|name| args.get(name).is_some());
    if forces || takes_code || has_word(own_name, &words::list(words::DESTROYING_TOOLS)) {
        return None;
    }
    let amounts = args.iter().filter_map(|(name, value)| match value {
        Json::Number(number) if has_word(name, &HAZARDS.amounts) && !name.contains('.') => {
            Some((name.to_owned(), number.clone()))
        }
        _ => None,
    });
    Some(only(tool_rule(action, &amounts.collect())))
}
