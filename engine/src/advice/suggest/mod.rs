//! A scope that covers what an agent did, and little more.

mod commands;
mod paths;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::commands::Reading as Command;
use self::paths::Tree;
use super::hazards::{HAZARDS, has_word};
use super::probe::name_of;
use crate::action::BuiltIn;
use crate::effect::{Effect, Effects, Need, Reach, Target};
use crate::json::{Json, Number, Object};
use crate::meter::Meter;
use crate::pattern::{Match, Reading};
use crate::scope::{Rule, Subject};
use crate::text::excerpt;
use crate::web_address::WebAddress;
use crate::{Link, LinkName, Request, Scope, ScopeError};

/// With these, whoever sets them chooses the code that an allowed command runs.
const LOADERS: [&str; 8] =
    ["PATH", "LD_", "DYLD_", "BASH_ENV", "ENV", "GIT_", "NODE_OPTIONS", "PROCURA_"];

#[derive(Debug, Serialize)]
pub struct Suggestion {
    pub scope: Json,
    pub left_out: Vec<LeftOut>,
    /// The current scope's `allow` rules that granted nothing.
    pub unused: Vec<String>,
}

/// What was done, and is not covered.
#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub why: String,
    pub count: u64,
    pub example: String,
}

pub struct Suggester<'a> {
    current: Option<&'a Scope>,
    guards: Scope,
    /// By the place of the current rule that granted them, so that none grows past its rule.
    seen: BTreeMap<Option<usize>, Seen>,
    asks: BTreeSet<String>,
    used: BTreeSet<usize>,
    left_out: BTreeMap<String, LeftOut>,
}

#[derive(Default)]
struct Seen {
    reads: Tree,
    writes: Tree,
    rules: BTreeSet<String>,
    /// For each action, the largest of each argument that looks like an amount.
    amounts: BTreeMap<String, BTreeMap<String, Number>>,
}

impl<'a> Suggester<'a> {
    /// The suggestion keeps whatever `current` denies, asks about or budgets.
    pub fn new(current: Option<&'a Scope>) -> Result<Self, ScopeError> {
        let guards = Scope::parse(Json::object([("deny", paths::guards().into_iter().collect())]))?;
        Ok(Self {
            current,
            guards,
            seen: BTreeMap::new(),
            asks: BTreeSet::new(),
            used: BTreeSet::new(),
            left_out: BTreeMap::new(),
        })
    }

    /// What took an approval goes on asking.
    pub fn add(&mut self, request: &Request, was_approved: bool) {
        let meter = Meter::new();
        let links: Vec<Link> =
            self.current.iter().map(|scope| Link { name: LinkName::Trial, scope }).collect();
        let effects = Effects::of(request, &links, &meter);
        let mut causes = BTreeSet::new();
        for effect in effects.list.iter().filter(|effect| effect.need == Need::Grant) {
            let subject = Subject::new(effect, &effects.place, &meter);
            let rules = self.current.iter().flat_map(|scope| scope.allow.iter()).enumerate();
            let granting: Vec<usize> =
                rules.filter(|(_, rule)| rule.grant(&subject).is_ok()).map(|(n, _)| n).collect();
            if matches!(&effect.target, Target::Command(command) if command.is_plain) {
                continue;
            }
            self.used.extend(&granting);
            let is_guarded =
                || self.guards.deny.iter().any(|rule| rule.restrict(&subject) == Match::Sure);
            let added = if matches!(effect.target, Target::File(..)) && is_guarded() {
                Err("it is a secret, or an agent's configuration")
            } else {
                self.add_effect(effect, request, granting.first().copied(), was_approved)
            };
            causes.extend(added.err());
        }
        if let Some(why) = causes.first() {
            let new = || LeftOut {
                why: (*why).to_owned(),
                count: 0,
                example: excerpt(&request.to_string()),
            };
            self.left_out.entry((*why).to_owned()).or_insert_with(new).count += 1;
        }
    }

