//! Makes the offer that comes with a question: the rules that a careful person would mean by
//! "always".
//!
//! Each effect that is asked about gets a few candidates, widest first, and the first that answers
//! it is taken. If some effect gets none, nothing is offered.

mod commands;
mod files;
mod secrets;
mod tools;
mod words;

use self::secrets::holds_secret;
use super::super::probe::overlaps;
use super::{bounds, is_loader_variable, origin_of, parse_rule};
use crate::Situation;
use crate::action::BuiltInAction;
use crate::json::Json;
use crate::judge::Effects;
use crate::judge::standing::Questions;
use crate::meter::WorkMeter;
use crate::pattern::Match;
use crate::pattern::web_address::WebAddress;
use crate::scope::{Effect, EffectTarget, MatchContext, Rule};
use crate::text::is_hidden;
use crate::{Link, LinkName, Request, Scope, StandingRules};

/// Nobody reads a longer offer before saying yes.
const MAX_RULES: usize = 20;
/// These hand a cloud machine its credentials.
const METADATA_HOSTS: [&str; 5] =
    ["169.254.", "100.100.100.200", "[fd00:ec2:", "[::ffff:a9fe:", "metadata.google.internal"];

/// Holds the rules of one way to answer an effect for good. The first must grant the effect.
type Candidate = Vec<Draft>;

/// Holds a rule and its exceptions, as they will be written.
struct Draft {
    rule: Json,
    except: Vec<Json>,
    /// The rule fits one command, so its exceptions only decide whether it is offered.
    is_exact: bool,
}

/// Returns rules that answer all that the root passport asks about `request`, less what `standing`
/// answers already. The list is empty if no rules can safely do that.
pub fn offer(request: &Request, links: &[Link], standing: &[&StandingRules]) -> Vec<Json> {
    offer_in(request, links, standing, &Situation::default())
}

/// Works like [`offer`], for links whose conditions stand as `situation` says.
pub fn offer_in(
    request: &Request,
    links: &[Link],
    standing: &[&StandingRules],
    situation: &Situation,
) -> Vec<Json> {
    try_offer(request, links, standing, situation).unwrap_or_default()
}

fn try_offer(
    request: &Request,
    links: &[Link],
    standing: &[&StandingRules],
    situation: &Situation,
) -> Option<Vec<Json>> {
    let meter = WorkMeter::new();
    let is_root = |link: &&Link| matches!(link.name, LinkName::Passport { .. } | LinkName::Trial);
    let scope = links.iter().find(is_root)?.scope;
    let mut questions = Questions::of(request, links, &situation.0, &meter);
    questions.drop_answered(standing);
    if questions.unanswerable.is_some() {
        return None;
    }
    let effects = Effects::of(request, links, &meter);
    let mut offered: Vec<(Rule, Json)> = Vec::new();
    for context in questions.contexts(&meter) {
        // An effect that may not be offered spoils the offer, even if an earlier rule covers it.
        let candidates = match (&context.effect.target, context.built_in) {
            (EffectTarget::Command(command), Some(BuiltInAction::Exec)) => {
                commands::candidates(command)
            }
            (EffectTarget::File(..), _) => files::candidates(&context, &effects, request, scope),
            (EffectTarget::AsGiven, Some(BuiltInAction::Fetch)) => fetch(context.effect)?,
            (EffectTarget::AsGiven, Some(BuiltInAction::SetEnv)) => variable(context.effect)?,
            (EffectTarget::AsGiven, None) if scope.lines_in(request, &meter).is_empty() => {
                tools::candidates(context.effect)?
            }
            _ => return None,
        };
        let rules = candidates.into_iter().find_map(|drafts| finish(drafts, scope, &context))?;
        if offered.iter().all(|(rule, _)| rule.grant(&context).is_err()) {
            for rule in rules {
                if offered.iter().all(|(_, written)| *written != rule.1) {
                    offered.push(rule);
                }
            }
        }
        if offered.len() > MAX_RULES {
            return None;
        }
    }
    let rules: Vec<Json> = offered.into_iter().map(|(_, written)| written).collect();
    questions.drop_answered(&[&StandingRules::parse(rules.clone()).ok()?]);
    (questions.is_empty() && !meter.ran_out()).then_some(rules)
}

