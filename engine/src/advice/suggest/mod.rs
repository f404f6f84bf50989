//! Suggests a scope that covers what an agent did, and little more.

mod bounds;
mod commands;
mod offer;
mod paths;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::commands::SuggestedCommand;
pub use self::offer::{offer, offer_in};
use self::paths::PathTree;
use super::hazards::{HAZARDS, has_word};
use super::probe::name_of;
use crate::action::BuiltInAction;
use crate::json::{Json, Number, Object};
use crate::judge::{Effects, try_out_under};
use crate::meter::WorkMeter;
use crate::pattern::web_address::{WebAddress, default_port};
use crate::pattern::{Match, MatchMode};
use crate::request::{PathExtent, RuleRequirement};
use crate::scope::{Effect, EffectTarget, Favourable, Rule};
use crate::shell::{ShellWord, quote_line};
use crate::text::{excerpt, plain};
use crate::{Link, LinkName, Request, Scope, ScopeError};

/// Whoever sets one of these chooses the code that an allowed command runs.
const LOADER_VARIABLES: [&str; 8] =
    ["PATH", "LD_", "DYLD_", "BASH_ENV", "ENV", "GIT_", "NODE_OPTIONS", "PROCURA_"];

#[derive(Debug, Serialize)]
pub struct ScopeSuggestion {
    pub scope: Json,
    pub left_out: Vec<OmittedRequests>,
    /// Lists the scopes' `allow` rules that granted nothing.
    pub unused: Vec<String>,
}

/// Counts the requests that the suggestion does not cover for one reason.
#[derive(Debug, Serialize)]
pub struct OmittedRequests {
    pub why: String,
    pub count: u64,
    pub example: String,
}

pub struct ScopeSuggester<'a> {
    current: Option<&'a Scope>,
    /// Holds the scopes whose unused rules are reported.
    reviewed: Vec<&'a Scope>,
    /// Holds what any of the scopes denies, asks about or budgets.
    kept: Scope,
    denials: Scope,
    /// Groups what was done by the rules that granted it, one of each scope that had a say, so that
    /// no suggestion grows past them. The key is their text.
    observed: BTreeMap<Vec<&'a str>, (Vec<&'a Rule>, ObservedUse)>,
    used: BTreeSet<&'a str>,
    left_out: BTreeMap<String, OmittedRequests>,
}

#[derive(Default)]
struct ObservedUse {
    reads: PathTree,
    writes: PathTree,
    rules: BTreeSet<String>,
    asks: BTreeSet<String>,
    /// Holds, for each action, the largest value of each argument that looks like an amount.
    amounts: BTreeMap<String, BTreeMap<String, Number>>,
}

impl<'a> ScopeSuggester<'a> {
    /// The suggestion keeps whatever `current` denies, asks about or budgets.
    pub fn new(current: Option<&'a Scope>) -> Result<Self, ScopeError> {
        Self::over_passports(current, &[])
    }

