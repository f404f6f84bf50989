//! Offers the repository or directory that a file is in, or failing that the file alone.

use std::sync::LazyLock;

use super::super::super::hazards::home_of;
use super::super::commands::is_among;
use super::super::paths::{PathTree, protective_denials};
use super::{Candidate, Draft, words};
use crate::action::BuiltInAction;
use crate::json::Json;
use crate::judge::Effects;
use crate::pattern::{Match, wildcard};
use crate::scope::{EffectTarget, MatchContext};
use crate::{Link, LinkName, ReasonCode, Request, Scope};

/// These directories of a home hold a person's own things, and not one project's.
const PERSONAL_DIRECTORIES: &str = "documents desktop downloads pictures photos movies videos music \
    public dropbox onedrive applications mail";
/// Like the dot directories, these hold programs and their settings.
const SETTINGS_DIRECTORIES: &str = "library appdata bin snap";
/// What is written below these is run or obeyed by the whole machine.
const SYSTEM_DIRECTORIES: &str =
    "etc usr bin sbin lib lib64 boot dev proc sys run private/etc Library System Applications";
const TEMPORARY_DIRECTORIES: [&str; 3] = ["/tmp", "/var/tmp", "/private/tmp"];

static PROTECTED: LazyLock<Option<Scope>> = LazyLock::new(|| {
    Scope::parse(Json::object([("deny", Json::Array(protective_denials()))])).ok()
});

/// Returns the ways to answer for a file, widest first.
pub(super) fn candidates(
    asked: &MatchContext,
    all: &Effects,
    request: &Request,
    scope: &Scope,
) -> Vec<Candidate> {
    find_candidates(asked, all, request, scope).unwrap_or_default()
}

fn find_candidates(
    asked: &MatchContext,
    all: &Effects,
    request: &Request,
    scope: &Scope,
) -> Option<Vec<Candidate>> {
    let EffectTarget::File(location, extent) = &asked.effect.target else { return None };
    let path = location.known()?;
    let action = asked.built_in?;
    let is_write = action == BuiltInAction::Write;
    let mut protected = PROTECTED.as_ref()?.deny.matching(asked);
    if protected.any(|rule| rule.restrict(asked) == Match::Sure)
        || (is_write && deletes(asked, all))
    {
        return None;
    }
    // This refuses the names of secrets, and searches of a home.
    let mut tree = PathTree::default();
    tree.add(path, extent.reaches_below(), request.home.as_deref()).ok()?;

    let fixed = wildcard::fixed_start(path.text());
    let (fixed, is_search) = fixed.strip_suffix("/**").map_or((fixed, false), |dir| (dir, true));
    let is_many = is_search || path.is_set();
    let (parent, name) = fixed.rsplit_once('/')?;
    let home = request.home.as_deref().map(|home| home.trim_end_matches('/').to_owned());
    let home = home.filter(|home| is_within(fixed, home)).or_else(|| home_of(fixed));
    let in_home = home.as_deref().and_then(|home| fixed.get(home.len() + 1..));
    let top = in_home.and_then(|rest| rest.split('/').next()).unwrap_or_default().to_lowercase();
    let is_settings = top.starts_with('.') || is_among(SETTINGS_DIRECTORIES, &top);
    let is_system = SYSTEM_DIRECTORIES.split(' ').any(|dir| is_within(fixed, &format!("/{dir}")));
    if is_write && (is_settings || is_system || tree.is_shared(fixed)) {
        return None;
    }

    let workspace = workspace_of(request, scope).unwrap_or_default();
    // A name without a dot is mostly a directory, and a rule for all below a file costs nothing.
    let is_directory = is_many
        || extent.reaches_below()
        || (!is_write && asked.effect.quote.as_deref().is_some_and(|text| text.starts_with("cd ")))
        || !(name.contains('.') || name.starts_with(char::is_uppercase) && name.ends_with("file"));
    let own_directory = if is_directory { fixed } else { parent };
    let is_personal = is_among(PERSONAL_DIRECTORIES, &top);
    let repository = fixed.split_once("/.git/").map(|(top, _)| top);
    let repository = repository.or_else(|| sibling_of(workspace, own_directory, home.as_deref()));
    let may_be_whole = |directory: &&str| {
        let is_top = in_home.is_some() && depth(directory) <= home.as_deref().map_or(0, depth) + 1;
        let holds_much = tree.is_shared(directory)
            || depth(directory) < 2
            || TEMPORARY_DIRECTORIES.contains(directory)
            || (is_personal && is_top);
        let holds_projects = is_within(workspace, directory) && workspace != *directory;
        !(is_settings || holds_much || (holds_projects && (is_write || !is_many)))
    };
    let package = package_of(fixed).filter(|_| is_settings);
    let whole = repository.into_iter().chain([own_directory]).filter(may_be_whole).chain(package);
    let mut candidates: Vec<Candidate> =
        whole.map(|directory| whole_directory(directory, is_write, fixed, scope)).collect();
    // A rule for a directory's name also grants a search of all below it.
    let is_file = name.trim_start_matches('.').contains('.') && !tree.is_shared(fixed);
    let is_single = is_file || (is_system && depth(fixed) > 1 && !extent.reaches_below());
    let lists_projects =
        !is_write && is_within(workspace, fixed) && !is_personal && !tree.is_shared(fixed);
    if !is_many && (is_single || lists_projects) {
        candidates.push(vec![Draft::of(format!("{}({})", action.name(), escaped(fixed)))]);
    }
    Some(candidates)
}

