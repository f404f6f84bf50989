//! Command patterns: as written where they grant, and however it is spelled where they restrict.

use super::{Clue, FILLER, Glob, Match, Reading, wildcard};
use crate::meter::Meter;
use crate::shell::{Invocation, Kind, Shape, Word};
use crate::text::excerpt;

/// More letters than this after one dash are a name, as in `-delete`, and not a cluster.
const MAX_CLUSTER: usize = 5;

#[derive(Clone, Debug)]
pub(crate) struct CommandPattern {
    words: Vec<Glob>,
    /// Whether it ends in a `*` word.
    is_open: bool,
    /// `None` for such as `./*`, which names a place and no program.
    program: Option<Glob>,
    options: Vec<Wanted>,
    /// What must be the first operand.
    subcommand: Option<Glob>,
    /// What must be among the operands or the options' values.
    others: Vec<Glob>,
}

/// An option, under one name or as the letters of a cluster.
#[derive(Clone, Debug)]
struct Wanted {
    names: Vec<Glob>,
    letters: Vec<Glob>,
}

impl CommandPattern {
    pub fn parse(pattern: &str) -> Result<Self, String> {
        let mut texts = split(pattern)?;
        let is_open = texts.pop_if(|last| last.chars().eq([wildcard::ANY])).is_some();
        let program = texts.first().map_or_else(
            || wildcard::ANY.to_string(),
            |first| first.rsplit('/').next().unwrap_or_default().to_lowercase(),
        );
        if let Some((name, _)) = texts.first().and_then(|first| first.split_once('=')) {
            return Err(format!(
                "an assignment is not part of a command; allow it as `env.set({})`",
                excerpt(name)
            ));
        }
        // Taken as literal, a wildcard stays in its place and is not thought to hide an option.
        let shape = Shape::of(&texts.iter().map(Word::literal).collect::<Vec<_>>());
        let mut operands = shape.operands.iter().peekable();
        let subcommand = operands
            .next_if(|first| shape.has_subcommand && !first.may_be_value)
            .map(|first| Glob::from_set(&first.word.text));
        let values = shape.options.iter().filter_map(|option| option.value.as_ref());
        Ok(Self {
            words: texts.iter().map(|text| Glob::from_set(text)).collect(),
            is_open,
            program: Some(Glob::from_set(&program)).filter(|glob| {
                !glob.is_anything() || !texts.first().is_some_and(|first| first.contains('/'))
            }),
            options: shape
                .options
                .iter()
                .filter(|option| option.spelled != "--")
                .map(|option| Wanted::new(&option.spelled))
                .collect(),
            subcommand,
            others: operands
                .map(|operand| &operand.word)
                .chain(values)
                .map(|word| Glob::from_set(tidy(&word.text)))
                .collect(),
        })
    }

    pub fn clue(&self) -> Clue {
        Clue::of(self.program.as_ref().and_then(Glob::as_literal))
    }

    /// Whether it is `*` alone, which matches even a command that cannot be seen.
    pub fn is_everything(&self) -> bool {
        self.words.is_empty()
    }

    pub fn matches(&self, command: &Invocation, reading: Reading, meter: &Meter) -> Match {
        let as_written = || {
            Match::any(
                [Some(&command.words), command.trimmed.as_ref()]
                    .into_iter()
                    .flatten()
                    .map(|words| self.as_written(words, meter)),
            )
        };
        match reading {
            Reading::Narrow => as_written(),
            Reading::Wide if !self.runs_same_program(command, meter) => Match::No,
            Reading::Wide => self
                .however_spelled(command.shape(), meter)
                .max((as_written() == Match::Sure).into()),
        }
    }

    pub fn examples(&self) -> Vec<String> {
        let line = line_of(self.words.iter().map(Glob::example));
        let longer = self.is_open.then(|| format!("{line} {FILLER}").trim_start().to_owned());
        [line].into_iter().filter(|line| !line.is_empty()).chain(longer).collect()
    }

    /// Whether it surely matches all that `inner` does.
    pub fn includes(&self, inner: &Self, reading: Reading, meter: &Meter) -> bool {
        let (own, theirs) = (self.words.len(), inner.words.len());
        let is_long_enough =
            if self.is_open { theirs >= own } else { theirs == own && !inner.is_open };
        is_long_enough
            && self.words.iter().zip(&inner.words).all(|(own, theirs)| match reading {
                Reading::Narrow => own.includes(theirs, meter),
                // A wildcard in place of a word can change which words are taken for options.
                Reading::Wide => own == theirs,
            })
    }

