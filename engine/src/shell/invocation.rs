//! One run of a program, as command patterns see it.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};

use super::Word;
use super::table::{self, Item, Listed, Program, Role};

#[derive(Debug)]
pub(crate) struct Invocation {
    pub words: Vec<Word>,
    /// The last name of its first word, in lower case.
    pub program: String,
    /// The words less the options that count for nothing, if it has any.
    pub trimmed: Option<Vec<Word>>,
    /// A wrapper that needs no rule.
    pub is_plain: bool,
    shape: OnceCell<Shape>,
}

/// A command apart from how it is spelled.
#[derive(Debug, Default)]
pub(crate) struct Shape {
    pub options: Vec<GivenOption>,
    pub operands: Vec<Operand>,
    /// Whether the first operand says what the program is to do, so that its place matters.
    pub has_subcommand: bool,
    /// Whether some word could be any option.
    pub is_vague: bool,
}

#[derive(Debug)]
pub(crate) struct GivenOption {
    /// As it was written, without its value.
    pub spelled: String,
    /// Every name that it may stand for.
    pub names: Vec<String>,
    /// An unlisted name may be short for a longer one.
    pub is_listed: bool,
    pub value: Option<Word>,
    /// What follows each letter of an unlisted cluster, and so may be its value.
    pub tails: Vec<Word>,
}

#[derive(Debug)]
pub(crate) struct Operand {
    pub word: Word,
    /// It follows an option that is not in the table, and may be that option's value.
    pub may_be_value: bool,
}

impl Invocation {
    pub(super) fn new(words: Vec<Word>, trimmed: Option<Vec<Word>>, is_plain: bool) -> Self {
        Self {
            program: words.first().and_then(Word::program).unwrap_or_default(),
            words,
            trimmed,
            is_plain,
            shape: OnceCell::new(),
        }
    }

    /// Whether the table says what the program does with each of its words.
    pub fn is_listed(&self) -> bool {
        table::program(&self.program).is_some()
    }

    pub fn shape(&self) -> &Shape {
        self.shape.get_or_init(|| Shape::of(&self.words))
    }

    pub fn text(&self) -> String {
        self.words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
    }
}

impl PartialEq for Invocation {
    fn eq(&self, other: &Self) -> bool {
        self.words == other.words
    }
}

impl Eq for Invocation {}

impl Hash for Invocation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.words.hash(state);
    }
}

impl GivenOption {
    fn new(spelled: String, listed: Option<&Listed>, value: Option<Word>) -> Self {
        let names = listed.map_or_else(|| vec![spelled.clone()], |listed| listed.names.clone());
        Self { spelled, names, is_listed: listed.is_some(), value, tails: Vec::new() }
    }
}

impl Shape {
    pub fn of(words: &[Word]) -> Self {
        let Some((first, rest)) = words.split_first() else { return Self::default() };
        let mut shape = Self::default();
        match first
            .program()
            .as_deref()
            .and_then(table::program)
            .filter(|program| program.has_regular_options())
        {
            Some(program) => shape.add_by_table(program, rest),
            None => shape.add_by_guess(rest),
        }
        shape
    }

    fn add_by_table(&mut self, program: &Program, words: &[Word]) {
        let parsed = program.parse(words);
        self.is_vague |= parsed.is_vague;
        for item in parsed.items {
            let written = match &item {
                Item::Option { spelled, .. } => spelled,
                Item::Operand { word, .. } => word.prefix(),
            };
            let implied: Vec<_> = program
                .implied_by(written)
                .map(|listed| {
                    GivenOption::new(
                        listed.names.first().cloned().unwrap_or_default(),
                        Some(listed),
                        None,
                    )
                })
                .collect();
            match item {
                // `-D` is `-d -f`, so a pattern with either matches both.
                Item::Option { .. } if !implied.is_empty() => {}
                Item::Option { spelled, listed, value, .. } => {
                    self.options.push(GivenOption::new(spelled, listed, value))
                }
                Item::Operand { word, .. } => {
                    self.operands.push(Operand { word: word.clone(), may_be_value: false })
                }
            }
            self.options.extend(implied);
        }
        if let (Role::Subcommand, Some((name, rest))) =
            (program.usage.operands, parsed.rest.split_first())
        {
            self.operands.push(Operand { word: name.clone(), may_be_value: false });
            match program.subcommand(name) {
                Some(subcommand) => self.add_by_table(subcommand, rest),
                None => self.add_by_guess(rest),
            }
            self.has_subcommand = true;
        }
    }

    /// For a program outside the table, every reading of an option counts.
    fn add_by_guess(&mut self, words: &[Word]) {
        self.has_subcommand = true;
        let mut follows_option = false;
        for word in words {
            self.is_vague |= word.may_be_any_option();
            let (spelled, value) = word
                .split_at('=')
                .map_or((word.prefix(), None), |(name, value)| (name, Some(value)));
            // `+nightly` stands where an option would.
            if !spelled.starts_with(['-', '+']) || spelled == "-" {
                self.is_vague |= spelled == "-" && word.as_literal().is_none();
                self.operands.push(Operand { word: word.clone(), may_be_value: follows_option });
                follows_option = false;
                continue;
            }
            self.is_vague |= value.is_none() && word.as_literal().is_none();
            follows_option = value.is_none() && spelled.starts_with('-') && spelled != "--";
            let mut option = GivenOption::new(spelled.to_owned(), None, value);
            if let Some(letters) =
                spelled.strip_prefix('-').filter(|letters| !letters.starts_with('-'))
            {
                option.names.push(format!("--{letters}"));
                for (at, letter) in letters.char_indices().take(16) {
                    option.names.push(format!("-{letter}"));
                    option.tails.extend(
                        (word.text.len() < 200).then(|| word.tail(1 + at + letter.len_utf8())),
                    );
                }
            }
            self.options.push(option);
        }
    }
}
