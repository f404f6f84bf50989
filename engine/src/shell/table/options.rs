//! Sorting a program's words into options and operands, as `getopt_long` would.

use std::ops::Range;

use super::{Listed, Program, Role};
use crate::shell::Word;

pub(in crate::shell) enum Item<'a> {
    Option { spelled: String, listed: Option<&'a Listed>, value: Option<Word>, words: Range<usize> },
    Operand { word: &'a Word, follows_dashes: bool },
}

#[derive(Default)]
pub(in crate::shell) struct Arguments<'a> {
    pub items: Vec<Item<'a>>,
    /// For a program that runs a command or has subcommands: the words from the first operand on.
    pub rest: &'a [Word],
    /// Some word could be any option.
    pub is_vague: bool,
    /// Some option could not be told, so the words after it may be misread.
    pub is_confused: bool,
}

impl Arguments<'_> {
    /// Whether any of the space-separated options was given, by any of its names.
    pub fn has(&self, names: &str) -> bool {
        names
            .split_whitespace()
            .any(|name| self.listed().any(|(listed, _)| listed.names.iter().any(|own| own == name)))
    }

    pub fn value_of(&self, role: Role) -> Option<&Word> {
        self.listed()
            .filter(|(listed, _)| listed.role == role)
            .filter_map(|(_, value)| value)
            .last()
    }

    pub fn listed(&self) -> impl Iterator<Item = (&Listed, Option<&Word>)> {
        self.items.iter().filter_map(|item| match item {
            Item::Option { listed, value, .. } => Some(((*listed)?, value.as_ref())),
            Item::Operand { .. } => None,
        })
    }
}

impl Program {
    pub fn parse<'a>(&'a self, words: &'a [Word]) -> Arguments<'a> {
        let mut reader = Reader { program: self, words, at: 0, parsed: Arguments::default() };
        let (mut takes_options, mut follows_dashes) = (true, false);
        while let Some(word) = words.get(reader.at) {
            let start = reader.at;
            reader.at += 1;
            reader.parsed.is_vague |= takes_options && word.may_be_any_option();
            let prefix = word.prefix();
            let is_lone_dash = word.as_literal() == Some("-") && self.option("-").is_none();
            if takes_options && word.as_literal() == Some("--") {
                (takes_options, follows_dashes) = (false, true);
            } else if takes_options && prefix.starts_with("--") {
                reader.long(word, start);
            } else if takes_options && prefix.starts_with('-') && !is_lone_dash {
                reader.cluster(word, start, false);
            } else if start == 0 && self.old_style {
                reader.cluster(word, start, true);
            } else if matches!(self.usage.operands, Role::Command | Role::Subcommand) {
                reader.parsed.rest = words.get(start..).unwrap_or_default();
                break;
            } else {
                takes_options &= !self.ordered;
                reader.parsed.items.push(Item::Operand { word, follows_dashes });
            }
        }
        reader.parsed
    }
}

struct Reader<'a> {
    program: &'a Program,
    words: &'a [Word],
    at: usize,
    parsed: Arguments<'a>,
}

impl<'a> Reader<'a> {
    fn long(&mut self, word: &Word, start: usize) {
        let (spelled, mut value) =
            word.split_at('=').map_or((word.prefix(), None), |(name, value)| (name, Some(value)));
        self.parsed.is_vague |= value.is_none() && word.as_literal().is_none();
        let exact = self.program.option(spelled);
        let mut longer = self
            .program
            .listed
            .iter()
            .filter(|listed| listed.names.iter().any(|name| name.starts_with(spelled)));
        let listed = exact.or_else(|| longer.next());
        if value.is_none()
            && listed.is_some_and(|listed| listed.role != Role::Flag && !listed.is_optional)
        {
            // What looks like an abbreviation may be an unlisted option that takes no value.
            self.parsed.is_confused |= exact.is_none();
            if self.program.pairs.split_whitespace().any(|name| name == spelled) {
                self.next_word(false);
            }
            value = self.next_word(false);
        }
        self.parsed.is_confused |= exact.is_none() && longer.next().is_some();
        self.push(spelled.to_owned(), listed, value, start);
    }

    /// In tar's old style there is no dash, and every value is a word of its own.
    fn cluster(&mut self, word: &Word, start: usize, is_old_style: bool) {
        let dash = usize::from(!is_old_style);
        let is_detached = is_old_style || self.program.detached;
        // In `head -99c`, the letter is a unit and takes no value.
        let is_count = word.prefix().chars().nth(dash).is_some_and(|c| c.is_ascii_digit());
        for (at, letter) in word.prefix().char_indices().skip(dash) {
            let spelled = format!("-{letter}");
            let listed = self.program.option(&spelled);
            let Some(valued) = listed.filter(|listed| listed.role != Role::Flag) else {
                self.push(spelled, listed, None, start);
                continue;
            };
            let attached = (!is_detached)
                .then(|| word.tail(at + letter.len_utf8()))
                .filter(|tail| tail.as_literal() != Some(""));
            // An expansion that is empty would make the next word the value.
            self.parsed.is_vague |= attached
                .as_ref()
                .is_some_and(|tail| tail.prefix().is_empty() && tail.may_be_any_option());
            let value = if attached.is_some() || valued.is_optional {
                attached
            } else {
                self.next_word(is_count)
            };
            self.push(spelled, listed, value, start);
            if !is_detached {
                return;
            }
        }
        self.parsed.is_vague |= word.as_literal().is_none();
    }

    fn next_word(&mut self, may_be_operand: bool) -> Option<Word> {
        let word = self.words.get(self.at)?;
        self.at += 1;
        self.parsed.is_vague |= word.splits();
        // A glob's further matches are operands.
        if may_be_operand || word.may_be_many() {
            self.parsed.is_confused |= self.program.ordered;
            self.parsed.items.push(Item::Operand { word, follows_dashes: false });
        }
        Some(word.clone())
    }

    fn push(
        &mut self,
        spelled: String,
        listed: Option<&'a Listed>,
        value: Option<Word>,
        start: usize,
    ) {
        let is_number = spelled.strip_prefix('-').is_some_and(|digit| digit.parse::<u8>().is_ok());
        self.parsed.is_confused |= self.program.closed && listed.is_none() && !is_number;
        self.parsed.items.push(Item::Option { spelled, listed, value, words: start..self.at });
    }
}
