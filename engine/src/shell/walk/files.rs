//! From a word to the files that it names.

use super::flow::Dirs;
use super::{At, Walker};
use crate::action::BuiltIn;
use crate::effect::{Need, Reach};
use crate::pattern::wildcard;
use crate::place::{self, Location};
use crate::shell::table::Role;
use crate::shell::{Deed, Kind, Word};

pub(super) const NOT_WRITTEN_OUT: &str = "the path is not written out";
const LOST: &str =
    "the directory that the path starts from is not known; use an absolute path, or give `cwd`";
const MAX_MENTION_BYTES: usize = 4096;

impl Walker<'_> {
    /// `role` is one of reading, writing and editing, of a file or a tree.
    pub(super) fn file(&mut self, role: Role, word: &Word, at: &At) {
        self.file_with(role, word, Need::Grant, at);
    }

    /// For a word that may or may not be a path. It counts only where it surely names a denied one.
    pub(super) fn mention(&mut self, role: Role, word: &Word, at: &At) {
        if word.text.len() > MAX_MENTION_BYTES || matches!(word.kind, Kind::Unknown(_)) {
            return;
        }
        let after_separator = ['=', '@', ':']
            .into_iter()
            .filter_map(|separator| word.split_at(separator))
            .map(|(_, path)| path);
        let attached = word
            .prefix()
            .strip_prefix('-')
            .filter(|rest| rest.len() > 1 && !rest.starts_with('-'))
            .map(|_| word.tail(2));
        for candidate in [word.clone()].into_iter().chain(after_separator).chain(attached) {
            if !candidate.text.starts_with('-') {
                self.file_with(role, &candidate, Need::NoSureDenial, at);
            }
        }
    }

    /// Where `sources` end up when they are copied, moved or linked to `target`.
    pub(super) fn destination(
        &mut self,
        sources: &[&Word],
        target: &Word,
        is_directory: bool,
        role: Role,
        at: &At,
    ) {
        let Some(directory) = path_text(target) else { return self.file(role, target, at) };
        let is_directory = is_directory
            || sources.len() > 1
            || matches!(directory.rsplit('/').next(), Some("" | "." | ".."));
        if !is_directory {
            self.file(role, target, at);
        }
        let need = if is_directory { Need::Grant } else { Need::NoRestriction };
        for source in sources
            .iter()
            .take_while(|source| self.meter.spend(directory.len() + source.text.len()))
        {
            let paths = match &source.kind {
                Kind::Found { paths, .. } => paths
                    .iter()
                    .map(|path| {
                        path.known().map(|path| {
                            path.text().replace(wildcard::DEEP, &wildcard::ANY.to_string())
                        })
                    })
                    .collect(),
                _ => vec![path_text(source).map(str::to_owned)],
            };
            for path in paths.into_iter().take_while(|_| self.meter.spend(directory.len())) {
                let name = path.as_deref().map(|path| {
                    path.trim_end_matches('/')
                        .rsplit('/')
                        .next()
                        .filter(|name| *name != "..")
                        .unwrap_or_default()
                });
                let inside = name.map_or_else(
                    || Word::anything(&source.text),
                    |name| path_word(format!("{directory}/{name}")),
                );
                self.file_with(role, &inside, need, at);
            }
        }
    }

    /// Reads `target` as a directory to work in, and returns where that is.
    pub(super) fn enter(&mut self, target: &Word, at: &At) -> Dirs {
        self.file(Role::Read, target, at);
        self.directories(target, at)
    }

    pub(super) fn directories(&self, target: &Word, at: &At) -> Dirs {
        let Some(path) = path_text(target).filter(|path| !wildcard::may_climb(path)) else {
            return Dirs::unknown();
        };
        let each = at
            .dirs
            .iter()
            .map(|dir| Dirs::only(place::absolute(path, dir, self.meter).ok().as_deref()));
        each.fold(Dirs::default(), |all, one| all.or(&one))
    }

    pub(super) fn locations(&mut self, word: &Word, at: &At) -> Vec<Location> {
        let path = match (&word.kind, path_text(word)) {
            _ if !self.meter.spend(word.weight()) => return Vec::new(),
            (Kind::Found { paths, .. }, _) => return paths.to_vec(),
            (Kind::Stream, _) => return Vec::new(),
            (_, None) => return vec![Location::Unknown(NOT_WRITTEN_OUT)],
            (_, Some(path)) if wildcard::may_climb(path) => {
                return vec![Location::Unknown("the glob can match `..`")];
            }
            (_, Some(path)) => path,
        };
        let mut all = Vec::new();
        for dir in at.dirs.iter().take(if path.starts_with('/') { 1 } else { usize::MAX }) {
            if dir.is_none() && !path.starts_with('/') && !path.is_empty() {
                all.push(Location::Unknown(LOST));
                continue;
            }
            all.extend(self.place.locate(path, dir, self.meter));
            if let Some(paths) = &mut self.paths {
                let named = self.place.readings(path, dir, self.meter).into_iter().flatten();
                paths.extend(named.map(|path| wildcard::fixed_start(&path).to_owned()));
            }
        }
        all
    }

    fn file_with(&mut self, role: Role, word: &Word, need: Need, at: &At) {
        let (actions, is_tree): (&[BuiltIn], bool) = match role {
            Role::Read | Role::ReadTree => (&[BuiltIn::Read], role == Role::ReadTree),
            Role::Write | Role::WriteTree => (&[BuiltIn::Write], role == Role::WriteTree),
            _ => (&[BuiltIn::Read, BuiltIn::Write], role == Role::EditTree),
        };
        for location in self.locations(word, at) {
            for action in actions {
                let Some(location) = self.unless_a_stream(*action, location.clone()) else {
                    continue;
                };
                match (location, need) {
                    (Location::Known(path), _) if is_tree => {
                        self.note(Deed::File(*action, path.clone(), Reach::Tree), need, at);
                        self.note(
                            Deed::File(*action, path, Reach::Contents),
                            Need::NoRestriction,
                            at,
                        );
                    }
                    (Location::Known(path), _) => {
                        self.note(Deed::File(*action, path, Reach::Name), need, at)
                    }
                    (_, Need::NoSureDenial) => {}
                    (Location::Unknown(cause), _) => {
                        self.note(Deed::Unknown(*action, cause), need, at)
                    }
                    (Location::Invalid(cause), _) => self.malformed(cause.to_owned(), at),
                }
            }
        }
    }

    /// `None` for the streams that need no rule. The kernel's other links may lead to any file.
    fn unless_a_stream(&self, action: BuiltIn, location: Location) -> Option<Location> {
        let Some(path) = location.known().map(|path| path.text()) else { return Some(location) };
        let is_standard = match path {
            "/dev/null" => return None,
            "/dev/stdin" | "/dev/fd/0" => action == BuiltIn::Read,
            "/dev/stdout" | "/dev/stderr" | "/dev/fd/1" | "/dev/fd/2" => action == BuiltIn::Write,
            _ if path.starts_with("/dev/fd/") => false,
            _ if path.starts_with("/proc/")
                && path.split('/').any(|name| matches!(name, "cwd" | "fd" | "root")) =>
            {
                false
            }
            _ => return Some(location),
        };
        (!is_standard || self.known.streams)
            .then_some(Location::Unknown("the path leads to whatever file a process has open"))
    }
}

/// The path that a word spells, with [`wildcard`]s if it is a glob.
pub(super) fn path_text(word: &Word) -> Option<&str> {
    match &word.kind {
        Kind::Literal => Some(&word.text),
        Kind::Glob(glob) => Some(glob),
        _ => None,
    }
}

pub(super) fn path_word(path: String) -> Word {
    if wildcard::is_in(&path) {
        Word::new(wildcard::shown(&path), Kind::Glob(path))
    } else {
        Word::literal(path)
    }
}