    /// Lines that may match it as written, and `restriction` however that is spelled.
    pub fn common_examples(&self, restriction: &Self, meter: &Meter) -> Vec<String> {
        let [a, b] = [self, restriction].map(|pattern| {
            pattern
                .words
                .iter()
                .map(Some)
                .chain(pattern.is_open.then_some(None))
                .collect::<Vec<_>>()
        });
        let fit = |glob: &Glob, other| glob.example_with(other, meter);
        let aligned =
            super::common::sequence([&a, &b], fit, meter).filter(|words| !words.is_empty());
        let is_same_program = a.first().zip(b.first()).is_some_and(|programs| match programs {
            (Some(own), Some(theirs)) => own.common_example(theirs, meter).is_some(),
            _ => false,
        });
        let appended = (self.is_open && is_same_program).then(|| {
            line_of(self.words.iter().chain(restriction.words.iter().skip(1)).map(Glob::example))
        });
        aligned.map(line_of).or(appended).into_iter().collect()
    }

    fn runs_same_program(&self, command: &Invocation, meter: &Meter) -> bool {
        match (&self.program, self.words.first().zip(command.words.first())) {
            (Some(program), _) if program.matches(&command.program, meter) => true,
            // A star in the first word can take slashes in.
            (_, first) => first.is_some_and(|(glob, word)| {
                word.text.contains('/') && fits(glob, word, meter) == Match::Sure
            }),
        }
    }

    fn as_written(&self, words: &[Word], meter: &Meter) -> Match {
        let mut rest = words.iter();
        let mut found = Match::Sure;
        for (at, glob) in self.words.iter().enumerate() {
            let Some(word) = rest.next() else { return Match::No };
            let is_last = at + 1 == self.words.len();
            found = found.min(match fits(glob, word, meter) {
                Match::Sure
                    if word.may_be_many() && !(is_last && self.is_open && !word.splits()) =>
                {
                    return Match::Maybe;
                }
                Match::Maybe if word.may_be_many() => return Match::Maybe,
                Match::No => return Match::No,
                fit => fit,
            });
        }
        if self.is_open {
            found
        } else {
            found.min(Match::all(
                rest.map(|extra| if extra.splits() { Match::Maybe } else { Match::No }),
            ))
        }
    }

    fn however_spelled(&self, shape: &Shape, meter: &Meter) -> Match {
        if !meter.spend(
            (shape.options.len() + shape.operands.len() + 1)
                * (self.options.len() + self.others.len() + 1),
        ) {
            return Match::Sure;
        }
        let otherwise = if shape.is_vague { Match::Maybe } else { Match::No };
        let options =
            Match::all(self.options.iter().map(|wanted| wanted.among(shape, meter).max(otherwise)));
        let values =
            shape.options.iter().flat_map(|option| option.value.iter().chain(&option.tails));
        let words = shape.operands.iter().map(|operand| &operand.word).chain(values);
        let others = Match::all(
            self.others
                .iter()
                .map(|glob| Match::any(words.clone().map(|word| fits_loosely(glob, word, meter)))),
        );
        options
            .min(others)
            .min(self.subcommand.as_ref().map_or(Match::Sure, |glob| leads(glob, shape, meter)))
    }
}