/// Tells whether the command that writes this file removes it.
fn deletes(asked: &MatchContext, all: &Effects) -> bool {
    all.list.iter().any(|effect| match &effect.target {
        EffectTarget::Command(command) if effect.quote == asked.effect.quote => {
            is_among(words::DELETING_PROGRAMS, &command.program)
                || command.words.iter().any(|word| is_among("clean rm remove", &word.text))
        }
        _ => false,
    })
}

/// Returns rules for all in a directory. Whoever may write there may read there.
fn whole_directory(directory: &str, is_write: bool, asked: &str, scope: &Scope) -> Candidate {
    let pattern = escaped(directory);
    let rule = |action: &str, guarded: &[&str]| {
        let is_open = |name: &&&str| !denies(scope, action, &format!("{directory}/{name}"));
        let except =
            guarded.iter().filter(is_open).map(|name| format!("{action}(**/{name})").into());
        Draft { except: except.collect(), ..Draft::of(format!("{action}({pattern}/**)")) }
    };
    let read = rule("fs.read", &[".env", ".env.local", ".env.production"]);
    if !is_write {
        return vec![read];
    }
    let mut write = rule("fs.write", &[".env", ".git/config", ".git/hooks/*", ".claude/settings*"]);
    // Writing the directory itself is removing or moving it.
    write.except.extend((asked != directory).then(|| format!("fs.write({pattern})").into()));
    vec![write, read]
}

fn denies(scope: &Scope, action: &str, path: &str) -> bool {
    let Ok(action) = action.to_owned().try_into() else { return false };
    let request = Request::new(action, [("path".to_owned(), path.into())].into());
    let reasons = crate::judge(&request, &[Link { name: LinkName::Trial, scope }]).reasons;
    reasons.iter().any(|reason| reason.code == ReasonCode::DeniedByRule)
}

/// Returns the top of the project that the request is made in: the highest directory above `cwd`
/// that the scope reads whole. A worktree in a dot directory counts as its repository.
fn workspace_of<'a>(request: &'a Request, scope: &Scope) -> Option<&'a str> {
    let cwd = request.cwd.as_deref()?.trim_end_matches('/');
    let is_read_whole = |directory: &&str| {
        let text = format!("fs.read({}/**)", escaped(directory));
        depth(directory) > 1 && scope.allow.iter().any(|rule| *rule.text == text)
    };
    let mut above = cwd.match_indices('/').filter_map(|(end, _)| cwd.get(..end));
    let top = above.find(is_read_whole).unwrap_or(cwd);
    Some(top.split_once("/.").map_or(top, |(repository, _)| repository))
}

/// Returns the directory above `directory` that is as deep as the workspace, if the two lie side by
/// side or in one directory of projects.
fn sibling_of<'a>(workspace: &str, directory: &'a str, home: Option<&str>) -> Option<&'a str> {
    let shared = workspace.split('/').zip(directory.split('/')).take_while(|(a, b)| a == b).count();
    let is_near = shared >= depth(workspace) || shared > home.map_or(1, depth) + 1;
    let end = directory.match_indices('/').nth(depth(workspace)).map(|(end, _)| end);
    directory.get(..end?).filter(|_| is_near)
}

/// Returns the directory of the installed package that a file belongs to.
fn package_of(path: &str) -> Option<&str> {
    let (_, rest) = path.split_once("/node_modules/")?;
    let names = 1 + usize::from(rest.starts_with('@'));
    let length = rest.match_indices('/').nth(names - 1).map_or(rest.len(), |(end, _)| end);
    path.get(..path.len() - rest.len() + length)
}

fn depth(path: &str) -> usize {
    path.matches('/').count()
}

fn is_within(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn escaped(path: &str) -> String {
    path.replace('*', r"\*")
}
