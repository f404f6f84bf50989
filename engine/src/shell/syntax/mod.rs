//! A parser for bash's grammar, in one pass that is bounded by the meter and by depth.
//!
//! Where bash's reading depends on more than the text, the tree holds
//! [`Expansion::NotUnderstood`], never a guess.

mod ansi_c;
mod compound;
mod cursor;
mod expansions;
mod here_document;
mod lists;
mod simple;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

pub(super) use self::cursor::{MAX_NESTING, SyntaxError, is_name};
pub(super) use self::lists::parse;
pub(super) use self::simple::declares;

pub(super) struct Script {
    pub list: List,
    /// Whether a POSIX shell would read some of it differently.
    pub needs_bash: bool,
}

pub(super) type List = Vec<AndOr>;

pub(super) struct AndOr {
    pub first: Pipeline,
    pub rest: Vec<(Join, Pipeline)>,
    pub is_background: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Join {
    And,
    Or,
}

pub(super) struct Pipeline {
    pub is_negated: bool,
    pub commands: Vec<Command>,
}

pub(super) struct Command {
    pub form: Form,
    pub redirects: Vec<Redirect>,
    /// The start of its text, for reasons to quote.
    pub quote: Rc<str>,
}

pub(super) enum Form {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Group(List),
    Subshell(List),
    If {
        arms: Vec<(List, List)>,
        otherwise: List,
    },
    While {
        condition: List,
        body: List,
    },
    /// `for` and `select`. With no `in`, they go through the positional parameters.
    Each {
        name: String,
        words: Option<Vec<Word>>,
        body: List,
    },
    Counting {
        header: Word,
        body: List,
    },
    Case {
        words: Vec<Word>,
        arms: Vec<List>,
    },
    Arithmetic(Word),
    /// `[[ … ]]`, without its brackets and connectives.
    Test(Vec<Word>),
    Function {
        name: Word,
        body: Box<Command>,
    },
    Coprocess(Box<Command>),
}

pub(super) struct Assignment {
    pub name: String,
    pub subscript: Word,
    pub value: Word,
}

pub(super) struct Redirect {
    pub descriptor: Descriptor,
    pub source: Source,
}

#[derive(PartialEq)]
pub(super) enum Descriptor {
    Number(u32),
    /// `{name}>file`, which sets that variable.
    Named(String),
}

pub(super) enum Source {
    Read(Word),
    Write(Word),
    ReadWrite(Word),
    /// `<&` and `>&`.
    Duplicate(Word),
    HereString(Word),
    /// Filled in at the end of the line.
    HereDocument(Rc<OnceCell<Word>>),
}

pub(super) type Word = Vec<Part>;

pub(super) enum Part {
    /// Text that braces, `~` and globs still apply to.
    Bare(String),
    Quoted(String),
    Expansion {
        what: Expansion,
        is_quoted: bool,
    },
}

pub(super) enum Expansion {
    Variable(Box<Variable>),
    Commands(List),
    Process(List),
    Arithmetic(Word),
    Array(Vec<Word>),
    /// Bytes that are not text.
    Binary,
    /// Something that may do anything.
    NotUnderstood,
}

#[derive(Default)]
pub(super) struct Variable {
    pub name: String,
    /// Subscripts and offsets.
    pub arithmetic: Word,
    /// A default, pattern or replacement.
    pub operand: Word,
    pub assigns: bool,
    pub is_length: bool,
    /// `$@` and `${a[@]}` are many words even in quotes.
    pub is_list: bool,
}

/// The text of a word that has no quotes or expansions.
pub(super) fn bare(word: &[Part]) -> Option<&str> {
    match word {
        [Part::Bare(text)] => Some(text),
        _ => None,
    }
}

/// The text of a word that has no expansions.
pub(super) fn unquoted(word: &[Part]) -> Option<String> {
    word.iter()
        .map(|part| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
            Part::Expansion { .. } => None,
        })
        .collect()
}

fn push_char(word: &mut Word, c: char, is_quoted: bool) {
    match (word.last_mut(), is_quoted) {
        (Some(Part::Bare(text)), false) | (Some(Part::Quoted(text)), true) => text.push(c),
        (_, false) => word.push(Part::Bare(c.into())),
        (_, true) => word.push(Part::Quoted(c.into())),
    }
}

fn not_understood() -> Part {
    Part::Expansion { what: Expansion::NotUnderstood, is_quoted: false }
}