    /// The suggestion also keeps the restrictions of every passport that [`Self::add_under`] will be
    /// given. Put the newest first.
    pub fn over_passports(
        current: Option<&'a Scope>,
        passports: &[&'a Scope],
    ) -> Result<Self, ScopeError> {
        let all = [current.as_slice(), passports].concat();
        let denials = Scope::parse(Json::object([(
            "deny",
            paths::protective_denials().into_iter().collect(),
        )]))?;
        Ok(Self {
            current,
            kept: bounds::restrictions(&all)?,
            reviewed: current.map_or(all, |current| vec![current]),
            denials,
            observed: BTreeMap::new(),
            used: BTreeSet::new(),
            left_out: BTreeMap::new(),
        })
    }

    /// Adds a request that the agent made. One that needed an approval goes on asking.
    pub fn add(&mut self, request: &Request, was_approved: bool) {
        self.add_under(&[], request, was_approved);
    }

    /// Adds a request that was made under a chain of passports with these scopes.
    pub fn add_under(&mut self, chain: &[&'a Scope], request: &Request, was_approved: bool) {
        let meter = WorkMeter::new();
        let scopes = [self.current.as_slice(), chain].concat();
        let links: Vec<Link> =
            scopes.iter().map(|scope| Link { name: LinkName::Trial, scope }).collect();
        let effects = Effects::of(request, &links, &meter);
        let mut causes = BTreeSet::new();
        for effect in effects.list.iter().filter(|effect| effect.need == RuleRequirement::Grant) {
            // A conditional rule bounds the suggestion like any other, and so passes its `when` on.
            let subject = effects.context(effect, &meter).under(&Favourable);
            let grants = |rule: &&Rule| rule.grant(&subject).is_ok();
            let mut limits = Vec::new();
            let mut is_kept_question = false;
            for scope in &scopes {
                let granting: Vec<&'a Rule> =
                    scope.allow.matching(&subject).filter(grants).collect();
                self.used.extend(granting.iter().map(|rule| &*rule.text));
                limits.extend(granting.first().copied());
                is_kept_question |=
                    granting.is_empty() && scope.ask.iter().any(|rule| grants(&rule));
            }
            let meets = |scope: &Scope| {
                scope.deny.matching(&subject).any(|rule| rule.restrict(&subject) == Match::Sure)
            };
            if matches!(effect.target, EffectTarget::File(..)) && meets(&self.denials) {
                causes.insert("it is a secret, or an agent's configuration");
            } else if meets(&self.kept) {
                causes.insert("one of the scopes denies it, and that rule is kept");
            } else if !is_kept_question {
                let is_granted = !limits.is_empty() && limits.len() == scopes.len();
                let should_ask = was_approved && !is_granted;
                causes.extend(self.add_effect(effect, request, limits, should_ask).err());
            }
        }
        if let Some(why) = causes.first() {
            self.leave_out(why, &request.to_string());
        }
    }

    fn leave_out(&mut self, why: &str, example: &str) {
        let new = || OmittedRequests { why: why.to_owned(), count: 0, example: excerpt(example) };
        self.left_out.entry(why.to_owned()).or_insert_with(new).count += 1;
    }

    fn add_effect(
        &mut self,
        effect: &Effect,
        request: &Request,
        limits: Vec<&'a Rule>,
        mut should_ask: bool,
    ) -> Result<(), &'static str> {
        let is_bounded = !limits.is_empty();
        let texts = limits.iter().map(|rule| &*rule.text).collect();
        let (_, observed) = self.observed.entry(texts).or_insert((limits, ObservedUse::default()));
        let subject = effect.subject().and_then(Json::as_str);
        let rule = match (&effect.target, effect.built_in(), subject) {
            (EffectTarget::Unknown(cause), ..) => return Err(cause),
            (EffectTarget::Malformed(_), ..) => return Err("it cannot be parsed"),
            (EffectTarget::File(location, reach), Some(action), _) => {
                let path = location.known().ok_or("its path cannot be known beforehand")?;
                if !should_ask {
                    let tree = if action == BuiltInAction::Read {
                        &mut observed.reads
                    } else {
                        &mut observed.writes
                    };
                    return tree.add(
                        path,
                        matches!(reach, PathExtent::Tree | PathExtent::Contents),
                        request.home.as_deref(),
                    );
                }
                format!(
                    "{}({})",
                    action.name(),
                    crate::pattern::wildcard::shown(&path.text().replace('*', r"\*"))
                )
            }
            // The rule for `uv run pytest` also grants the `pytest` inside it.
            (EffectTarget::Command(command), ..) if command.is_in_runner() && !is_bounded => {
                return Ok(());
            }
            (EffectTarget::Command(command), ..)
                if !should_ask && !command.is_listed() && command.only_looks() =>
            {
                let words = command.words.iter().take(2).map_while(ShellWord::as_literal);
                let names = quote_line(words.take_while(|word| !word.starts_with('-')));
                format!("shell.inspect({names} *)")
            }
            (EffectTarget::Command(command), ..) => match commands::generalise(command)? {
                SuggestedCommand::Local(pattern) => format!("shell.exec({pattern})"),
                SuggestedCommand::Outward(pattern) => {
                    should_ask = true;
                    format!("shell.exec({pattern})")
                }
            },
            (_, Some(BuiltInAction::Fetch), Some(url)) => {
                let address = WebAddress::parse(url)?;
                let only_reads = effect
                    .members()
                    .get("method")
                    .is_none_or(|method| method.as_str() == Some("GET"));
                should_ask |= effect.quote.is_some() || !only_reads;
                format!("net.fetch({})", origin_of(&address))
            }
            (_, Some(BuiltInAction::SetEnv), Some(name)) => {
                should_ask |= is_loader_variable(name);
                format!("env.set({})", name.replace('*', r"\*"))
            }
            (_, Some(_), _) => return Err("its arguments are not those of the built-in action"),
            (_, None, _) if should_ask => effect.action.to_string(),
            (_, None, _) => {
                let largest = observed.amounts.entry(effect.action.to_string()).or_default();
                for (name, value) in effect.members().iter() {
                    if let Json::Number(number) = value
                        && has_word(name, &HAZARDS.amounts)
                        && !name.contains('.')
                        && largest.get(name).is_none_or(|largest| number.compare(largest).is_gt())
                    {
                        largest.insert(name.to_owned(), number.clone());
                    }
                }
                return Ok(());
            }
        };
        if rule.contains("[masked]")
            || rule.contains("[redacted")
            || parse_rule(&rule.as_str().into()).is_none()
        {
            return Err("no rule can spell it");
        }
        if should_ask { &mut observed.asks } else { &mut observed.rules }.insert(rule);
        Ok(())
    }

    pub fn finish(mut self) -> Result<ScopeSuggestion, ScopeError> {
        let source = self.kept.source();
        let kept = |key| source.get(key).and_then(Json::as_array).unwrap_or_default().to_vec();
        let mut allow = Vec::new();
        let mut ask = kept("ask");
        for (limits, observed) in std::mem::take(&mut self.observed).into_values() {
            let asks = observed.asks.iter().map(|rule| rule.as_str().into()).collect();
            for (list, rules) in [(&mut allow, observed.rules()), (&mut ask, asks)] {
                for rule in rules {
                    match bounds::clamp(rule.clone(), &limits) {
                        Some(clamped) => list.push(clamped),
                        None => self.leave_out(
                            "no one rule lies within all the scopes that granted it",
                            &plain(&rule),
                        ),
                    }
                }
            }
        }
        let allow = without_redundant_rules(allow, &[MatchMode::Narrow]);
        let ask = without_redundant_rules(ask, &[MatchMode::Narrow, MatchMode::Wide]);
        let deny = [kept("deny"), self.denials_for(&allow)].concat();
        let lists = [
            ("allow", allow),
            ("ask", ask),
            ("deny", deny),
            ("budgets", kept("budgets")),
            ("pins", kept("pins")),
            ("accept", kept("accept")),
        ];
        let mut scope: Object = lists
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| (key.to_owned(), Json::Array(list)))
            .collect();
        scope.extend(source.get("otherwise").map(|word| ("otherwise".to_owned(), word.clone())));

        let rules = self.reviewed.iter().flat_map(|scope| scope.allow.iter());
        let unused = rules.filter(|rule| self.used.insert(&rule.text));
        let unused = unused.map(|rule| name_of(rule).to_owned()).collect();
        let mut left_out: Vec<OmittedRequests> = self.left_out.into_values().collect();
        left_out.sort_by_key(|omitted| std::cmp::Reverse(omitted.count));
        Ok(ScopeSuggestion { scope: Scope::parse(Json::Object(scope))?.source(), left_out, unused })
    }

