//! Reads and runs a file of cases, for `procura scope test --cases`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::TimeDelta;
use procura_client::{Json, Verdict};
use procura_engine::advice::DEFAULT_CASE_TIME;
use procura_engine::json::Object;
use procura_engine::state::{Account, Rehearsal};
use procura_engine::text::{excerpt, plain};
use procura_engine::time::{self, Time};
use procura_engine::{Judgement, Link, Request};
use procura_files as files;

use super::test::reason_line;
use crate::output::{self, Exit, Output};
use crate::values;

const CASE_KEYS: &str = "; a case may also have `name`, `sequence`, `at`, `outcome`, `approved`, `rule_name` and `earlier`";

struct Case {
    name: Option<String>,
    /// Cases with the same one share their budgets and history.
    sequence: Option<String>,
    /// These must be allowed first.
    earlier: Vec<Step>,
    step: Step,
    decision: Verdict,
    /// One of the reasons must come from the rule with this name.
    rule_name: Option<String>,
}

/// Holds a request, with when it is made and what comes of it.
struct Step {
    request: Request,
    at: Option<Moment>,
    /// If the answer is `ask`, a human says yes.
    is_approved: bool,
    /// Says whether it went well, if that is reported.
    outcome: Option<bool>,
}

enum Moment {
    Exactly(Time),
    /// It is this long after the step before.
    Later(TimeDelta),
}

#[derive(Default)]
struct Sequence {
    rehearsal: Rehearsal,
    time: Option<Time>,
}

/// Nothing of this machine is added to a case, not even the time, so it comes out the same
/// everywhere.
pub fn run_cases(path: &Path, links: &[Link], output: Output) -> Result<Exit> {
    let cases = files::read_json_lines(path, "case", |line| Case::read(line.parse()?))?;
    let mut sequences = HashMap::<&str, Sequence>::new();
    let mut failures = Vec::new();
    let mut lines = Vec::new();
    for (line, case) in &cases {
        let mut alone = Sequence::default();
        let sequence = match &case.sequence {
            Some(name) => sequences.entry(name.as_str()).or_default(),
            None => &mut alone,
        };
        let found = case.run(sequence, links);
        let found = found.with_context(|| format!("{}, line {line}", path.display()))?;
        if let Some((problem, judgement)) = found {
            let shown =
                case.name.clone().unwrap_or_else(|| excerpt(&case.step.request.to_string()));
            lines.push(format!("{}:{line}: {problem}: {shown}", path.display()));
            lines.extend(judgement.reasons.iter().map(reason_line));
            failures.push(serde_json::json!({
                "line": line,
                "name": case.name,
                "sequence": case.sequence,
                "problem": problem,
                "expected": case.decision,
                "decision": judgement.verdict,
                "reasons": judgement.reasons,
            }));
        }
    }
    let passed = cases.len() - failures.len();
    lines.push(format!(
        "{passed} of {} passed.",
        output::count(cases.len() as u64, "case", "cases")
    ));
    output.result(&serde_json::json!({"passed": passed, "failures": failures}), lines)?;
    Ok(Exit::refused_if(!failures.is_empty()))
}

impl Case {
    fn read(case: Json) -> Result<Self> {
        let Json::Object(mut case) = case else {
            bail!(
                "expected an object such as {{\"action\": …, \"args\": …, \"decision\": \"deny\"}}"
            );
        };
        let decision = case.remove("decision").and_then(|word| values::word(word.as_str()?).ok());
        let decision = decision.context("give `decision`, as \"allow\", \"ask\" or \"deny\"")?;
        let earlier = match take(&mut case, "earlier") {
            None => Vec::new(),
            Some(Json::Array(steps)) => steps,
            Some(_) => bail!("`earlier` is a list of requests"),
        };
        let earlier = earlier.into_iter().enumerate().map(|(at, step)| match step {
            Json::Object(step) => Step::read(step).with_context(|| format!("earlier[{at}]")),
            _ => Err(anyhow!("`earlier` is a list of requests")),
        });
        let mut text = |key| take(&mut case, key).map(|value| plain(&value));
        let name = text("name");
        let sequence = text("sequence").map(|name| name.trim().to_owned());
        let rule_name = text("rule_name");
        let earlier = earlier.collect::<Result<_>>()?;
        Ok(Self { name, sequence, earlier, step: Step::read(case)?, decision, rule_name })
    }

