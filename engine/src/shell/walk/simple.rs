//! Follows a simple command: its words, its assignments and its redirections, once for each choice
//! among the values that they may have.

use std::rc::Rc;

use super::flow::DirsByOutcome;
use super::outputs::Output;
use super::{CommandContext, ShellWalker};
use crate::shell::ShellWord;
use crate::shell::syntax::{
    self, Assignment, FileDescriptor, ParsedWord, Redirect, RedirectKind, bare_text, literal_text,
};

/// An assignment before one of these may last, as it does in a POSIX shell.
const SPECIAL_BUILTINS: &str =
    ". : break builtin command continue eval exec exit return set shift source times trap unset";
/// Bash gives up the rest of the line if one of these has arguments that it does not like.
const ABORTING_BUILTINS: &str =
    "break builtin command continue exit history logout return shift suspend";

/// Holds the parts of a simple command.
pub(super) struct SimpleCommand<'c> {
    pub assignments: &'c [Assignment],
    pub words: &'c [ParsedWord],
    pub redirects: &'c [Redirect],
}

impl ShellWalker<'_> {
    pub(super) fn simple(
        &mut self,
        command: &SimpleCommand,
        context: &CommandContext,
    ) -> DirsByOutcome {
        if !self.follows_values {
            return self.simple_once(command, context).0;
        }
        let mut all: Option<(DirsByOutcome, Option<Output>)> = None;
        self.for_each_choice(|walker| {
            let (outcome, output) = walker.simple_once(command, context);
            all = Some(match all.take() {
                None => (outcome, output),
                Some((earlier, printed)) => {
                    (earlier.or(&outcome), walker.either_output(printed, output))
                }
            });
        });
        let (outcome, output) = all.unwrap_or_default();
        self.printed = output;
        outcome
    }

    fn simple_once(
        &mut self,
        command: &SimpleCommand,
        context: &CommandContext,
    ) -> (DirsByOutcome, Option<Output>) {
        let mut context = context.clone();
        let subshells = self.subshells;
        self.has_set_variable = false;
        if self.known_changes.globbing || self.known_changes.functions {
            // A glob may fail under `failglob`, and a function may fail in any way.
            self.note_possible_abort();
        }
        context.names_temporary_file =
            command.words.first().and_then(|word| bare_text(word)) == Some("mktemp");
        let words = self.expand_command(command.words, &context);
        let before = self.variables.clone();
        let loops_before = self.loops.clone();
        for assignment in command.assignments {
            self.assignment(assignment, words.is_empty(), &context);
        }
        let assigned = self.variables.clone();
        let has_redirects = !command.redirects.is_empty();
        if has_redirects || !words.is_empty() {
            // Which of the two a redirection or a command inside sees depends on much.
            self.join(&before);
        }
        if words.is_empty() && !has_redirects {
            self.variables = assigned;
        }
        context.input = self.redirects(command.redirects, &context);
        // A substitution may take some of the input, and leave half a line.
        let keeps_input = self.subshells == subshells
            && command
                .redirects
                .iter()
                .all(|one| matches!(one.descriptor, FileDescriptor::Number(1 | 2)));
        context.piped = context.piped.filter(|_| keeps_input);
        let writes = self.count_writes(command.assignments);
        let not_run = self.variables.clone();
        let has_set_variable = self.has_set_variable;
        self.found_names = None;
        let name = words.first().and_then(ShellWord::as_literal).unwrap_or_default();
        let is_in = |list: &str| list.split_ascii_whitespace().any(|builtin| builtin == name);
        let outcome = self.run(&words, &context);
        if !self.follows_values {
            return (outcome, None);
        }
        // The command may not run, and what it sets may go when the assignments before it do.
        if has_redirects || !command.assignments.is_empty() {
            self.join(&not_run);
        }
        let exits = outcome.succeeded.iter().next().is_none();
        if words.len() > 1 && is_in(ABORTING_BUILTINS) && !exits {
            self.note_possible_abort();
        }
        let may_last = is_in(SPECIAL_BUILTINS)
            || syntax::declares(name)
            || self.known_changes.functions
            || self.known_changes.unseen_writes
            || name.is_empty()
            || writes != self.count_writes(command.assignments);
        for assignment in command.assignments.iter().filter(|_| !may_last && !has_set_variable) {
            let now = self.loops.iter_mut().chain([&mut self.variables]);
            for (now, before) in now.zip(loops_before.iter().chain([&before])) {
                now.set(&assignment.name, before.get(&assignment.name).as_deref());
            }
        }
        let prints_all =
            command.assignments.is_empty() && command.redirects.iter().all(keeps_output);
        let output = prints_all.then(|| self.output_of(&words, &context)).flatten();
        (outcome, output)
    }

    fn count_writes(&self, assignments: &[Assignment]) -> usize {
        assignments.iter().filter_map(|one| self.found_changes.writes.get(&one.name)).sum()
    }

    fn either_output(&self, one: Option<Output>, other: Option<Output>) -> Option<Output> {
        match (one?, other?) {
            (Output::OneOf(some), Output::OneOf(others)) => {
                self.either(&some, &others).map(Output::OneOf)
            }
            (Output::Names(one), Output::Names(other)) if one.sets == other.sets => {
                let is_same =
                    (one.ends_in_nul, one.is_single) == (other.ends_in_nul, other.is_single);
                is_same.then_some(Output::Names(one))
            }
            _ => None,
        }
    }

    /// Takes what the last command printed, for the next one of its pipeline.
    pub(super) fn take_printed(&mut self) -> Option<Rc<Output>> {
        self.printed.take().map(Rc::new)
    }
}

/// Returns whether the command's output is still all that it prints, and nothing else.
fn keeps_output(redirect: &Redirect) -> bool {
    match (&redirect.descriptor, &redirect.source) {
        (FileDescriptor::Number(2), RedirectKind::Write(word)) => {
            literal_text(word).is_some_and(|path| path == "/dev/null")
        }
        (FileDescriptor::Number(0), _) => true,
        _ => false,
    }
}
