//! Uses what the caller saw on the disk to settle which files a glob or `find` meets.
//!
//! The caller looked before the line ran. So a listing holds only until the line may have made, moved
//! or linked a file that belongs in it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::files::path_text;
use super::outputs::Names;
use super::roles::ProgramCall;
use super::values::Value;
use super::{CommandContext, ShellWalker};
use crate::pattern::{PathSegments, fold, wildcard};
use crate::request::listings;
use crate::shell::table::WordRole;
use crate::shell::{ShellWord, WordKind};

const MAX_WRITES: usize = 64;
/// These make no link, and no file but those that their words name. The commands that they run are
/// followed in turn.
const TRANSPARENT_PROGRAMS: &str = ": [ awk base64 basename break cat cd chmod cmp column comm \
    command continue cut date df diff dirname du echo egrep env exit expand export expr false fgrep \
    file find fmt fold grep head hostname id join jq ls md5sum mkdir mktemp nice nl nproc od paste popd \
    printf pushd pwd read readlink realpath rev rg rm rmdir sed seq set sha1sum sha256sum shasum \
    sleep sort stat tac tail tee test time timeout touch tr tree true type uname uniq unlink unset \
    uuidgen wc which whoami xargs";
const TRANSPARENT_GIT_COMMANDS: &str =
    "blame branch diff grep log ls-files merge-base rev-parse show status";
/// These change or remove their operands, and never make one.
const PROGRAMS_THAT_CREATE_NOTHING: [&str; 5] = ["chmod", "rm", "rmdir", "sed", "unlink"];

/// Records when a line may add files. A *step* is one pipeline of the outermost list, so whatever a
/// later step does comes too late to matter.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct DiskChanges {
    /// From this step on, any file may appear.
    unknown_from: Option<usize>,
    written: Vec<(usize, PathSegments)>,
}

impl DiskChanges {
    pub fn from_the_start() -> Self {
        Self { unknown_from: Some(0), written: Vec::new() }
    }
}

/// Holds what a walk needs to use listings.
#[derive(Default)]
pub(super) struct DiskUse {
    pub step: usize,
    /// Something may still be running, so no later step is sure to come after it.
    pub has_background: bool,
    pub has_used_listing: bool,
    /// Lists the keys that the caller could fill in.
    pub wanted: BTreeSet<String>,
}