/// The words as a shell would need them.
pub(crate) fn line_of(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = |text: &str| {
        let is_plain = !text.is_empty()
            && text.chars().all(|c| c.is_alphanumeric() || "-_./:=@+,".contains(c));
        if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
    };
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

impl Wanted {
    fn new(spelled: &str) -> Self {
        let letters = spelled
            .strip_prefix('-')
            .filter(|letters| !letters.starts_with('-'))
            .unwrap_or_default();
        let is_cluster =
            letters.len() <= MAX_CLUSTER && letters.chars().all(|c| c.is_ascii_alphanumeric());
        let as_long = (letters.len() > 1).then(|| format!("--{letters}"));
        Self {
            names: [spelled.to_owned()]
                .into_iter()
                .chain(as_long)
                .map(|name| Glob::from_set(&name))
                .collect(),
            letters: letters
                .chars()
                .filter(|_| is_cluster)
                .map(|letter| Glob::from_set(&format!("-{letter}")))
                .collect(),
        }
    }

    fn among(&self, shape: &Shape, meter: &Meter) -> Match {
        let has = |name: &Glob| {
            let given = shape.options.iter().map(|option| {
                match option.names.iter().any(|own| name.matches(own, meter)) {
                    true => Match::Sure,
                    false
                        if !option.is_listed
                            && option.spelled.len() > 2
                            && option.spelled.starts_with("--")
                            && name.head().starts_with(&option.spelled) =>
                    {
                        Match::Maybe
                    }
                    false => Match::No,
                }
            });
            // A file can be named like an option.
            let by_glob = shape.operands.iter().any(|operand| matches!(&operand.word.kind, Kind::Glob(set) if !set.contains('/') && name.meets(set, meter)));
            Match::any(given).max(if by_glob { Match::Maybe } else { Match::No })
        };
        let as_cluster =
            (!self.letters.is_empty()).then(|| Match::all(self.letters.iter().map(has)));
        Match::any(self.names.iter().map(has).chain(as_cluster))
    }
}

/// Whether the first operand fits, passing over those that may be an option's value. For a
/// program with no subcommands, any operand will do.
fn leads(glob: &Glob, shape: &Shape, meter: &Meter) -> Match {
    let mut found = Match::No;
    for operand in &shape.operands {
        found = found.max(fits(glob, &operand.word, meter));
        if shape.has_subcommand && !operand.may_be_value && !operand.word.may_be_any_option() {
            break;
        }
    }
    if shape.operands.is_empty() && shape.is_vague { Match::Maybe } else { found }
}

fn fits(glob: &Glob, word: &Word, meter: &Meter) -> Match {
    match &word.kind {
        _ if glob.is_anything()
            || word.with_tilde.as_ref().is_some_and(|written| glob.matches(written, meter)) =>
        {
            Match::Sure
        }
        Kind::Literal => glob.matches(&word.text, meter).into(),
        Kind::Glob(set) if glob.matches(set, meter) => Match::Sure,
        Kind::Glob(set) if !glob.meets(set, meter) => Match::No,
        Kind::Unknown(unknown)
            if unknown.is_numeric
                && unknown.prefix.is_empty()
                && !unknown.splits
                && glob.head().starts_with(char::is_alphabetic) =>
        {
            Match::No
        }
        _ => Match::Maybe,
    }
}

/// [`fits`], with `./x`, `x/` and `x` taken as one.
fn fits_loosely(glob: &Glob, word: &Word, meter: &Meter) -> Match {
    let tidied = [word.as_literal(), word.with_tilde.as_deref()]
        .into_iter()
        .flatten()
        .any(|text| glob.matches(tidy(text), meter));
    fits(glob, word, meter).max(tidied.into())
}

fn tidy(path: &str) -> &str {
    Some(path.trim_start_matches("./").trim_end_matches('/'))
        .filter(|tidied| !tidied.is_empty())
        .or(path.get(..1))
        .unwrap_or(path)
}

/// The words of a pattern, quoted as in a shell, with each bare `*` as [`wildcard::ANY`].
fn split(pattern: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let (mut chars, mut quote) = (pattern.chars().peekable(), None);
    while let Some(c) = chars.next() {
        let literal = match (c, quote) {
            _ if Some(c) == quote => quote.take().and(None),
            ('\\', Some(open)) => {
                chars.next_if(|next| open == '"' && "\"\\*$`".contains(*next)).or(Some(c))
            }
            (_, Some(_)) => Some(c),
            ('\'' | '"', None) => quote.replace(c).and(None),
            ('\\', None) => chars.next().or(Some(c)),
            ('*', None) => Some(wildcard::ANY),
            (' ' | '\t', None) => {
                words.extend(word.take());
                continue;
            }
            ('|' | '&' | ';' | '<' | '>' | '(' | ')' | '\n', None) => {
                return Err(format!(
                    "a pattern is the words of one command; give each command a rule, or put `{}` in quotes",
                    excerpt(&c.to_string())
                ));
            }
            ('$' | '`', None) => {
                return Err(
                    "an expansion never matches; write `*` for its word, or put it in quotes"
                        .to_owned(),
                );
            }
            _ => Some(c),
        };
        word.get_or_insert_default().extend(literal);
    }
    words.extend(word);
    match (quote, words.is_empty()) {
        (Some(open), _) => Err(format!("the pattern has no closing {open}")),
        (_, true) => Err("the pattern is empty; write `*` for any command".to_owned()),
        _ => Ok(words),
    }
}