    /// Returns the deny rules that `allow` needs and the scopes lack.
    fn denials_for(&self, allow: &[Json]) -> Vec<Json> {
        let meter = WorkMeter::new();
        let grants: Vec<Rule> = allow.iter().filter_map(parse_rule).collect();
        let kept = [Link { name: LinkName::Trial, scope: &self.kept }];
        let is_not_denied = |request: &Request| {
            let reasons = try_out_under(request, &kept, &meter, &Favourable).0.reasons;
            reasons.iter().all(|reason| reason.code != crate::ReasonCode::DeniedByRule)
        };
        let is_needed = |denial: &Rule| {
            grants
                .iter()
                .any(|grant| grant.common_examples(denial, &meter).iter().any(is_not_denied))
        };
        self.denials
            .deny
            .iter()
            .zip(paths::protective_denials())
            .filter(|(denial, _)| is_needed(denial))
            .map(|(_, written)| written)
            .collect()
    }
}

impl ObservedUse {
    fn rules(&self) -> Vec<Json> {
        let files = [("fs.read", &self.reads), ("fs.write", &self.writes)].into_iter().flat_map(
            |(action, tree)| {
                tree.patterns().into_iter().map(move |pattern| format!("{action}({pattern})"))
            },
        );
        let tools = self.amounts.iter().map(|(action, largest)| tool_rule(action, largest));
        files.chain(self.rules.iter().cloned()).map(Json::from).chain(tools).collect()
    }
}

/// Returns a rule for a tool, whose amounts may be at most those in `largest`.
fn tool_rule(action: &str, largest: &BTreeMap<String, Number>) -> Json {
    let bounds = largest.iter().map(|(name, largest)| {
        (name.as_str(), Json::object([("max", Json::Number(largest.clone()))]))
    });
    let bounded =
        [("action", action.into()), ("args", Json::object(bounds)), ("other_args", "allow".into())];
    if largest.is_empty() { action.into() } else { Json::object(bounded) }
}

fn origin_of(address: &WebAddress) -> String {
    let port = address.port.filter(|_| address.port != default_port(&address.scheme));
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", address.scheme, address.host)
}

fn is_loader_variable(name: &str) -> bool {
    LOADER_VARIABLES
        .iter()
        .any(|known| name == *known || (known.ends_with('_') && name.starts_with(known)))
}

fn parse_rule(rule: &Json) -> Option<Rule> {
    let list = if rule.get("remember").is_some() { "ask" } else { "allow" };
    let scope = Scope::parse(Json::object([(list, Json::Array(vec![rule.clone()]))])).ok()?;
    scope.granting().next().cloned()
}

/// Sorts the rules, and drops each one that another includes.
fn without_redundant_rules(mut rules: Vec<Json>, modes: &[MatchMode]) -> Vec<Json> {
    rules.sort_by_cached_key(|rule| rule.get("rule").unwrap_or(rule).to_string());
    let meter = WorkMeter::with(u64::MAX);
    let includes = |a: &Rule, b: &Rule| {
        a.is_remembered <= b.is_remembered && modes.iter().all(|mode| a.includes(b, *mode, &meter))
    };
    let mut kept: Vec<(Rule, Json)> = Vec::new();
    for (rule, written) in
        rules.into_iter().filter_map(|written| Some((parse_rule(&written)?, written)))
    {
        if !kept.iter().any(|(other, _)| includes(other, &rule)) {
            kept.retain(|(other, _)| !includes(&rule, other));
            kept.push((rule, written));
        }
    }
    kept.into_iter().map(|(_, written)| written).collect()
}
