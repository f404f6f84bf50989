//! One simple command, by what the table says of its program.

use std::rc::Rc;

use super::flow::{Dirs, Flow};
use super::roles::Call;
use super::{At, Walker};
use crate::effect::Need;
use crate::shell::table::{self, Arguments, Item, Program, Role, Special};
use crate::shell::word::Unknown;
use crate::shell::{Deed, Invocation, Kind, Word};

impl Walker<'_> {
    pub(super) fn run(&mut self, words: &[Word], at: &At) -> Flow {
        let staying = Flow::staying(&at.dirs);
        let Some((first, arguments)) = words.split_first() else { return staying };
        if !self.meter.spend(words.iter().map(Word::weight).sum()) {
            return staying;
        }
        let name = first.program().filter(|_| !first.text.starts_with('-'));
        let Some(program) = name.as_deref().and_then(table::program) else {
            match name {
                Some(_) => self.note_run(words.to_vec(), None, false, at),
                None => self.unknown_code("the program's name is not written out", at),
            }
            arguments.iter().for_each(|word| self.mention(Role::Edit, word, at));
            if first.text.contains('/') {
                self.mention(Role::Read, first, at);
            }
            return staying;
        };

        // By any other path it may be another program, so it needs a rule, and the table still applies.
        let is_bare = name.as_deref() == Some(&first.text);
        let is_system = is_bare
            || ["/bin/", "/usr/bin/"]
                .iter()
                .any(|dir| first.text.strip_prefix(dir) == name.as_deref());
        let takes_options =
            !matches!(program.special, Some(Special::Nothing | Special::Test | Special::Find));
        let parsed = if takes_options { program.parse(arguments) } else { Arguments::default() };
        let call = Call::new(program, &parsed);
        match program.special {
            Some(Special::Nothing | Special::Cd) if program.plain && is_system => {}
            _ => self.note_run(
                words.to_vec(),
                trimmed(words, &call),
                program.plain && is_system && has_inner_part(&call),
                at,
            ),
        }

        let follow = |walker: &mut Self| {
            let inner = walker.apply(&call, at);
            match (program.special, call.usage.operands) {
                (Some(special), _) => walker.special(special, &call, arguments, &inner),
                (_, Role::Command) => walker.wrapped(&call, &inner),
                (_, Role::Subcommand) => {
                    walker.subcommand(&call, &inner);
                    Flow::staying(&at.dirs)
                }
                _ => Flow::staying(&inner.dirs),
            }
        };
        if program.same_shell && is_bare {
            let flow = follow(self);
            // A wrapper can fail before it runs its command.
            return if program.special.is_some() {
                flow
            } else {
                Flow { failed: flow.failed.or(&at.dirs), ..flow }
            };
        }
        self.in_subshell(follow);
        staying
    }

    pub(super) fn note_run(
        &mut self,
        words: Vec<Word>,
        trimmed: Option<Vec<Word>>,
        is_plain: bool,
        at: &At,
    ) {
        let need = if is_plain { Need::NoRestriction } else { Need::Grant };
        self.note(Deed::Run(Rc::new(Invocation::new(words, trimmed, is_plain))), need, at);
    }

    pub(super) fn note_move(&mut self) -> Dirs {
        self.moves += 1;
        self.found.directory = true;
        Dirs::unknown()
    }

    fn wrapped(&mut self, call: &Call, at: &At) -> Flow {
        let (assignments, command) = split_assignments(call);
        assignments.iter().for_each(|word| self.assignment_word(word, at));
        let mut command = command.to_vec();
        let mut at = at.clone();
        if call.program.appends_input {
            at.input = None;
            if command.is_empty() {
                return Flow::staying(&at.dirs);
            }
            let placeholder = call
                .parsed
                .listed()
                .filter(|(listed, _)| listed.role != Role::Flag)
                .last()
                .filter(|(listed, _)| listed.role == Role::Placeholder);
            for (_, mark) in
                call.parsed.listed().filter(|(listed, _)| listed.role == Role::Placeholder)
            {
                let mark = mark.map_or(Some("{}"), Word::as_literal).unwrap_or_default();
                let words = command
                    .iter_mut()
                    .take_while(|word| self.meter.spend(word.weight() + mark.len()));
                words.for_each(|word| fill_in(word, mark));
            }
            // A later option can switch the placeholder off again.
            command.extend(placeholder.is_none().then(|| Word::anything("…")));
        }
        self.deeper(&at, |walker| walker.run(&command, &at))
    }

    fn subcommand(&mut self, call: &Call, at: &At) {
        let Some((name, arguments)) = call.parsed.rest.split_first() else { return };
        match call.program.subcommand(name) {
            Some(program) => drop(self.apply(&Call::new(program, &program.parse(arguments)), at)),
            None if name.as_literal().is_none() => {
                self.unknown_code("the subcommand is not written out", at)
            }
            None => arguments.iter().for_each(|word| self.mention(Role::Edit, word, at)),
        }
    }
}

/// Makes a word unknown if another program will put text in place of `mark`.
pub(super) fn fill_in(word: &mut Word, mark: &str) {
    if let Some((before, _)) = word.text.split_once(mark) {
        let prefix =
            if word.prefix().len() < before.len() { word.prefix() } else { before }.to_owned();
        *word = Word::new(
            word.text.clone(),
            Kind::Unknown(Unknown {
                prefix,
                splits: word.may_be_many(),
                is_tainted: true,
                is_numeric: false,
            }),
        );
    }
}

/// A wrapper's `NAME=VALUE` operands, and its command.
fn split_assignments<'a>(call: &Call<'a>) -> (&'a [Word], &'a [Word]) {
    let rest = call.parsed.rest.get(usize::from(call.usage.first.is_some())..).unwrap_or_default();
    rest.split_at(
        rest.iter()
            .take_while(|word| call.program.assignments && word.prefix().contains('='))
            .count(),
    )
}

/// With nothing to wrap, `env` or `export` prints the environment and `bash` reads commands.
fn has_inner_part(call: &Call) -> bool {
    match (call.program.special, call.usage.operands) {
        (Some(_), _) => call.parsed.has("-c"),
        (_, Role::Command) => !split_assignments(call).1.is_empty(),
        _ => !call.operands.is_empty(),
    }
}

fn trimmed(words: &[Word], call: &Call) -> Option<Vec<Word>> {
    let Program { erased, .. } = call.program;
    if erased.is_empty() {
        return None;
    }
    let mut is_kept = vec![true; words.len()];
    for item in &call.parsed.items {
        if let Item::Option { spelled, words, .. } = item
            && erased.split_whitespace().any(|name| name == spelled)
        {
            is_kept.get_mut(words.start + 1..=words.end)?.fill(false);
        }
    }
    is_kept.contains(&false).then(|| {
        words
            .iter()
            .zip(is_kept)
            .filter(|(_, is_kept)| *is_kept)
            .map(|(word, _)| word.clone())
            .collect()
    })
}