    fn add_effect(
        &mut self,
        effect: &Effect,
        request: &Request,
        granted_by: Option<usize>,
        was_approved: bool,
    ) -> Result<(), &'static str> {
        let mut should_ask = was_approved && granted_by.is_none();
        let seen = self.seen.entry(granted_by).or_default();
        let subject = effect.subject().and_then(Json::as_str);
        let rule = match (&effect.target, effect.built_in(), subject) {
            (Target::Unknown(cause), ..) => return Err(cause),
            (Target::Malformed(_), ..) => return Err("it cannot be parsed"),
            (Target::File(location, reach), Some(action), _) => {
                let path = location.known().ok_or("its path cannot be known beforehand")?;
                if !should_ask {
                    let tree =
                        if action == BuiltIn::Read { &mut seen.reads } else { &mut seen.writes };
                    return tree.add(path, *reach != Reach::Name, request.home.as_deref());
                }
                format!(
                    "{}({})",
                    action.name(),
                    crate::pattern::wildcard::shown(&path.text().replace('*', r"\*"))
                )
            }
            (Target::Command(command), ..) => match commands::generalise(command)? {
                Command::Local(pattern) => format!("shell.exec({pattern})"),
                Command::Outward(pattern) => {
                    should_ask = true;
                    format!("shell.exec({pattern})")
                }
            },
            (_, Some(BuiltIn::Fetch), Some(url)) => {
                let address = WebAddress::parse(url)?;
                let is_usual = address.port == crate::web_address::default_port(&address.scheme);
                let port = address
                    .port
                    .filter(|_| !is_usual)
                    .map(|port| format!(":{port}"))
                    .unwrap_or_default();
                let only_reads =
                    effect.args.get("method").is_none_or(|method| method.as_str() == Some("GET"));
                should_ask |= effect.quote.is_some() || !only_reads;
                format!("net.fetch({}://{}{port})", address.scheme, address.host)
            }
            (_, Some(BuiltIn::SetEnv), Some(name)) => {
                should_ask |= LOADERS
                    .iter()
                    .any(|one| name == *one || (one.ends_with('_') && name.starts_with(one)));
                format!("env.set({})", name.replace('*', r"\*"))
            }
            (_, Some(_), _) => return Err("its arguments are not those of the built-in action"),
            (_, None, _) if should_ask => effect.action.to_string(),
            (_, None, _) => {
                let most = seen.amounts.entry(effect.action.to_string()).or_default();
                for (name, value) in &effect.args {
                    if let Json::Number(number) = value
                        && has_word(name, &HAZARDS.amounts)
                        && !name.contains('.')
                        && most.get(name).is_none_or(|most| number.compare(most).is_gt())
                    {
                        most.insert(name.clone(), number.clone());
                    }
                }
                return Ok(());
            }
        };
        if rule.contains("[masked]")
            || rule.contains("[redacted")
            || parsed(&rule.as_str().into()).is_none()
        {
            return Err("no rule can spell it");
        }
        if should_ask { &mut self.asks } else { &mut seen.rules }.insert(rule);
        Ok(())
    }

    pub fn finish(self) -> Result<Suggestion, ScopeError> {
        let source = self.current.map(Scope::source).unwrap_or_default();
        let kept = |key| source.get(key).and_then(Json::as_array).unwrap_or_default().to_vec();
        let current: Vec<(&Rule, Json)> =
            self.current.iter().flat_map(|scope| scope.allow.iter()).zip(kept("allow")).collect();
        let mut allow = Vec::new();
        for (granted_by, seen) in &self.seen {
            let limit = granted_by.and_then(|n| current.get(n));
            allow.extend(seen.rules().into_iter().map(|rule| match limit {
                Some((limit, written)) => within(rule, limit, written),
                None => rule,
            }));
        }
        let allow = without_repeats(allow, &[Reading::Narrow]);
        let asks = self.asks.iter().map(|rule| rule.as_str().into());
        let ask = without_repeats(
            kept("ask").into_iter().chain(asks).collect(),
            &[Reading::Narrow, Reading::Wide],
        );
        let deny = [kept("deny"), self.guards_for(&allow)].concat();
        // `hook install` pins the configuration anew, so only pins of single actions are kept.
        let pins = kept("pins").into_iter().filter(|pin| pin.get("action").is_some()).collect();
        let lists = [
            ("allow", allow),
            ("ask", ask),
            ("deny", deny),
            ("budgets", kept("budgets")),
            ("pins", pins),
            // One that names no rule would pass whatever is added later.
            (
                "accept",
                kept("accept").into_iter().filter(|one| one.get("rule").is_some()).collect(),
            ),
        ];
        let mut scope: Object = lists
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| (key.to_owned(), Json::Array(list)))
            .collect();
        scope.extend(source.get("otherwise").map(|word| ("otherwise".to_owned(), word.clone())));

        let unused = current.iter().enumerate().filter(|(n, _)| !self.used.contains(n));
        let unused = unused.map(|(_, (rule, _))| name_of(rule).to_owned()).collect();
        let mut left_out: Vec<LeftOut> = self.left_out.into_values().collect();
        left_out.sort_by_key(|one| std::cmp::Reverse(one.count));
        Ok(Suggestion { scope: Scope::parse(Json::Object(scope))?.source(), left_out, unused })
    }

    /// The guards that `allow` needs and the current scope lacks.
    fn guards_for(&self, allow: &[Json]) -> Vec<Json> {
        let meter = Meter::new();
        let grants: Vec<Rule> = allow.iter().filter_map(parsed).collect();
        let current = self.current.map(|scope| Link { name: LinkName::Trial, scope });
        let is_open = |request: &Request| {
            current.is_none_or(|link| {
                let reasons = crate::judge(request, &[link]).reasons;
                reasons.iter().all(|reason| reason.code != crate::ReasonCode::DeniedByRule)
            })
        };
        let is_needed = |guard: &Rule| {
            grants.iter().any(|grant| grant.common_examples(guard, &meter).iter().any(is_open))
        };
        let mut guards: Vec<Json> = self
            .guards
            .deny
            .iter()
            .zip(paths::guards())
            .filter(|(guard, _)| is_needed(guard))
            .map(|(_, written)| written)
            .collect();
        guards.extend(commands::guards(
            allow.iter().filter_map(|rule| rule.get("rule").unwrap_or(rule).as_str()),
        ));
        guards
    }
}

