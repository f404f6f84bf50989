//! Parses JSON into a [`Scope`] and its lists of rules.

use std::sync::Arc;

use super::node::ScopeNode;
use super::parse_condition::parse_condition;
use super::parse_limits::{check_acceptance, parse_budget, parse_pin, require_same_spelling};
use super::parse_rule::{long_rule, named, require_inspect_to_grant, short_rule, with_naming_keys};
use super::{Arguments, Budget, Rule, Rules, Scope, ScopeError};
use crate::Verdict;
use crate::json::Json;
use crate::language::{Change, Language};
use crate::meter::WorkMeter;
use crate::pattern::MatchMode;
use crate::text::plain;

const MAX_RULES: usize = 2000;
const MAX_CONDITIONS: usize = 256;
pub(super) const KEYS: [&str; 8] =
    ["allow", "ask", "deny", "otherwise", "budgets", "pins", "accept", "$schema"];
const REMEMBER: &str = "remember";
const EXPECTED_RULE: &str = "a rule such as \"fs.read(/srv/**)\" or {\"action\": …, \"args\": …}";

impl Scope {
    pub fn parse(source: Json) -> Result<Self, ScopeError> {
        Self::parse_in(source, Language::CURRENT)
    }

    /// Reads the scope as that version of the language did. Requests are then judged by it too.
    pub(crate) fn parse_in(source: Json, language: Language) -> Result<Self, ScopeError> {
        let node = ScopeNode::root(&source, language);
        node.only_keys("an object such as {\"allow\": […]}", "key", &KEYS)?;
        let otherwise =
            match node.get("otherwise").map(|node| node.word(&["deny", "ask"])).transpose()? {
                Some("ask") => Verdict::Ask,
                _ => Verdict::Deny,
            };
        let mut reader = RuleReader::default();
        let meter = WorkMeter::quick();
        let allow = reader.list(node.get("allow"))?;
        let ask = reader.each(node.get("ask"), "a list of rules", RuleReader::ask_rule)?;
        let deny = reader.list(node.get("deny"))?;
        require_inspect_to_grant(&node)?;
        let mut budgets = reader.each(node.get("budgets"), "a list of budgets", |_, node| {
            let budget = parse_budget(node)?;
            require_same_spelling(&budget, allow.iter().chain(&ask), node, &meter).map(|()| budget)
        })?;
        Budget::separate_totals(&mut budgets);
        let pins = reader.each(node.get("pins"), "a list of pins", |_, node| parse_pin(node))?;
        reader.each(node.get("accept"), "a list of accepted findings", |_, node| {
            check_acceptance(node)
        })?;
        node.get("$schema").map(|node| node.text("the path or URL of a schema")).transpose()?;
        let mut line_arguments = Vec::new();
        allow
            .iter()
            .chain(&ask)
            .chain(&deny)
            .chain(budgets.iter().map(|budget| &budget.rule))
            .for_each(|rule| rule.add_line_arguments(&mut line_arguments));
        let mut conditions = Vec::new();
        for rule in allow.iter().chain(&ask) {
            rule.add_conditions(MatchMode::Narrow, &mut conditions);
        }
        for rule in ask.iter().chain(&deny) {
            rule.add_conditions(MatchMode::Wide, &mut conditions);
        }
        let [allow, ask, deny] = [allow, ask, deny].map(Rules::new);
        Ok(Self {
            source: source.to_string().as_str().into(),
            language,
            allow,
            ask,
            deny,
            otherwise,
            budgets: budgets.into(),
            pins: pins.into(),
            conditions: conditions.into(),
            line_arguments: line_arguments.into(),
        })
    }
}

#[derive(Default)]
struct RuleReader {
    rules_read: usize,
    conditions_read: usize,
    /// Holds the last `args` that were read, as they were written and compiled.
    last_args: Option<(Json, Arc<Arguments>)>,
}

impl RuleReader {
    fn list(&mut self, node: Option<ScopeNode>) -> Result<Vec<Rule>, ScopeError> {
        self.each(node, "a list of rules", |reader, node| {
            // A copy takes no more room than it needs, where shrinking in place may give none back.
            Ok(Rule { text: plain(node.value).as_str().into(), ..reader.rule(node)? })
        })
    }