/// Returns the rules of a candidate, if they can be written and they answer the effect.
fn finish(drafts: Candidate, scope: &Scope, asked: &MatchContext) -> Option<Vec<(Rule, Json)>> {
    let mut rules = Vec::new();
    for mut draft in drafts {
        let text = draft.rule.as_str().map_or_else(|| draft.rule.to_string(), str::to_owned);
        if text.contains(is_hidden) || (asked.built_in.is_some() && holds_secret(&text)) {
            return None;
        }
        let own = parse_rule(&draft.written())?;
        if rules.is_empty() {
            own.grant(asked).ok()?;
        }
        if draft.is_exact {
            draft.except.clear();
        }
        // "Always" answers this question, and not the scope's others.
        let others = scope.ask.iter().filter(|ask| {
            ask.is_remembered
                && !ask.is_conditional()
                && ask.restrict(asked) == Match::No
                && overlaps(&own, ask, asked.meter)
        });
        draft.except.extend(others.map(as_exception));
        // Nor does it lift a condition. If the question comes from one, nothing is left to offer.
        let conditional = scope.granting().filter(|rule| {
            rule.is_conditional()
                && (rule.restrict(asked) != Match::No || overlaps(&own, rule, asked.meter))
        });
        draft.except.extend(conditional.map(as_exception));
        let written = draft.written();
        rules.push((parse_rule(&written)?, written));
    }
    Some(rules)
}

fn as_exception(rule: &Rule) -> Json {
    unconditional(bounds::written(rule))
}

/// Returns a rule that matches all that `rule` ever can, and that a standing approval can hold.
fn unconditional(rule: Json) -> Json {
    fn has_when(rule: &Json) -> bool {
        let exceptions = rule.get("except").and_then(Json::as_array).unwrap_or_default();
        rule.get("when").is_some() || rule.get("rule").into_iter().chain(exceptions).any(has_when)
    }
    match rule {
        Json::Object(mut members) => {
            members
                .retain(|key, _| !["remember", "when", "name", "message"].contains(&key.as_str()));
            if let Some(Json::Array(exceptions)) = members.get_mut("except") {
                exceptions.retain(|exception| !has_when(exception));
            }
            if let Some(inner) = members.remove("rule") {
                members.insert("rule".to_owned(), unconditional(inner));
            }
            match members.get("rule") {
                Some(inner) if members.len() == 1 => inner.clone(),
                _ => Json::Object(members),
            }
        }
        text => text,
    }
}

/// Offers one host, for reading and for the method that was asked about.
fn fetch(effect: &Effect) -> Option<Vec<Candidate>> {
    let address = WebAddress::parse(effect.subject()?.as_str()?).ok()?;
    let host = address.host.to_string();
    if host.contains('*') || METADATA_HOSTS.iter().any(|start| host.starts_with(start)) {
        return None;
    }
    let mut url = origin_of(&address);
    let mut methods: Vec<Json> = vec!["GET".into(), "HEAD".into()];
    match effect.members().get("method") {
        None => {}
        Some(method) if methods.contains(method) => {}
        Some(Json::String(method)) if ["POST", "PUT", "PATCH"].contains(&method.as_str()) => {
            methods.push(method.as_str().into());
        }
        // Git has no one method, so it gets the one repository and not its whole host.
        Some(Json::Null) if effect.quote.as_deref()?.starts_with("git ") => {
            let [path, _] = &address.paths;
            url.push_str(Some(path.text()).filter(|text| !path.is_set() && !text.contains('*'))?);
            methods = vec![Json::Null];
        }
        Some(_) => return None,
    }
    let method = Json::object([("one_of", Json::Array(methods)), ("optional", true.into())]);
    let args = Json::object([
        ("url", Json::object([("url", Json::Array(vec![url.into()]))])),
        ("method", method),
    ]);
    Some(only(Json::object([("action", "net.fetch".into()), ("args", args)])))
}

fn variable(effect: &Effect) -> Option<Vec<Candidate>> {
    let name = effect.subject()?.as_str()?;
    let upper = name.to_ascii_uppercase();
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // Only a proxy's and npm's settings are also read in lower case, and zsh's `path`.
    let is_read = name == upper || upper.ends_with("_PROXY") || upper.starts_with("NPM_");
    let names_a_person = upper.starts_with("GIT_AUTHOR_") || upper.starts_with("GIT_COMMITTER_");
    let steers = (is_loader_variable(&upper) && !names_a_person) || words::steers_programs(&upper);
    (is_name && name != "path" && !(is_read && steers))
        .then(|| only(format!("env.set({name})").into()))
}

fn only(rule: Json) -> Vec<Candidate> {
    vec![vec![Draft::of(rule)]]
}

impl Draft {
    fn of(rule: impl Into<Json>) -> Self {
        Self { rule: rule.into(), except: Vec::new(), is_exact: false }
    }

    fn written(&self) -> Json {
        if self.except.is_empty() {
            return self.rule.clone();
        }
        Json::object([("rule", self.rule.clone()), ("except", Json::Array(self.except.clone()))])
    }
}
