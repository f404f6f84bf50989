//! From JSON to a [`Scope`] and its rules.

use super::parse_constraint::{parse_constraint, pattern_operator};
use super::parse_limits::{check_acceptance, parse_budget, parse_pin, require_same_spelling};
use super::site::Site;
use super::{Arguments, Constraint, Rule, Rules, Scope, ScopeError};
use crate::Verdict;
use crate::action::{BuiltIn, MAX_ACTION_CHARS, is_action_char};
use crate::json::{Json, MAX_DEPTH};
use crate::meter::Meter;
use crate::pattern::Glob;
use crate::text::{excerpt, spelling_advice};

const MAX_RULES: usize = 2000;
const KEYS: [&str; 8] =
    ["allow", "ask", "deny", "otherwise", "budgets", "pins", "accept", "$schema"];
const A_RULE: &str = "a rule such as \"fs.read(/srv/**)\" or {\"action\": …, \"args\": …}";

impl Scope {
    pub fn parse(source: Json) -> Result<Self, ScopeError> {
        let site = Site::root(&source);
        site.only_keys("an object such as {\"allow\": […]}", "key", &KEYS)?;
        let otherwise =
            match site.get("otherwise").map(|site| site.word(&["deny", "ask"])).transpose()? {
                Some("ask") => Verdict::Ask,
                _ => Verdict::Deny,
            };
        let (mut reader, meter) = (RuleReader { rules_read: 0 }, Meter::quick());
        let allow = reader.list(site.get("allow"))?;
        let ask = reader.list(site.get("ask"))?;
        let deny = reader.list(site.get("deny"))?;
        let budgets = reader.each(site.get("budgets"), "a list of budgets", |_, site| {
            let budget = parse_budget(site)?;
            require_same_spelling(&budget, allow.iter().chain(&ask), site, &meter).map(|()| budget)
        })?;
        let pins = reader.each(site.get("pins"), "a list of pins", |_, site| parse_pin(site))?;
        reader.each(site.get("accept"), "a list of accepted findings", |_, site| {
            check_acceptance(site)
        })?;
        site.get("$schema").map(|site| site.text("the path or URL of a schema")).transpose()?;
        let mut line_arguments = Vec::new();
        allow
            .iter()
            .chain(&ask)
            .chain(&deny)
            .chain(budgets.iter().map(|budget| &budget.rule))
            .for_each(|rule| rule.add_line_arguments(&mut line_arguments));
        let [allow, ask, deny] = [allow, ask, deny].map(Rules::new);
        Ok(Self {
            source: source.to_string().into(),
            allow,
            ask,
            deny,
            otherwise,
            budgets,
            pins,
            line_arguments,
        })
    }
}

struct RuleReader {
    rules_read: usize,
}

impl RuleReader {
    fn list(&mut self, site: Option<Site>) -> Result<Vec<Rule>, ScopeError> {
        self.each(site, "a list of rules", |reader, site| {
            Ok(Rule { text: text_of(site.value), ..reader.rule(site)? })
        })
    }

    /// Reads a list whose items count toward the limit.
    fn each<T>(
        &mut self,
        site: Option<Site>,
        wanted: &str,
        read: impl Fn(&mut Self, &Site) -> Result<T, ScopeError>,
    ) -> Result<Vec<T>, ScopeError> {
        let Some(site) = site else { return Ok(Vec::new()) };
        let counted = |site: Site| {
            self.rules_read += 1;
            if self.rules_read > MAX_RULES {
                return Err(site.error(
                    "a scope holds 2,000 rules at most, with its exceptions, budgets and pins; join some with `*`",
                ));
            }
            read(self, &site)
        };
        site.items(wanted)?.map(counted).collect()
    }