    /// Reads a rule of `ask`, which alone may have the key `remember`.
    fn ask_rule(&mut self, node: &ScopeNode) -> Result<Rule, ScopeError> {
        let text = plain(node.value).into();
        let remember = node.get(REMEMBER).filter(|_| node.language.has(Change::StandingApprovals));
        let (Some(remember), Some(members)) = (remember, node.value.as_object()) else {
            return Ok(Rule { text, ..self.rule(node)? });
        };
        let Json::Bool(is_remembered) = *remember.value else {
            return Err(remember.expected("true or false"));
        };
        let mut others = members.clone();
        others.remove(REMEMBER);
        Ok(Rule { text, is_remembered, ..self.rule(&node.with_value(&Json::Object(others)))? })
    }

    /// Reads a list whose items count toward the limit.
    fn each<T>(
        &mut self,
        node: Option<ScopeNode>,
        wanted: &str,
        read: impl Fn(&mut Self, &ScopeNode) -> Result<T, ScopeError>,
    ) -> Result<Vec<T>, ScopeError> {
        let Some(node) = node else { return Ok(Vec::new()) };
        let counted = |node: ScopeNode| {
            self.rules_read += 1;
            if self.rules_read > MAX_RULES {
                return Err(node.error(
                    "a scope holds 2,000 rules at most, with its exceptions, budgets and pins; join some with `*`",
                ));
            }
            read(self, &node)
        };
        node.items(wanted)?.map(counted).collect()
    }

    fn rule(&mut self, node: &ScopeNode) -> Result<Rule, ScopeError> {
        if let Json::String(text) = node.value {
            return short_rule(text, node.language).map_err(|problem| node.error(problem));
        }
        if let Some(remember) = node.get(REMEMBER) {
            return Err(
                remember.error("`remember` goes only on the outermost object of an `ask` rule")
            );
        }
        let keys = |own: &[&'static str]| {
            let mut keys = with_naming_keys(own, node.language);
            keys.extend(node.language.has(Change::Conditions).then_some("when"));
            keys
        };
        node.only_keys(
            EXPECTED_RULE,
            "key",
            &keys(&["action", "args", "other_args", "rule", "except"]),
        )?;
        match (node.get("rule"), node.get("action")) {
            (Some(inner), None) => {
                node.only_keys(EXPECTED_RULE, "key beside `rule`:", &keys(&["rule", "except"]))?;
                let mut rule = self.rule(&inner)?;
                let wording = rule.wording.get_or_insert_default();
                wording.label.get_or_insert_with(|| plain(inner.value).into());
                let added = self.list(node.get("except"))?;
                rule.exceptions = rule.exceptions.into_iter().chain(added).collect();
                self.with_condition(named(rule, node)?, node)
            }
            (None, Some(_)) if node.get("except").is_some() => Err(node.error(
                "`except` stands beside `rule`: write {\"rule\": {\"action\": …}, \"except\": […]}",
            )),
            (None, Some(action)) => {
                let rule = self.sharing_args(long_rule(node, &action)?, node);
                self.with_condition(named(rule, node)?, node)
            }
            _ => Err(node.error("a rule object has either `action` or `rule`")),
        }
    }

    /// Neighbours often have the same `args`, such as one list of paths to read and to write.
    fn sharing_args(&mut self, mut rule: Rule, node: &ScopeNode) -> Rule {
        let Some(written) = node.value.get("args") else { return rule };
        match &self.last_args {
            Some((last, compiled)) if last == written => rule.args = Some(compiled.clone()),
            _ => self.last_args = rule.args.clone().map(|compiled| (written.clone(), compiled)),
        }
        rule
    }

    fn with_condition(&mut self, mut rule: Rule, node: &ScopeNode) -> Result<Rule, ScopeError> {
        let Some(when) = node.get("when") else { return Ok(rule) };
        self.conditions_read += 1;
        let read_so_far = self.conditions_read;
        if read_so_far > MAX_CONDITIONS {
            return Err(when.error("a scope has `when` 256 times at most; join some rules"));
        }
        let mut earlier = None;
        if let Some(after) = when.get("after") {
            earlier = Some(Rule { text: plain(after.value).into(), ..self.rule(&after)? });
            if self.conditions_read > read_so_far {
                return Err(after.error(
                    "the rule in `after` cannot have a `when`; put that on the rule that allows the earlier request",
                ));
            }
        }
        let added = Arc::new(parse_condition(&when, earlier)?);
        rule.conditions = rule.conditions.into_iter().chain([added]).collect();
        Ok(rule)
    }
}
