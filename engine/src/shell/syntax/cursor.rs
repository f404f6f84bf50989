//! Reading characters and tokens. Bash drops a backslash and newline almost anywhere, even inside
//! an operator, so only the `raw` methods see them.

use std::rc::Rc;

use super::here_document::Pending;
use crate::meter::Meter;
use crate::text::excerpt;

pub(in crate::shell) const MAX_NESTING: usize = 64;
const QUOTE_CHARS: usize = 120;
const RESERVED: [&str; 22] = [
    "!", "[[", "]]", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "in", "select", "then", "time", "until", "while", "{", "}",
];

#[derive(Debug, thiserror::Error)]
pub(in crate::shell) enum SyntaxError {
    #[error("it nests more than 64 deep")]
    TooDeep,
    #[error("expected {wanted} at the end of the line")]
    CutShort { wanted: &'static str },
    #[error("expected {wanted} at `{found}`")]
    Unexpected { wanted: &'static str, found: String },
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub(super) struct Parser<'a> {
    /// The text not yet read. Keeping a copy of it keeps a place to return to.
    pub rest: &'a str,
    pub meter: &'a Meter,
    pub depth: usize,
    /// Here-documents whose bodies start after the next newline.
    pub pending: Vec<Pending>,
    pub is_in_substitution: bool,
    pub needs_bash: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, depth: usize, meter: &'a Meter) -> Self {
        Self {
            rest: text,
            meter,
            depth,
            pending: Vec::new(),
            is_in_substitution: false,
            needs_bash: false,
        }
    }

    pub fn peek(&mut self) -> Option<char> {
        while let Some(rest) = self.rest.strip_prefix("\\\n").filter(|_| self.meter.spend(1)) {
            self.rest = rest;
        }
        self.rest.chars().next().filter(|_| !self.meter.ran_out())
    }

    pub fn next(&mut self) -> Option<char> {
        self.peek().and_then(|_| self.next_raw())
    }

    /// The text seems to end when the meter runs out.
    pub fn next_raw(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next().filter(|_| self.meter.spend(1))?;
        self.rest = chars.as_str();
        Some(next)
    }

    pub fn next_if(&mut self, fits: impl Fn(char) -> bool) -> Option<char> {
        self.peek().filter(|c| fits(*c)).and_then(|_| self.next_raw())
    }

    pub fn take_while(&mut self, fits: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.next_if(&fits)).collect()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let start = self.rest;
        let is_there = token.chars().all(|wanted| self.next_if(|c| c == wanted).is_some());
        if !is_there {
            self.rest = start;
        }
        is_there
    }

    /// [`Parser::eat`] for a token that POSIX shells do not have.
    pub fn eat_bashism(&mut self, token: &str) -> bool {
        let is_there = self.eat(token);
        self.needs_bash |= is_there;
        is_there
    }

    pub fn sees(&mut self, token: &str) -> bool {
        let start = self.rest;
        let is_there = self.eat(token);
        self.rest = start;
        is_there
    }

    pub fn expect(&mut self, token: &str, wanted: &'static str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.error(wanted)) }
    }

    /// Passes spaces, tabs and a comment.
    pub fn skip_blanks(&mut self) {
        while self.next_if(|c| c == ' ' || c == '\t').is_some() {}
        if self.peek() == Some('#') {
            while !self.rest.starts_with('\n') && self.next_raw().is_some() {}
        }
    }

    /// Also passes newlines, and the here-documents that follow them.
    pub fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_here_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    /// The next word, if it is one that bash reserves.
    pub fn reserved(&mut self) -> Option<&'static str> {
        self.skip_blanks();
        let first = self.peek()?;
        RESERVED
            .into_iter()
            .filter(|word| word.starts_with(first))
            .find(|word| self.sees_word(word))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.skip_blanks();
        self.sees_word(word) && self.eat(word)
    }

    pub fn expect_word(&mut self, word: &str, wanted: &'static str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.error(wanted)) }
    }

    pub fn is_at_word(&mut self) -> bool {
        self.peek().is_some_and(|c| !is_metacharacter(c)) || self.sees("<(") || self.sees(">(")
    }

    pub fn name(&mut self) -> String {
        match self.peek() {
            Some(c) if !c.is_ascii_digit() => self.take_while(is_name_char),
            _ => String::new(),
        }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(SyntaxError::TooDeep);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// The start of what was read since `start`.
    pub fn quote_from(&self, start: &str) -> Rc<str> {
        let read = start.get(..start.len() - self.rest.len()).unwrap_or_default().trim_end();
        match read.char_indices().nth(QUOTE_CHARS) {
            Some((end, _)) => format!("{}…", read.get(..end).unwrap_or_default()).into(),
            None => read.into(),
        }
    }

    pub fn error(&self, wanted: &'static str) -> SyntaxError {
        match self.rest {
            "" => SyntaxError::CutShort { wanted },
            rest => SyntaxError::Unexpected {
                wanted,
                found: excerpt(&rest.chars().take(30).collect::<String>()),
            },
        }
    }

    fn sees_word(&mut self, word: &str) -> bool {
        let start = self.rest;
        let is_there = self.eat(word) && !self.is_at_word();
        self.rest = start;
        is_there
    }
}

pub(super) fn is_metacharacter(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '|' | '&' | ';' | '(' | ')' | '<' | '>')
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `text` can name a variable.
pub(in crate::shell) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}