    fn rule(&mut self, site: &Site) -> Result<Rule, ScopeError> {
        if let Json::String(text) = site.value {
            return short_rule(text).map_err(|problem| site.error(problem));
        }
        site.only_keys(A_RULE, "key", &["action", "args", "other_args", "rule", "except"])?;
        match (site.get("rule"), site.get("action")) {
            (Some(inner), None) => {
                site.only_keys(A_RULE, "key beside `rule`:", &["rule", "except"])?;
                let mut rule = self.rule(&inner)?;
                rule.label.get_or_insert_with(|| text_of(inner.value));
                rule.exceptions.extend(self.list(site.get("except"))?);
                Ok(rule)
            }
            (None, Some(_)) if site.get("except").is_some() => Err(site.error(
                "`except` stands beside `rule`: write {\"rule\": {\"action\": …}, \"except\": […]}",
            )),
            (None, Some(action)) => long_rule(site, &action),
            _ => Err(site.error("a rule object has either `action` or `rule`")),
        }
    }
}

fn text_of(rule: &Json) -> String {
    rule.as_str().map_or_else(|| rule.to_string(), str::to_owned)
}

/// `action` or `action(pattern)`.
fn short_rule(text: &str) -> Result<Rule, String> {
    let Some((action, rest)) = text.split_once('(') else { return bare_rule(text) };
    let pattern =
        rest.strip_suffix(')').ok_or("the pattern is not closed; end the rule with `)`")?;
    let built_in =
        BuiltIn::named(action).filter(|built_in| built_in.name() == action).ok_or_else(|| {
            let advice = spelling_advice(action, &BuiltIn::ALL.map(BuiltIn::name));
            format!(
                "`{}` takes `args`, not a pattern, as it is not a built-in action; {advice}",
                excerpt(action)
            )
        })?;
    if pattern.is_empty() {
        return Err(format!("the pattern is empty; write `{action}` alone to match any arguments"));
    }
    let operator = pattern_operator(built_in, pattern)?;
    let mut args = Arguments::default();
    let text = format!("`{pattern}`");
    args.insert(
        built_in.subject(),
        Constraint { operators: vec![operator], text, ..Constraint::default() },
    );
    if built_in == BuiltIn::Fetch {
        args.insert(
            "method",
            Constraint { optional: true, is_free: true, ..Constraint::default() },
        );
    }
    Ok(Rule { args: Some(args), ..bare_rule(action)? })
}

pub(super) fn long_rule(site: &Site, action: &Site) -> Result<Rule, ScopeError> {
    let name = action.text("an action's name")?;
    if name.contains('(') {
        return Err(action
            .error("a pattern does not go in `action`; use `args`, or write a rule as a string"));
    }
    let mut rule = bare_rule(name).map_err(|problem| action.error(problem))?;
    let other_args =
        site.get("other_args").map(|site| site.word(&["allow", "deny"])).transpose()?;
    rule.allows_other_args = other_args == Some("allow");
    if other_args == Some("deny") {
        rule.args = Some(Arguments::default());
    }
    if let Some(args) = site.get("args") {
        let mut named = Arguments::default();
        for (name, site) in args.members("an object of arguments")? {
            named.insert(argument_name(name, &site)?, parse_constraint(&site)?);
        }
        rule.args = Some(named);
    }
    Ok(rule)
}

pub(super) fn argument_name<'a>(name: &'a str, site: &Site) -> Result<&'a str, ScopeError> {
    if name.split('.').any(str::is_empty) || name.split('.').count() > MAX_DEPTH {
        return Err(site.error("an argument's name is 1 to 64 keys joined by single dots"));
    }
    Ok(name)
}

pub(super) fn bare_rule(action: &str) -> Result<Rule, String> {
    if !(1..=MAX_ACTION_CHARS).contains(&action.len())
        || !action.chars().all(|c| c == '*' || is_action_char(c))
    {
        return Err(format!(
            "`{}` is not an action: use 1 to 200 of A-Z a-z 0-9 _ . : / - and `*`",
            excerpt(action)
        ));
    }
    let action = Glob::new(action);
    Ok(Rule {
        text: String::new(),
        label: None,
        folded_action: action.folded(),
        action,
        args: None,
        allows_other_args: false,
        exceptions: Vec::new(),
    })
}
