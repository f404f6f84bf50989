//! Lets a directory stand for a project's own, as a git worktree does, or another name of it.
//!
//! The caller reports one in `resolved`, as `{"/srv/shop-fix/": "project:/srv/shop"}`. A passport
//! then grants a path in it as it grants the same path in the project. Whatever restricts holds for
//! both paths, and the policy and the ceiling must grant both.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::resource::{PROJECT_PREFIX, normalized_path};
use crate::Request;
use crate::action::BuiltInAction;
use crate::language::{Change, Language};
use crate::meter::WorkMeter;
use crate::pattern::PathSegments;
use crate::request::RuleRequirement;
use crate::request::listings::Listings;
use crate::request::paths::ResolvedPath;
use crate::scope::{Effect, EffectTarget};

#[derive(Default)]
pub(super) struct ProjectDirs(Vec<ProjectDir>);

struct ProjectDir {
    path: String,
    project: String,
    is_link: bool,
}

impl ProjectDirs {
    /// Returns the directories, and the rest of `resolved`, which are the symbolic links.
    pub fn split<'a>(
        request: &'a Request,
        language: Language,
        meter: &WorkMeter,
    ) -> (Self, Cow<'a, BTreeMap<String, String>>) {
        let mut dirs = Self::default();
        let mut rest = Cow::Borrowed(&request.resolved);
        for (key, target) in request.resolved.iter().filter(|_| language.has(Change::ProjectDirs)) {
            let project = target.strip_prefix(PROJECT_PREFIX).and_then(normalized_path);
            let Some((project, path)) = project.and_then(|own| Some((own, normalized_path(key)?)))
            else {
                continue;
            };
            let is_link = request.resolved.iter().any(|(link, target)| {
                meter.scan(link.len())
                    && target.starts_with('/')
                    && normalized_path(link).as_ref() == Some(&path)
            });
            if meter.ran_out() {
                break;
            }
            dirs.0.push(ProjectDir { path, project, is_link });
            rest.to_mut().remove(key);
        }
        (dirs, rest)
    }

    /// Adds, for each effect on a file in one of the directories, the same effect in the project.
    pub fn add_counterparts(
        &self,
        effects: &mut Vec<Effect>,
        listings: &mut Listings,
        meter: &WorkMeter,
    ) {
        let mut counterparts = Vec::new();
        for effect in effects.iter_mut().take_while(|_| !self.0.is_empty() && !meter.ran_out()) {
            let EffectTarget::File(ResolvedPath::Known(path), extent) = &effect.target else {
                continue;
            };
            let is_write = effect.built_in() == Some(BuiltInAction::Write);
            let Some(counterpart) = self.counterpart(path, is_write, meter) else { continue };
            let counterpart = listings.share(path, counterpart, meter);
            counterparts.push(Effect {
                action: effect.action.clone(),
                args: effect.args.clone(),
                target: EffectTarget::File(ResolvedPath::Known(counterpart), *extent),
                need: effect.need,
                quote: effect.quote.clone(),
                weight: std::mem::take(&mut effect.weight),
            });
            if effect.need == RuleRequirement::Grant {
                effect.need = RuleRequirement::OuterGrant;
            }
        }
        effects.append(&mut counterparts);
    }

    fn counterpart(
        &self,
        path: &PathSegments,
        is_write: bool,
        meter: &WorkMeter,
    ) -> Option<PathSegments> {
        let holding = self.0.iter().filter(|dir| meter.scan(dir.path.len())).filter_map(|dir| {
            let rest = path.text().strip_prefix(&dir.path)?;
            // A link itself is a file of the directory that it stands in.
            let is_within =
                rest.starts_with('/') || (rest.is_empty() && !(is_write && dir.is_link));
            is_within.then_some((dir, rest))
        });
        let (dir, rest) = holding.min_by_key(|(_, rest)| rest.len())?;
        meter.spend(32 + dir.project.len() + rest.len());
        Some(PathSegments::new(dir.project.split('/').chain(rest.split('/'))))
    }
}
