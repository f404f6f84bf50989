//! Following a parsed line, and noting each thing that it does.

mod builtins;
mod expand;
mod files;
mod find;
mod flow;
mod network;
mod redirect;
mod roles;
mod run;
mod variables;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use self::flow::{Dirs, Flow};
use super::syntax::{self, MAX_NESTING, SyntaxError};
use super::{Deed, Step, Word, table};
use crate::action::BuiltIn;
use crate::effect::Need;
use crate::meter::Meter;
use crate::place::Place;
use crate::text::excerpt;

/// The steps of `line`, each once, in the order that they are written.
pub(crate) fn analyse(line: &str, place: &Place, meter: &Meter) -> Vec<Step> {
    Walker::walk(line, place, meter, None).steps
}

/// The absolute paths that `line` names, not yet folded.
pub(crate) fn paths_named(line: &str, place: &Place, meter: &Meter) -> BTreeSet<String> {
    Walker::walk(line, place, meter, Some(BTreeSet::new())).paths.unwrap_or_default()
}

/// What a line changes about how bash reads it. Loops and functions can bring a later part before
/// an earlier one, so these hold for the whole line.
#[derive(Clone, Debug, Default)]
struct Changes {
    globbing: bool,
    home: bool,
    cd_path: bool,
    directory: bool,
    /// It defines a function or sets a trap, which run in a directory that cannot be told.
    deferred_code: bool,
    /// A standard stream leads somewhere other than where its name says.
    streams: bool,
    /// The variables that it sets to anything but a number.
    tainted: BTreeSet<String>,
}

/// Where a command runs, and its text.
#[derive(Clone)]
struct At {
    dirs: Dirs,
    quote: Rc<str>,
    /// Its standard input, if that is written in the line.
    input: Option<Rc<Word>>,
}

struct Walker<'a> {
    place: &'a Place,
    meter: &'a Meter,
    /// From a first walk, if this is the second.
    known: Changes,
    found: Changes,
    /// The variables whose being tainted would have changed the steps.
    consulted: BTreeSet<String>,
    depth: usize,
    /// How many `cd`s the current shell has passed.
    moves: usize,
    steps: Vec<Step>,
    /// Where in `steps` each one is.
    seen: HashMap<(Deed, Need), usize>,
    /// The command in which each action was last unknown.
    last_doubts: HashMap<BuiltIn, Rc<str>>,
    paths: Option<BTreeSet<String>>,
}

impl<'a> Walker<'a> {
    fn walk(
        line: &str,
        place: &'a Place,
        meter: &'a Meter,
        paths: Option<BTreeSet<String>>,
    ) -> Self {
        let quote: Rc<str> = excerpt(line).into();
        let script = syntax::parse(line, 0, meter);
        let pass = |known: Changes| {
            let mut walker = Self {
                place,
                meter,
                known,
                found: Changes::default(),
                consulted: BTreeSet::new(),
                depth: 0,
                moves: 0,
                steps: Vec::new(),
                seen: HashMap::new(),
                last_doubts: HashMap::new(),
                paths: paths.clone(),
            };
            let at =
                At { dirs: Dirs::only(place.cwd.as_deref()), quote: quote.clone(), input: None };
            match (&script, table::fault()) {
                (_, Some(fault)) => {
                    walker.malformed(format!("the table of programs is damaged: {fault}"), &at)
                }
                _ if line.contains('\0') => walker.malformed("the line holds NUL".to_owned(), &at),
                (Err(error), _) => walker.unparsed(error, &at),
                (Ok(script), _) => drop(walker.list(&script.list, at.dirs)),
            }
            walker
        };
        let first = pass(Changes::default());
        let Changes { globbing, home, cd_path, deferred_code, streams, ref tainted, .. } =
            first.found;
        let matters = globbing
            || home
            || cd_path
            || deferred_code
            || streams
            || !tainted.is_disjoint(&first.consulted);
        if matters { pass(first.found) } else { first }
    }

    /// Follows a word that is itself a line.
    fn inner_line(&mut self, line: &Word, is_bash: bool, at: &At) -> Flow {
        let Some(text) = line.as_literal() else {
            self.unknown_code("the line that it runs is not written out", at);
            return Flow::staying(&at.dirs);
        };
        self.deeper(at, |walker| match syntax::parse(text, walker.depth, walker.meter) {
            Ok(script) => {
                if script.needs_bash && !is_bash {
                    walker.unknown_code(
                        "it gives bash's own syntax to another shell; use `bash -c`",
                        at,
                    );
                }
                walker.list(&script.list, at.dirs.clone())
            }
            Err(error) => {
                walker.unparsed(&error, at);
                Flow::staying(&at.dirs)
            }
        })
    }

    fn deeper(&mut self, at: &At, walk: impl FnOnce(&mut Self) -> Flow) -> Flow {
        if self.depth >= MAX_NESTING {
            self.unparsed(&SyntaxError::TooDeep, at);
            return Flow::staying(&at.dirs);
        }
        self.depth += 1;
        let flow = walk(self);
        self.depth -= 1;
        flow
    }

    /// A `cd` in another process moves nothing here.
    fn in_subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let moves = self.moves;
        let result = walk(self);
        self.moves = moves;
        result
    }

    fn note(&mut self, deed: Deed, need: Need, at: &At) {
        if !self.meter.spend(32) {
            return;
        }
        // One unknown word has many readings, and a budget must not count each.
        let is_same_doubt = matches!(deed, Deed::Unknown(action, _)
    if self.last_doubts.insert(action, at.quote.clone()).is_some_and(|last| Rc::ptr_eq(&last, &at.quote)));
        let times = u64::from(!is_same_doubt);
        let place = *self.seen.entry((deed.clone(), need)).or_insert(self.steps.len());
        match self.steps.get_mut(place) {
            Some(step) => step.times += times,
            None => self.steps.push(Step { deed, need, quote: at.quote.clone(), times }),
        }
    }

    fn unknown(&mut self, action: BuiltIn, cause: &'static str, at: &At) {
        self.note(Deed::Unknown(action, cause), Need::Grant, at);
    }

    /// Code that cannot be seen may do anything that a line can.
    fn unknown_code(&mut self, cause: &'static str, at: &At) {
        for action in
            [BuiltIn::Exec, BuiltIn::Read, BuiltIn::Write, BuiltIn::Fetch, BuiltIn::SetEnv]
        {
            self.unknown(action, cause, at);
        }
    }

    fn unparsed(&mut self, error: &SyntaxError, at: &At) {
        self.malformed(format!("it does not parse as bash: {error}"), at);
    }

    fn malformed(&mut self, cause: String, at: &At) {
        self.note(Deed::Malformed(cause), Need::Grant, at);
    }
}
