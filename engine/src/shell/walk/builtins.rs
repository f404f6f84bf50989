//! The commands that act on the shell itself, and the shells.

use super::flow::{Dirs, Flow};
use super::roles::Call;
use super::{At, Walker};
use crate::shell::syntax::{self, bare, is_name};
use crate::shell::table::{Role, Special};
use crate::shell::{Kind, Word};

const FILE_TESTS: &str = "abcdefghkprsuwxGLNOS";
const FILE_COMPARISONS: [&str; 3] = ["-nt", "-ot", "-ef"];
const NUMBER_COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];

impl Walker<'_> {
    pub(super) fn special(
        &mut self,
        special: Special,
        call: &Call,
        arguments: &[Word],
        at: &At,
    ) -> Flow {
        let operands = call.operands.as_slice();
        match special {
            Special::Nothing => {}
            Special::Cd => return self.cd(call, at),
            Special::Exit
                if arguments.len() <= 1 && arguments.iter().all(super::variables::is_number) =>
            {
                return Flow::default();
            }
            Special::Exit => {}
            Special::Eval => {
                let words: Option<Vec<&str>> =
                    operands.iter().map(|word| word.as_literal()).collect();
                let line = words
                    .map_or_else(|| Word::anything("…"), |words| Word::literal(words.join(" ")));
                let flow = self.inner_line(&line, call.program.same_shell, at);
                return Flow { failed: flow.failed.or(&at.dirs), ..flow };
            }
            Special::Bash | Special::Sh => self.shell(special == Special::Bash, call, at),
            Special::Test => self.test(arguments, at),
            Special::Find => self.find(call.program, arguments, at),
            Special::Shopt if operands.iter().all(|word| self.is_harmless(word, call.program)) => {
                self.found.globbing = true
            }
            Special::Shopt => self.unknown_code("it changes how bash reads commands", at),
            Special::Trap => {
                self.found.deferred_code = true;
                if let Some(line) = operands.first().filter(|word| word.as_literal() != Some("-")) {
                    self.inner_line(line, true, at);
                }
            }
        }
        Flow::staying(&at.dirs)
    }

    /// `[[ … ]]`, where the sides of a comparison of numbers are arithmetic.
    pub(super) fn conditional(&mut self, words: &[syntax::Word], at: &At) {
        let compares = |at: Option<usize>| {
            at.and_then(|at| bare(words.get(at)?))
                .is_some_and(|word| NUMBER_COMPARISONS.contains(&word))
        };
        let mut expanded = Vec::new();
        for (position, word) in words.iter().enumerate() {
            if compares(position.checked_sub(1)) || compares(Some(position + 1)) {
                self.arithmetic(word, at);
                expanded.push(Word::literal("0"));
            } else {
                expanded.push(self.expand_whole(word, at));
            }
        }
        self.test(&expanded, at);
    }

    fn test(&mut self, words: &[Word], at: &At) {
        let is_chosen =
            |word: &Word| matches!(&word.kind, Kind::Unknown(unknown) if unknown.is_tainted);
        for (position, word) in words.iter().enumerate() {
            let before = position.checked_sub(1).and_then(|before| words.get(before));
            let operator = before.and_then(Word::as_literal).unwrap_or_default();
            // `-v 'a[$(command)]'` runs the command.
            let may_be_variable = operator == "-v" || before.is_some_and(Word::may_be_any_option);
            if (may_be_variable
                && (is_chosen(word) || (word.text.contains('[') && !is_name(&word.text))))
                || (word.splits() && is_chosen(word))
            {
                self.unknown_code("a word that it tests could be taken for a variable with a subscript; put it in quotes", at);
            }
            // After an operand, `-a` means "and".
            let is_and = operator == "-a"
                && position > 1
                && words.get(position - 2).is_some_and(|word| {
                    !matches!(word.text.as_str(), "!" | "(" | "-a" | "-o" | "")
                });
            let is_file_test = operator
                .strip_prefix('-')
                .is_some_and(|letter| letter.len() == 1 && FILE_TESTS.contains(letter))
                && !is_and;
            let is_compared = [before, words.get(position + 1)]
                .into_iter()
                .flatten()
                .any(|word| FILE_COMPARISONS.contains(&word.text.as_str()));
            if (is_file_test || is_compared)
                && !matches!(word.as_literal(), Some("" | "]" | "=" | "==" | "!="))
            {
                self.file(Role::Read, word, at);
            }
        }
    }

    fn cd(&mut self, call: &Call, at: &At) -> Flow {
        let unknown = self.note_move();
        let home = self.place.home.as_deref().filter(|_| call.program.plain && !self.known.home);
        let target = match call.operands.as_slice() {
            [] => home.map_or_else(|| Word::anything("~"), Word::literal),
            [word] if word.text != "-" && !word.text.starts_with('+') => {
                let is_searched = self.known.cd_path
                    && !matches!(word.text.split('/').next(), Some("" | "." | ".."));
                if is_searched { Word::anything(&word.text) } else { (*word).clone() }
            }
            _ => Word::anything("-"),
        };
        let entered: Dirs = self.enter(&target, at);
        Flow {
            succeeded: if call.parsed.is_confused { unknown } else { entered },
            failed: at.dirs.clone(),
        }
    }

    fn shell(&mut self, is_bash: bool, call: &Call, at: &At) {
        match (call.operands.first(), &at.input) {
            (Some(word), _) if word.prefix().starts_with('+') => {
                self.unknown_code("it has an option that is not known", at)
            }
            (Some(line), _) if call.parsed.has("-c") => drop(self.inner_line(line, is_bash, at)),
            (Some(script), _) if !call.parsed.has("-s") && script.text != "-" => {
                self.role(Role::Script, script, call, at);
                call.operands.iter().skip(1).for_each(|word| self.mention(Role::Edit, word, at));
            }
            _ if call.parsed.has("--version --help") => {}
            (_, Some(input)) => drop(self.inner_line(input, is_bash, at)),
            _ => self
                .unknown_code("the commands that it reads are not in the line; use `bash -c`", at),
        }
    }
}
