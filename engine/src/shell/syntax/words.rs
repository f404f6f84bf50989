//! Words and their quotes.

use super::cursor::{Parsed, Parser, is_metacharacter};
use super::{Expansion, Part, Word, push_char};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Plain,
    /// After `==` in `[[ ]]`, where parentheses can be part of the word.
    Pattern,
    /// After `=~`, where `|` can too.
    Regex,
}

/// What surrounds an expansion.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    None,
    Double,
    /// A here-document, arithmetic or a quoted `${…}`: like double quotes, though not in every way.
    Implied,
}

impl Parser<'_> {
    pub(super) fn required_word(&mut self, wanted: &'static str) -> Parsed<Word> {
        self.optional_word()?.ok_or_else(|| self.error(wanted))
    }

    pub(super) fn optional_word(&mut self) -> Parsed<Option<Word>> {
        self.skip_blanks();
        Ok(Some(self.word(Mode::Plain)?).filter(|word| !word.is_empty()))
    }

    /// Has no parts if no word comes next.
    pub(super) fn word(&mut self, mode: Mode) -> Parsed<Word> {
        let (mut word, mut open_parentheses) = (Word::new(), 0_usize);
        while let Some(c) = self.peek() {
            if self.unquoted_special(&mut word)? {
                continue;
            }
            match c {
                '(' if mode != Mode::Plain => open_parentheses += 1,
                ')' if open_parentheses > 0 => open_parentheses -= 1,
                '|' if mode == Mode::Regex => {}
                _ if is_metacharacter(c) && open_parentheses == 0 => break,
                _ => {}
            }
            self.next();
            push_char(&mut word, c, false);
        }
        Ok(word)
    }

    /// Reads a quote, escape or expansion into `word`, if one comes next.
    pub(super) fn unquoted_special(&mut self, word: &mut Word) -> Parsed<bool> {
        match self.peek() {
            Some('\\') => {
                self.next();
                push_char(word, self.next_raw().unwrap_or('\\'), true);
            }
            Some('\'') => word.push(Part::Quoted(self.single_quoted()?)),
            Some('"') => self.double_quoted(word)?,
            Some('<' | '>') if self.eat_bashism("<(") || self.eat_bashism(">(") => {
                word.push(Part::Expansion {
                    what: Expansion::Process(self.substitution()?),
                    is_quoted: true,
                });
            }
            _ => return self.expansion(word, Quoting::None),
        }
        Ok(true)
    }

    pub(super) fn single_quoted(&mut self) -> Parsed<String> {
        self.next();
        let (text, rest) =
            self.rest.split_once('\'').filter(|(text, _)| self.meter.scan(text.len())).ok_or_else(
                || {
                    self.meter.scan(self.rest.len());
                    super::SyntaxError::CutShort { wanted: "a closing `'`" }
                },
            )?;
        self.rest = rest;
        Ok(text.to_owned())
    }

    pub(super) fn double_quoted(&mut self, word: &mut Word) -> Parsed<()> {
        self.next();
        word.push(Part::Quoted(String::new()));
        self.quoted_text(word, Quoting::Double)?;
        self.expect("\"", "a closing `\"`")
    }

    /// The inside of double quotes, or the whole body of a here-document.
    pub(super) fn quoted_text(&mut self, word: &mut Word, quoting: Quoting) -> Parsed<()> {
        let is_double = quoting == Quoting::Double;
        while let Some(c) = self.peek().filter(|c| !(is_double && *c == '"')) {
            if self.expansion(word, quoting)? {
                continue;
            }
            self.next();
            let is_escape = c == '\\'
                && self
                    .rest
                    .starts_with(|c| matches!(c, '$' | '`' | '\\') || (is_double && c == '"'));
            push_char(word, if is_escape { self.next_raw().unwrap_or(c) } else { c }, true);
        }
        Ok(())
    }
}
