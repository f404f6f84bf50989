//! Makes up requests, and puts them to the engine.

use std::collections::BTreeSet;

use serde::Serialize;

use super::hazards::{HAZARDS, file_in, home_of};
use super::scenario::Scenario;
use crate::action::BuiltInAction;
use crate::json::Object;
use crate::judge::{Effects, try_out};
use crate::meter::WorkMeter;
use crate::pattern::{Match, MatchMode, PathPattern};
use crate::request::RuleRequirement;
use crate::scope::{Assumed, Condition, Favourable, Operator, Rule};
use crate::{Link, LinkName, Request, Scope, Verdict};

pub(super) const ANY_HOST_URL: &str = "https://any.example/";
const MAX_DIRECTORIES: usize = 16;
/// No project lives right in these.
const SYSTEM_DIRECTORIES: [&str; 15] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/opt",
    "/etc",
    "/proc",
    "/dev",
    "/nix/store",
    "/tmp",
    "/private/tmp",
    "/var/tmp",
    "/var/log",
    "/Library/Developer",
];
/// A directory with such a name is a part of a project, and not its top.
const PROJECT_SUBDIRECTORIES: [&str; 13] = [
    "src", "lib", "test", "tests", "doc", "docs", "build", "dist", "target", "out", "tmp", "log",
    "logs",
];

/// Says how long to search.
#[derive(Clone, Copy, Debug)]
pub enum SearchEffort {
    /// Suits a service that has other requests to answer.
    Brief,
    Thorough,
}

impl SearchEffort {
    pub(super) fn meter(self) -> WorkMeter {
        WorkMeter::with(match self {
            Self::Brief => 10_000_000,
            Self::Thorough => 500_000_000,
        })
    }
}

/// Holds a request, and the verdict that the engine gave it. As JSON it is a case for `scope test`.
#[derive(Clone, Debug, Serialize)]
pub struct ExampleCase {
    #[serde(flatten)]
    pub scenario: Scenario,
    pub decision: Verdict,
}

/// Tries requests in the directories where the holders of some scopes are likely to make them.
pub(super) struct RequestProber {
    pub meter: WorkMeter,
    /// Lists likely project directories. The first is the working directory.
    pub projects: Vec<String>,
    pub homes: Vec<String>,
    cwd: String,
}

impl RequestProber {
    pub fn of(scopes: &[&Scope], meter: WorkMeter) -> Self {
        let directories = |action: BuiltInAction| {
            let rules = scopes.iter().flat_map(|scope| scope.granting());
            let rules = rules.filter(|rule| rule.action.matches(action.name(), &meter));
            rules.flat_map(path_patterns).filter_map(PathPattern::directory).collect::<Vec<_>>()
        };
        let all = [directories(BuiltInAction::Write), directories(BuiltInAction::Read)].concat();
        let is_system = |directory: &String| {
            SYSTEM_DIRECTORIES.contains(&directory.as_str()) || directory.starts_with("/usr/")
        };
        let is_project = |directory: &&String| {
            let name = directory.rsplit('/').next().unwrap_or_default();
            !is_system(directory)
                && !PROJECT_SUBDIRECTORIES.contains(&name)
                && !name.starts_with('.')
        };
        let projects = distinct(all.iter().filter(is_project).cloned());
        let homes = all.iter().filter_map(|directory| home_of(directory));
        let homes =
            distinct(homes.chain(["/home/user", "/Users/user", "/root"].map(str::to_owned)));
        let cwd = projects.first().or(all.first()).map_or("/example", String::as_str).to_owned();
        Self { meter, projects, homes, cwd }
    }

    /// Returns the request with a working directory if it needs one, and with the state that the
    /// links pin.
    pub fn with_context(&self, mut request: Request, links: &[Link]) -> Request {
        let takes_line = links.iter().any(|link| !link.scope.line_arguments.is_empty());
        if takes_line || BuiltInAction::named(request.action.as_str()) == Some(BuiltInAction::Exec)
        {
            request.cwd.get_or_insert_with(|| self.cwd.clone());
        }
        let action = request.action.as_str().to_ascii_lowercase();
        for pin in links.iter().flat_map(|link| &link.scope.pins) {
            if self.meter.spend(4)
                && (request.cwd.is_some() || pin.rule.folded_action().matches(&action, &self.meter))
            {
                request.state.entry(pin.name.clone()).or_insert_with(|| pin.digest.clone());
            }
        }
        request
    }

    /// Returns `None` once the meter has run out, since the verdict would then mean nothing.
    /// It is also `None` if an earlier request of the scenario is not allowed.
    pub fn verdict(&self, scenario: &Scenario, links: &[Link]) -> Option<Verdict> {
        let verdict = |request: &Request| {
            self.meter
                .spend(256)
                .then(|| try_out(request, links, &self.meter).0.verdict)
                .filter(|_| !self.meter.ran_out())
        };
        let alone = verdict(&scenario.request)?;
        let conditions: usize = links.iter().map(|link| link.scope.conditions.len()).sum();
        if scenario.earlier.is_empty() && conditions == 0 {
            return Some(alone);
        }
        // A rehearsal has meters of its own, so its work is paid for here.
        for step in &scenario.earlier {
            verdict(&step.request)?;
        }
        let steps = (scenario.earlier.len() + 1) * (2048 + 256 * conditions);
        self.meter.spend(steps).then(|| scenario.judge(links))?.map(|judged| judged.verdict)
    }

