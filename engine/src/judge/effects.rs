//! Takes a request apart into its effects.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::project_dirs::ProjectDirs;
use crate::Request;
use crate::action::BuiltInAction;
use crate::json::Json;
use crate::language::Language;
use crate::meter::WorkMeter;
use crate::model::Link;
use crate::request::paths::PathResolver;
use crate::request::{PathExtent, RuleRequirement};
use crate::scope::{Effect, EffectArgs, EffectTarget, MatchContext};
use crate::shell::{self, ShellOperation};

/// Holds the effects of one request.
#[derive(Debug)]
pub(crate) struct Effects<'r> {
    place: PathResolver,
    language: Language,
    pub list: Vec<Effect<'r>>,
}

impl<'r> Effects<'r> {
    /// Finds the effects of `request`. `links` are asked only which arguments they take for shell
    /// lines, and which version of the language they were read in.
    pub fn of(request: &'r Request, links: &[Link], meter: &WorkMeter) -> Self {
        let language =
            links.iter().map(|link| link.scope.language).min().unwrap_or(Language::CURRENT);
        Self::in_language(request, links, language, meter)
    }

    pub fn in_language(
        request: &'r Request,
        links: &[Link],
        language: Language,
        meter: &WorkMeter,
    ) -> Self {
        let (project_dirs, symbolic_links) = ProjectDirs::split(request, language, meter);
        let mut place = PathResolver::of(request, &symbolic_links, language, meter);
        let locate = |path| place.locate(path, place.cwd.as_deref(), meter);
        let whole = |target, need| Effect {
            action: request.action.clone(),
            args: EffectArgs::as_given(&request.args),
            target,
            need,
            quote: None,
            weight: u64::from(need == RuleRequirement::Grant),
        };
        let built_in = BuiltInAction::named(request.action.as_str());
        let subject = built_in.and_then(|built_in| request.args.get(built_in.subject()));
        let mut list: Vec<Effect> = match (built_in, subject) {
            (Some(BuiltInAction::Read | BuiltInAction::Write), Some(Json::String(path))) => {
                locate(path)
                    .into_iter()
                    .enumerate()
                    .map(|(n, location)| Effect {
                        weight: u64::from(n == 0),
                        ..whole(location.into(), RuleRequirement::Grant)
                    })
                    .chain(
                        path.strip_suffix("**")
                            .filter(|above| above.ends_with('/'))
                            .into_iter()
                            .flat_map(locate)
                            .filter(|directory| directory.known().is_some())
                            .map(|directory| {
                                whole(
                                    EffectTarget::File(directory, PathExtent::Contents),
                                    RuleRequirement::NoRestriction,
                                )
                            }),
                    )
                    .collect()
            }
            (Some(BuiltInAction::Read | BuiltInAction::Write), Some(paths)) => {
                let mut targets =
                    paths.strings().into_iter().flat_map(locate).map(EffectTarget::from);
                vec![whole(
                    targets
                        .find(|target| matches!(target, EffectTarget::Malformed(_)))
                        .unwrap_or(EffectTarget::AsGiven),
                    RuleRequirement::Grant,
                )]
            }
            (Some(BuiltInAction::Exec), line) => {
                let steps =
                    line.and_then(Json::as_str).map_or_else(shell::unknown_effects, |line| {
                        shell::analyse(line, &place, language, meter)
                    });
                let is_other = |(name, _): &(&String, _)| *name != BuiltInAction::Exec.subject();
                let other_args = BTreeMap::from_iter(request.args.iter().filter(is_other));
                let cost = serde_json::to_vec(&other_args).map_or(usize::MAX, |text| text.len());
                let effects = steps.into_iter().take_while(|_| meter.spend(cost)).map(|step| {
                    Effect::of_step(step, &request.action, Cow::Borrowed(&request.args))
                });
                effects.chain([whole(EffectTarget::Line, RuleRequirement::NoSureDenial)]).collect()
            }
            _ => vec![whole(EffectTarget::AsGiven, RuleRequirement::Grant)],
        };

        let named = links.iter().flat_map(|link| link.scope.lines_in(request, meter));
        let mut lines: Vec<&str> = named
            .filter(|line| {
                built_in != Some(BuiltInAction::Exec)
                    || subject.and_then(Json::as_str) != Some(line)
            })
            .collect();
        lines.sort_unstable();
        lines.dedup();
        for step in lines.into_iter().flat_map(|line| shell::analyse(line, &place, language, meter))
        {
            // The rule that names the argument grants its commands.
            let is_command = matches!(
                step.operation,
                ShellOperation::Run(_) | ShellOperation::Unknown(BuiltInAction::Exec, _)
            );
            let effect = Effect::of_step(step, &BuiltInAction::Exec.into(), Cow::default());
            list.push(Effect {
                need: if is_command { RuleRequirement::NoRestriction } else { effect.need },
                ..effect
            });
        }
        project_dirs.add_counterparts(&mut list, &mut place.listings, meter);
        Self { place, language, list }
    }

    /// Prepares one of the effects for matching.
    pub fn context<'a>(&'a self, effect: &'a Effect, meter: &'a WorkMeter) -> MatchContext<'a> {
        MatchContext::new(effect, &self.place, self.language, meter)
    }
}

/// Returns the absolute paths, not yet folded, whose symbolic links the caller should report.
pub fn paths_named(request: &Request) -> Vec<String> {
    let meter = WorkMeter::new();
    let place = PathResolver::of(request, &request.resolved, Language::CURRENT, &meter);
    let Some(built_in) = BuiltInAction::named(request.action.as_str()) else { return Vec::new() };
    let texts =
        request.args.get(built_in.subject()).map(Json::strings).unwrap_or_default().into_iter();
    match built_in {
        BuiltInAction::Read | BuiltInAction::Write => texts
            .flat_map(|path| place.readings(path, place.cwd.as_deref(), &meter))
            .flatten()
            .collect(),
        BuiltInAction::Exec => {
            texts.flat_map(|line| shell::paths_named(line, &place, &meter)).collect()
        }
        BuiltInAction::Fetch | BuiltInAction::SetEnv => Vec::new(),
    }
}

/// Returns the keys of `listed` that could settle a shell line. Report its links first, since they
/// lead to more.
pub fn globs_named(request: &Request) -> Vec<String> {
    let meter = WorkMeter::new();
    let is_line = BuiltInAction::named(request.action.as_str()) == Some(BuiltInAction::Exec);
    let line = request.args.get(BuiltInAction::Exec.subject()).and_then(Json::as_str);
    let Some(line) = line.filter(|_| is_line) else { return Vec::new() };
    let place = PathResolver::of(request, &request.resolved, Language::CURRENT, &meter);
    shell::globs_named(line, &place, &meter).into_iter().collect()
}