impl Seen {
    fn rules(&self) -> Vec<Json> {
        let files = [("fs.read", &self.reads), ("fs.write", &self.writes)].into_iter().flat_map(
            |(action, tree)| {
                tree.patterns().into_iter().map(move |pattern| format!("{action}({pattern})"))
            },
        );
        let tools = self.amounts.iter().map(|(action, most)| {
            let bounds = most.iter().map(|(name, most)| {
                (name.as_str(), Json::object([("max", Json::Number(most.clone()))]))
            });
            let bounded = [
                ("action", action.as_str().into()),
                ("args", Json::object(bounds)),
                ("other_args", "allow".into()),
            ];
            if most.is_empty() { action.as_str().into() } else { Json::object(bounded) }
        });
        files.chain(self.rules.iter().cloned()).map(Json::from).chain(tools).collect()
    }
}

fn parsed(rule: &Json) -> Option<Rule> {
    Scope::parse(Json::object([("allow", Json::Array(vec![rule.clone()]))]))
        .ok()?
        .allow
        .iter()
        .next()
        .cloned()
}

/// `rule` with the exceptions of `limit` that bear on it, or `limit` itself if that is no wider.
fn within(rule: Json, limit: &Rule, written: &Json) -> Json {
    let meter = Meter::new();
    let Some(own) =
        parsed(&rule).filter(|own| limit.includes_but_for_exceptions(own, Reading::Narrow, &meter))
    else {
        return written.clone();
    };
    let bearing = limit
        .exceptions
        .iter()
        .filter(|exception| !own.common_examples(exception, &meter).is_empty());
    let except: Vec<Json> = bearing
        .map(|exception| exception.text.parse().unwrap_or_else(|_| exception.text.as_str().into()))
        .collect();
    if except.is_empty() {
        rule
    } else {
        Json::object([("rule", rule), ("except", Json::Array(except))])
    }
}

/// Sorted, and less each rule that another includes.
fn without_repeats(mut rules: Vec<Json>, readings: &[Reading]) -> Vec<Json> {
    rules.sort_by_cached_key(|rule| rule.get("rule").unwrap_or(rule).to_string());
    let meter = Meter::with(u64::MAX);
    let includes =
        |a: &Rule, b: &Rule| readings.iter().all(|reading| a.includes(b, *reading, &meter));
    let mut kept: Vec<(Rule, Json)> = Vec::new();
    for (rule, written) in
        rules.into_iter().filter_map(|written| Some((parsed(&written)?, written)))
    {
        if !kept.iter().any(|(other, _)| includes(other, &rule)) {
            kept.retain(|(other, _)| !includes(&rule, other));
            kept.push((rule, written));
        }
    }
    kept.into_iter().map(|(_, written)| written).collect()
}