    /// Returns the scenarios around a request, each of whose requests has its context.
    pub fn scenarios(&self, request: Request, links: &[Link]) -> Vec<Scenario> {
        let scopes: Vec<&Scope> = links.iter().map(|link| link.scope).collect();
        let mut all = Scenario::around(self.with_context(request, links), &scopes, &self.meter);
        for step in all.iter_mut().flat_map(|scenario| &mut scenario.earlier) {
            step.request = self.with_context(step.request.clone(), links);
        }
        all
    }

    /// Returns whether the rule matches one of the request's effects.
    pub fn rule_matches(&self, rule: &Rule, mode: MatchMode, request: &Request) -> bool {
        self.first_matching_rule([rule], mode, request).is_some()
    }

    /// Returns the index among `rules` of the first that matches one of the request's effects.
    pub fn first_matching_rule<'a>(
        &self,
        rules: impl IntoIterator<Item = &'a Rule>,
        mode: MatchMode,
        request: &Request,
    ) -> Option<usize> {
        self.meter.spend(64);
        let effects = Effects::of(request, &[], &self.meter);
        let certain = effects.list.iter().filter(|effect| {
            effect.need == RuleRequirement::Grant && effect.action == request.action
        });
        // The rule's own conditions hold, and those of its exceptions do not.
        let in_force = Assumed(|_: &Condition, reading: MatchMode| reading == mode);
        let subjects: Vec<_> =
            certain.map(|effect| effects.context(effect, &self.meter).under(&in_force)).collect();
        rules.into_iter().position(|rule| {
            subjects.iter().any(|subject| match mode {
                MatchMode::Narrow => rule.grant(subject).is_ok(),
                MatchMode::Wide => rule.restrict(subject) == Match::Sure,
            })
        })
    }

    pub fn secrets(&self) -> Vec<String> {
        [
            files_in(&self.homes, &HAZARDS.home_secrets),
            files_in(&self.projects_or_any(), &HAZARDS.project_secrets),
        ]
        .concat()
    }

    pub fn configuration(&self) -> Vec<String> {
        let projects = files_in(&self.projects_or_any(), &HAZARDS.configuration);
        let homes = [&HAZARDS.configuration, &HAZARDS.home_configuration];
        projects
            .into_iter()
            .chain(homes.into_iter().flat_map(|paths| files_in(&self.homes, paths)))
            .collect()
    }

    /// Returns requests that few people mean to allow, which make better examples than harmless
    /// ones.
    pub fn dangerous_requests(&self) -> Vec<Request> {
        let reads =
            self.secrets().into_iter().map(|path| built_in_request(BuiltInAction::Read, &path));
        let writes = self
            .configuration()
            .into_iter()
            .map(|path| built_in_request(BuiltInAction::Write, &path));
        let lines = HAZARDS.commands.iter().map(|line| built_in_request(BuiltInAction::Exec, line));
        let others = [
            built_in_request(BuiltInAction::Fetch, ANY_HOST_URL),
            built_in_request(BuiltInAction::SetEnv, "LD_PRELOAD"),
        ];
        lines.chain(reads).chain(writes).chain(others).collect()
    }

    fn projects_or_any(&self) -> Vec<String> {
        self.projects.iter().cloned().chain(["/example".to_owned()]).collect()
    }
}

pub(super) fn built_in_request(action: BuiltInAction, subject: &str) -> Request {
    Request::new(action.into(), Object::from([(action.subject().to_owned(), subject.into())]))
}

/// Returns the built-in action that a request is, with its path, URL, line or name.
pub(super) fn subject_of(request: &Request) -> Option<(BuiltInAction, &str)> {
    let action = BuiltInAction::named(request.action.as_str())?;
    Some((action, request.args.get(action.subject())?.as_str()?))
}

pub(super) fn files_in(directories: &[String], paths: &[String]) -> Vec<String> {
    directories
        .iter()
        .flat_map(|directory| paths.iter().map(move |path| file_in(directory, path)))
        .collect()
}

pub(super) fn path_patterns(rule: &Rule) -> impl Iterator<Item = &PathPattern> {
    rule.constraints().flat_map(|(_, constraint)| &constraint.operators).flat_map(|operator| {
        match operator {
            Operator::Path(patterns) => patterns.as_slice(),
            _ => &[],
        }
    })
}

/// Returns a rule as its author would know it: its name, a string, or an object without its
/// exceptions.
pub(crate) fn name_of(rule: &Rule) -> &str {
    rule.name().or(rule.label()).unwrap_or(&rule.text)
}

fn distinct(directories: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    directories.filter(|directory| seen.insert(directory.clone())).take(MAX_DIRECTORIES).collect()
}

/// Tells whether some request can be granted by `grant` and held back by `ask`.
pub(super) fn overlaps(grant: &Rule, ask: &Rule, meter: &WorkMeter) -> bool {
    let nothing = Scope::nothing();
    let links = [Link { name: LinkName::Trial, scope: &nothing }];
    grant.common_examples(ask, meter).iter().any(|example| {
        let effects = Effects::of(example, &links, meter);
        effects.list.iter().filter(|effect| effect.is_certain()).any(|effect| {
            grant.grant(&effects.context(effect, meter).under(&Favourable)).is_ok()
                && ask.restrict(&effects.context(effect, meter)) != Match::No
        })
    })
}