impl ShellWalker<'_> {
    /// Notes a program that is run. `call` is `None` for one that is not in the table.
    pub(super) fn note_program(&mut self, first: &ShellWord, call: Option<&ProgramCall>) {
        static PROGRAMS: LazyLock<BTreeSet<&str>> =
            LazyLock::new(|| TRANSPARENT_PROGRAMS.split(' ').collect());
        let is_transparent = match (first.system_program(), call) {
            (Some("git"), Some(call)) => {
                let subcommand = call.parsed.rest.first().and_then(ShellWord::as_literal);
                subcommand.is_some_and(|name| {
                    TRANSPARENT_GIT_COMMANDS.split(' ').any(|known| known == name)
                })
            }
            (Some("bash" | "sh"), Some(call)) => call.parsed.has("-c"),
            (name, _) => name.is_some_and(|name| PROGRAMS.contains(name)),
        };
        if !is_transparent {
            self.note_any_file_may_appear();
        }
    }

    pub(super) fn note_any_file_may_appear(&mut self) {
        self.found_changes.disk.unknown_from.get_or_insert(self.disk.step);
    }

    pub(super) fn note_file_may_appear(&mut self, path: &PathSegments) {
        // No listing settles this write, but the links among its files still count.
        if wildcard::stands_for_names(path.text()) {
            self.disk.wanted.extend(listings::key(path));
        }
        let written = &mut self.found_changes.disk.written;
        match written.iter().any(|(_, known)| known == path) {
            true => {}
            false if written.len() < MAX_WRITES => written.push((self.disk.step, path.clone())),
            false => self.note_any_file_may_appear(),
        }
    }

    /// Returns `path`, marked as holding only the files that were listed if that is so.
    pub(super) fn settled(&mut self, path: PathSegments) -> PathSegments {
        // A file that is named like an option could make the program do anything.
        let are_operands = |names: Vec<String>| !names.iter().any(|name| name.starts_with('-'));
        if wildcard::stands_for_names(path.text()) && self.listing(&path).is_some_and(are_operands)
        {
            path.only_listed()
        } else {
            path
        }
    }

    /// Returns whether each of the names stays one word, and no option, when it is split and read
    /// again by the shell or by `xargs`.
    pub(super) fn are_plain(&mut self, names: &Names) -> bool {
        let is_plain = |text: &str| {
            !text.contains(|c: char| c.is_whitespace() || c.is_control() || "'\"\\*?[".contains(c))
        };
        let mut are_plain = true;
        for set in &names.sets {
            are_plain &= is_plain(set) && !set.starts_with('-');
            if !wildcard::stands_for_names(set) {
                continue;
            }
            for dir in names.dirs.iter() {
                are_plain &= !climbs_from_wildcard(set, dir);
                for location in self.place.locate(set, dir, self.meter) {
                    let found = location.known().and_then(|path| match path.is_set() {
                        true => self.listing(path),
                        // It is where a link among them leads.
                        false => Some(Vec::new()),
                    });
                    let is_name = |name: &String| is_plain(name) && !name.starts_with('-');
                    are_plain &= found.is_some_and(|found| found.iter().all(is_name));
                }
            }
        }
        are_plain
    }

    /// Returns what `git rev-parse --show-toplevel` may print. Git passes over a `.git` that is not
    /// valid, and prints nothing if it finds none.
    pub(super) fn repository_tops(&mut self, context: &CommandContext) -> Option<Vec<Value>> {
        let mut tops = Some(vec![Value::new("")]);
        for dir in self.working_directories(context)? {
            let mut above = Some(dir.as_exact()?);
            while let Some(dir) = above {
                tops = match self.exists(&format!("{dir}/.git")) {
                    Some(true) if dir.is_empty() => None,
                    Some(true) => tops.and_then(|tops| self.either(&tops, &[Value::new(dir)])),
                    Some(false) => tops,
                    None => None,
                };
                above = dir.rsplit_once('/').map(|(parent, _)| parent);
            }
        }
        tops
    }

    /// Follows `git checkout NAME` as checking out a path, if a file of that name was seen.
    pub(super) fn follow_revision_that_is_a_file(
        &mut self,
        call: &ProgramCall,
        words: &[ShellWord],
        context: &CommandContext,
    ) {
        let [word] = call.operands.as_slice() else { return };
        let Some(name) = word.as_literal().filter(|_| !call.parsed.has("-b -B --orphan -d -t"))
        else {
            return;
        };
        let mut is_file = false;
        for path in context.dirs.iter().flatten().map(|dir| format!("{dir}/{name}")) {
            let path = PathSegments::new(path.split('/'));
            // A listing that the line has outdated still tells of a danger.
            self.disk.wanted.extend(listings::key(&path));
            is_file |=
                self.place.listings.names(&path, self.meter).is_some_and(|names| !names.is_empty());
        }
        if is_file {
            let explicit = words.iter().cloned().chain([ShellWord::literal("--"), (*word).clone()]);
            self.record_run(explicit.collect(), None, false, context);
            self.record_file(WordRole::WriteTree, word, context);
        }
    }

    fn exists(&mut self, path: &str) -> Option<bool> {
        self.meter.spend(32 + path.len()).then_some(())?;
        self.listing(&PathSegments::new(path.split('/'))).map(|names| !names.is_empty())
    }

    /// Returns the names that the caller listed for `path`, if they still hold.
    pub(super) fn listing(&mut self, path: &PathSegments) -> Option<Vec<String>> {
        self.disk.wanted.insert(listings::key(path).filter(|_| self.follows_values)?);
        let names = self.place.listings.names(path, self.meter)?;
        self.disk.has_used_listing = true;
        let changes = &self.known_changes;
        let step = self.disk.step;
        // Some file systems ignore case.
        let folded = |path: &PathSegments| PathSegments::new(fold(path.text()).split('/'));
        let set = folded(path);
        let is_outdated = changes.deferred_code
            || changes.globbing
            || changes.disk.unknown_from.is_some_and(|from| from <= step)
            || changes.disk.written.iter().any(|(at, written)| {
                *at <= step && set.reaches(&folded(written), false, self.meter)
            });
        (!is_outdated).then_some(names)
    }
}

pub(super) fn creates_nothing(call: &ProgramCall) -> bool {
    PROGRAMS_THAT_CREATE_NOTHING.contains(&call.program.name())
}

/// Returns whether a listing can say which files `word` names.
pub(super) fn can_be_listed(word: &ShellWord, context: &CommandContext) -> bool {
    match (&word.kind, path_text(word)) {
        (WordKind::Found { .. }, _) => true,
        (_, path) => {
            path.is_some_and(|path| !context.dirs.iter().any(|dir| climbs_from_wildcard(path, dir)))
        }
    }
}

/// After a name that may be a link, `..` does not lead where the folded path says.
pub(super) fn climbs_from_wildcard(path: &str, dir: Option<&str>) -> bool {
    let names = dir.unwrap_or_default().split('/').chain(path.split('/'));
    names.skip_while(|name| !wildcard::occurs_in(name)).any(|name| name == "..")
}