    /// Returns what is wrong and the judgement that shows it, unless the case passes.
    fn run(&self, sequence: &mut Sequence, links: &[Link]) -> Result<Option<(String, Judgement)>> {
        for (at, step) in self.earlier.iter().enumerate() {
            let judgement = sequence.take(step, links)?;
            if !step.goes_ahead(judgement.verdict) {
                let problem =
                    format!("earlier[{at}] must be allowed, and got {}", judgement.verdict);
                return Ok(Some((problem, judgement)));
            }
        }
        let judgement = sequence.take(&self.step, links)?;
        let is_cited = |name: &&String| {
            judgement.reasons.iter().any(|reason| reason.rule_name.as_ref() == Some(*name))
        };
        let problem = if judgement.verdict == self.decision {
            let missed = self.rule_name.as_ref().filter(|name| !is_cited(name));
            missed.map(|name| {
                format!("got {}, but not by the rule `{}`", self.decision, excerpt(name))
            })
        } else {
            Some(format!("expected {}, got {}", self.decision, judgement.verdict))
        };
        Ok(problem.map(|problem| (problem, judgement)))
    }
}

impl Step {
    fn read(mut step: Object) -> Result<Self> {
        let at = take(&mut step, "at").map(|text| Moment::read(&plain(&text))).transpose()?;
        let is_approved = match take(&mut step, "approved") {
            None => false,
            Some(Json::Bool(is_approved)) => is_approved,
            Some(_) => bail!("give `approved` as true or false"),
        };
        let outcome = take(&mut step, "outcome").map(|word| plain(&word).trim().to_lowercase());
        let outcome = match outcome.as_deref() {
            None => None,
            Some("ok") => Some(true),
            Some("error") => Some(false),
            Some(_) => bail!("give `outcome` as \"ok\" or \"error\""),
        };
        let request = serde_json::from_str(&Json::Object(step).to_string()).map_err(|error| {
            let cause = procura_types::json::without_position(&error);
            let others = if cause.starts_with("unknown field") { CASE_KEYS } else { "" };
            anyhow!("{cause}{others}")
        })?;
        Ok(Self { request, at, is_approved, outcome })
    }

    fn goes_ahead(&self, verdict: Verdict) -> bool {
        verdict == Verdict::Allow || (verdict == Verdict::Ask && self.is_approved)
    }
}

impl Moment {
    fn read(text: &str) -> Result<Self> {
        let moment = match text.trim().strip_prefix('+') {
            // In lower case `1M` is a minute, as it is in `within`.
            Some(gap) => values::seconds(&gap.trim().to_lowercase())
                .ok()
                .and_then(|seconds| TimeDelta::try_seconds(seconds.try_into().ok()?))
                .map(Self::Later),
            // `today` would give another result tomorrow, so the two readings must agree.
            None => procura_types::typed_time::parse(text, DEFAULT_CASE_TIME)
                .filter(|time| {
                    procura_types::typed_time::parse(text, Time::UNIX_EPOCH) == Some(*time)
                })
                .map(Self::Exactly),
        };
        moment.with_context(|| {
            format!(
                "`{}` is not a fixed time; write `at` as \"2026-03-02 09:00\" in UTC, \"2026-03-02 09:00 +01:00\", or \"+90m\" after the case before",
                excerpt(text)
            )
        })
    }
}

impl Sequence {
    /// Judges a step. One that goes ahead is charged and remembered, with its outcome.
    fn take(&mut self, step: &Step, links: &[Link]) -> Result<Judgement> {
        let last = self.time.unwrap_or(DEFAULT_CASE_TIME);
        let now = match step.at {
            None => last,
            Some(Moment::Exactly(time)) => time,
            Some(Moment::Later(gap)) => {
                last.checked_add_signed(gap).context("`at` is too far ahead; give a shorter gap")?
            }
        };
        ensure!(
            self.time.is_none() || now >= last,
            "`at` is before {}, the time of the case before; put a sequence in order, and give its first case an `at`",
            time::format(last)
        );
        self.time = Some(now);
        let check = self.rehearsal.check(&step.request, links, Account::default(), now);
        let judgement = check.judgement.clone();
        if step.goes_ahead(judgement.verdict) {
            let number = self.rehearsal.allow(check);
            if let Some(is_ok) = step.outcome {
                self.rehearsal.report(number, is_ok, now);
            }
        }
        Ok(judgement)
    }
}

/// Removes a member. Programs that write cases give `null` for one that they have no value for.
fn take(object: &mut Object, key: &str) -> Option<Json> {
    object.remove(key).filter(|value| *value != Json::Null)
}
