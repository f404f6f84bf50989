//! Resolves a path, as a request spells it, to the files that it may name.

use std::collections::BTreeMap;

use super::listings::Listings;
use crate::Request;
use crate::confinement::LEAVES_SANDBOX;
use crate::language::{Change, Language};
use crate::meter::WorkMeter;
use crate::pattern::{PathSegments, push_name, wildcard};

/// This is twice Linux's `PATH_MAX`, to leave room for a `cwd`.
const MAX_PATH_BYTES: usize = 8192;
const MAX_SPELLINGS: usize = 40;

/// Says what is known of a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ResolvedPath {
    Known(PathSegments),
    Unknown(&'static str),
    /// No file has this name.
    Invalid(&'static str),
}

impl ResolvedPath {
    pub fn known(&self) -> Option<&PathSegments> {
        if let Self::Known(path) = self { Some(path) } else { None }
    }
}

/// Resolves paths with a request's directories and the symbolic links that its caller reported.
#[derive(Clone, Debug, Default)]
pub(crate) struct PathResolver {
    pub cwd: Option<String>,
    pub home: Option<String>,
    pub listings: Listings,
    /// The caller has a loopback of its own, and asks for the machine's.
    pub leaves_sandbox: bool,
    /// Holds the targets by the folded path of their link.
    links: BTreeMap<String, Vec<String>>,
    /// A link whose place is unknown could lie on any path.
    has_stray_link: bool,
    doubts_file_urls: bool,
}

impl PathResolver {
    /// `links` are those of the request's `resolved` that are to be followed.
    pub fn of(
        request: &Request,
        links: &BTreeMap<String, String>,
        language: Language,
        meter: &WorkMeter,
    ) -> Self {
        let absolute = |dir: &Option<String>| dir.clone().filter(|dir| dir.starts_with('/'));
        let mut place =
            Self { cwd: absolute(&request.cwd), home: absolute(&request.home), ..Self::default() };
        place.doubts_file_urls = language.has(Change::FileUrls);
        place.listings = Listings(request.listed.clone());
        let (name, value) = LEAVES_SANDBOX;
        place.leaves_sandbox = request.state.get(name).is_some_and(|given| given == value);
        for (link, target) in links.iter().take_while(|_| !meter.ran_out()) {
            for spelling in place.readings(link, place.cwd.as_deref(), meter) {
                match spelling {
                    Ok(link) => place
                        .links
                        .entry(segments(&link).text().to_owned())
                        .or_default()
                        .push(target.clone()),
                    Err(_) => place.has_stray_link = true,
                }
            }
        }
        place
    }

    /// Returns every file that `path` may be: as written, with `~` expanded, and through reported
    /// links.
    pub fn locate(&self, path: &str, cwd: Option<&str>, meter: &WorkMeter) -> Vec<ResolvedPath> {
        let mut spellings = Vec::new();
        let mut unresolved = Vec::new();
        let mut found = self.readings(path, cwd, meter);
        if self.has_stray_link {
            unresolved.push(ResolvedPath::Unknown("a link in `resolved` has no absolute place"));
        }
        for next in 0.. {
            for spelling in found {
                match spelling {
                    Ok(spelling) if spellings.contains(&spelling) => {}
                    Ok(spelling) if spellings.len() < MAX_SPELLINGS => spellings.push(spelling),
                    Ok(_) => unresolved.push(ResolvedPath::Unknown(
                        "the links in `resolved` form a loop or too long a chain",
                    )),
                    Err(problem) => unresolved.push(problem),
                }
            }
            let Some(spelling) = spellings.get(next) else { break };
            found = self.through_links(spelling, meter);
        }
        let mut all: Vec<ResolvedPath> =
            spellings.iter().map(|spelling| ResolvedPath::Known(segments(spelling))).collect();
        unresolved.extend(
            all.iter().filter_map(ResolvedPath::known).flat_map(|set| self.links_among(set, meter)),
        );
        unresolved.dedup();
        all.append(&mut unresolved);
        all
    }

    /// Returns the targets of the reported links that a glob could match.
    pub fn links_among(&self, set: &PathSegments, meter: &WorkMeter) -> Vec<ResolvedPath> {
        let mut found = Vec::new();
        let fixed = wildcard::fixed_start(set.text());
        for (link, targets) in
            self.links.iter().take_while(|(link, _)| set.is_set() && meter.spend(link.len()))
        {
            let is_on_the_way = fixed
                .strip_prefix(link.as_str())
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            let link = segments(link);
            if is_on_the_way || !set.reaches(&link, true, meter) {
                continue;
            }
            let is_whole = set.reaches(&link, false, meter);
            found.extend(targets.iter().map(|target| match absolute(target, None, meter) {
                Ok(target) if is_whole => ResolvedPath::Known(segments(&target)),
                _ => ResolvedPath::Unknown("the glob passes through a link"),
            }));
        }
        found
    }

    /// A tool may or may not expand `~` or take a `file:` URL, so both readings count.
    pub fn readings(
        &self,
        path: &str,
        cwd: Option<&str>,
        meter: &WorkMeter,
    ) -> Vec<Result<String, ResolvedPath>> {
        let expanded = path.strip_prefix('~').and_then(|rest| {
            match (&self.home, rest.split_once('/').unwrap_or((rest, ""))) {
                (Some(home), ("", below)) => {
                    Some(absolute(&format!("./{below}"), Some(home), meter))
                }
                (None, ("", _)) => Some(Err(ResolvedPath::Unknown(
                    "the path starts with `~` and the request has no `home`",
                ))),
                _ => rest.contains('/').then_some(Err(ResolvedPath::Unknown(
                    "the path starts with another user's `~`",
                ))),
            }
        });
        let as_url =
            (self.doubts_file_urls && is_file_url(path)).then_some(Err(ResolvedPath::Unknown(
                "the path may be a `file:` URL; give the file's own path, from `/` or `./`",
            )));
        [absolute(path, cwd, meter)].into_iter().chain(expanded).chain(as_url).collect()
    }

    /// Returns `spelling` with each link on its way replaced. It goes name by name, as the kernel
    /// does, because `link/..` is not where the link stands.
    fn through_links(
        &self,
        spelling: &str,
        meter: &WorkMeter,
    ) -> Vec<Result<String, ResolvedPath>> {
        let mut found = Vec::new();
        let mut reached = String::new();
        let mut rest = Some(spelling).filter(|_| !self.links.is_empty());
        while let Some(ahead) = rest.filter(|_| meter.scan(reached.len())) {
            let (name, after) =
                ahead.split_once('/').map_or((ahead, None), |(name, after)| (name, Some(after)));
            rest = after;
            push_name(&mut reached, name);
            let targets = self.links.get(&reached).filter(|_| !matches!(name, "" | "."));
            for target in
                targets.into_iter().flatten().take_while(|target| meter.scan(target.len()))
            {
                found.push(match (target.starts_with('/'), rest) {
                    (false, _) => {
                        Err(ResolvedPath::Unknown("a target in `resolved` is not an absolute path"))
                    }
                    (true, None) => absolute(target, None, meter),
                    (true, Some(rest)) => absolute(&format!("./{rest}"), Some(target), meter),
                });
            }
        }
        found
    }
}

/// Returns `path` from the root, not yet folded. The meter is charged for all later work on it.
pub(crate) fn absolute(
    path: &str,
    cwd: Option<&str>,
    meter: &WorkMeter,
) -> Result<String, ResolvedPath> {
    let base = if path.starts_with('/') { Some("") } else { cwd };
    let length = base.map_or(0, str::len) + path.len();
    match base {
        _ if path.is_empty() => Err(ResolvedPath::Invalid("the path is empty")),
        _ if length > MAX_PATH_BYTES => {
            Err(ResolvedPath::Invalid("the path is longer than 8,192 bytes"))
        }
        _ if !meter.spend(32 + length) => {
            Err(ResolvedPath::Unknown("the request names too many paths"))
        }
        _ if path.contains('\0') || base.is_some_and(|base| base.contains('\0')) => {
            Err(ResolvedPath::Invalid("the path holds NUL"))
        }
        Some("") => Ok(path.to_owned()),
        Some(base) => Ok(format!("{base}/{path}")),
        None => {
            Err(ResolvedPath::Unknown("the path is relative and the request has no absolute `cwd`"))
        }
    }
}

/// Parsers of URLs skip leading spaces and control characters, and every tab and line break.
fn is_file_url(path: &str) -> bool {
    let start = path.bytes().skip_while(|byte| *byte <= b' ');
    let scheme = start.filter(|byte| !matches!(byte, b'\t' | b'\n' | b'\r')).take(5);
    scheme.map(|byte| byte.to_ascii_lowercase()).eq(*b"file:")
}

fn segments(absolute: &str) -> PathSegments {
    PathSegments::new(absolute.split('/'))
}
