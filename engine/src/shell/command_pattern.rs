//! Matches command patterns. One that grants matches a command as it is written, and one that
//! restricts matches it however it is spelled.

use super::table::looking_examples;
use super::{Invocation, NormalisedCommand, ShellWord, WordKind};
use crate::language::{Change, Language};
use crate::meter::WorkMeter;
use crate::pattern::{
    EXAMPLE_FILLER, Glob, Match, MatchMode, Prefilter, common_sequence, wildcard,
};
use crate::text::excerpt;

/// More letters than this after one dash are a name, as in `-delete`, and not a cluster.
const MAX_CLUSTER_LETTERS: usize = 5;
const MAX_LOOKING_EXAMPLES: usize = 48;

#[derive(Clone, Debug)]
pub(crate) struct CommandPattern {
    words: Vec<Glob>,
    /// Repeats the first byte of `words`, so that a long list is searched without following pointers.
    first_byte: Option<u8>,
    /// The pattern ends in a `*` word.
    allows_more_words: bool,
    /// This is `None` for a pattern such as `./*`, which names a directory and no program.
    program: Option<Glob>,
    options: Vec<OptionPattern>,
    /// This must match the first operand.
    subcommand: Option<Glob>,
    /// Each of these must match an operand or an option's value.
    others: Vec<Glob>,
    /// The pattern is one of `shell.inspect`, and matches only the commands that only look.
    only_looking: bool,
    language: Language,
}

/// Matches an option, under one name or as the letters of a cluster.
#[derive(Clone, Debug)]
struct OptionPattern {
    names: Vec<Glob>,
    letters: Vec<Glob>,
}

impl CommandPattern {
    pub fn parse(pattern: &str, language: Language) -> Result<Self, String> {
        let mut texts = split_pattern(pattern)?;
        let allows_more_words = texts.pop_if(|last| last.chars().eq([wildcard::ANY])).is_some();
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
        let normalised = NormalisedCommand::of(
            &texts.iter().map(ShellWord::literal).collect::<Vec<_>>(),
            language,
        );
        let mut operands = normalised.operands.iter().peekable();
        let subcommand = operands
            .next_if(|first| normalised.has_subcommand && !first.may_be_value)
            .map(|first| Glob::from_set(&first.word.text));
        let values = normalised.options.iter().filter_map(|option| option.value.as_ref());
        let words: Vec<Glob> = texts.iter().map(|text| Glob::from_set(text)).collect();
        Ok(Self {
            first_byte: words.first().and_then(|glob| glob.head().bytes().next()),
            words,
            allows_more_words,
            program: Some(Glob::from_set(&program)).filter(|glob| {
                !glob.is_anything() || !texts.first().is_some_and(|first| first.contains('/'))
            }),
            options: normalised
                .options
                .iter()
                .filter(|option| option.spelled != "--")
                .map(|option| OptionPattern::new(&option.spelled))
                .collect(),
            subcommand,
            others: operands
                .map(|operand| &operand.word)
                .chain(values)
                .map(|word| Glob::from_set(trim_path(&word.text)))
                .collect(),
            only_looking: false,
            language,
        })
    }

    /// Narrows the pattern to the commands that only look.
    pub fn for_looking(self) -> Self {
        Self { only_looking: true, ..self }
    }

    /// Returns whether the pattern is one of `shell.inspect` that no command in the table fits.
    pub fn fits_no_looking_command(&self) -> bool {
        self.only_looking && self.looking_lines(&self.words).is_empty()
    }

    pub fn prefilter(&self) -> Prefilter {
        Prefilter::of(self.program.as_ref().and_then(Glob::as_literal))
    }

    /// Returns whether the pattern is `*` alone, which matches even a command that cannot be seen.
    pub fn is_everything(&self) -> bool {
        self.words.is_empty() && !self.only_looking
    }

    pub fn matches(&self, command: &Invocation, mode: MatchMode, meter: &WorkMeter) -> Match {
        let found = match mode {
            MatchMode::Narrow => {
                let spellings = std::iter::once(command).chain(command.runner.as_deref());
                Match::any(spellings.map(|one| self.match_spelling(one, mode, meter)))
            }
            MatchMode::Wide => {
                Match::any(command.spellings().map(|one| self.match_spelling(one, mode, meter)))
            }
        };
        if found != Match::No && self.only_looking && !command.only_looks() {
            return Match::No;
        }
        found
    }

    fn match_spelling(&self, command: &Invocation, mode: MatchMode, meter: &WorkMeter) -> Match {
        let as_written = || {
            Match::any(
                [Some(&command.words), command.trimmed.as_ref()]
                    .into_iter()
                    .flatten()
                    .map(|words| self.match_as_written(words, mode, meter)),
            )
        };
        match mode {
            MatchMode::Narrow if self.starts_unlike(command) => Match::No,
            MatchMode::Narrow => as_written(),
            MatchMode::Wide if !self.runs_same_program(command, meter) => Match::No,
            MatchMode::Wide => self
                .match_any_spelling(command.normalised(), meter)
                .max((as_written() == Match::Sure).into()),
        }
    }

    pub fn examples(&self) -> Vec<String> {
        let line = quote_line(self.words.iter().map(Glob::example));
        let longer = self
            .allows_more_words
            .then(|| format!("{line} {EXAMPLE_FILLER}").trim_start().to_owned());
        let plain = [line].into_iter().filter(|line| !line.is_empty()).chain(longer);
        self.looking_lines(&self.words).into_iter().chain(plain).collect()
    }

    /// Returns lines that only look and start with `start`, if the pattern is for such lines.
    fn looking_lines(&self, start: &[Glob]) -> Vec<String> {
        if !self.only_looking {
            return Vec::new();
        }
        let meter = WorkMeter::new();
        let fits = |words: &Vec<String>| self.allows_more_words || words.len() == self.words.len();
        let examples = looking_examples(start, self.language, &meter).filter(fits);
        examples.take(MAX_LOOKING_EXAMPLES).map(quote_line).collect()
    }

    /// Returns whether this pattern surely matches all that `inner` does.
    pub fn includes(&self, inner: &Self, mode: MatchMode, meter: &WorkMeter) -> bool {
        let own = self.words.len();
        let theirs = inner.words.len();
        let is_long_enough = if self.allows_more_words {
            theirs >= own
        } else {
            theirs == own && !inner.allows_more_words
        };
        is_long_enough
            && self.only_looking <= inner.only_looking
            && self.words.iter().zip(&inner.words).all(|(own, theirs)| match mode {
                MatchMode::Narrow => own.includes(theirs, meter) && !self.skips(own, theirs.head()),
                // A wildcard in place of a word can change which words are taken for options.
                MatchMode::Wide => own == theirs,
            })
    }

    /// Returns lines that may match this pattern as written, and `restriction` however that is
    /// spelled.
    pub fn common_examples(&self, restriction: &Self, meter: &WorkMeter) -> Vec<String> {
        let [a, b] = [self, restriction].map(|pattern| {
            pattern
                .words
                .iter()
                .map(Some)
                .chain(pattern.allows_more_words.then_some(None))
                .collect::<Vec<_>>()
        });
        let fit = |glob: &Glob, other| glob.example_with(other, meter);
        let aligned = common_sequence([&a, &b], fit, meter).filter(|words| !words.is_empty());
        let is_same_program = a.first().zip(b.first()).is_some_and(|programs| match programs {
            (Some(own), Some(theirs)) => own.common_example(theirs, meter).is_some(),
            _ => false,
        });
        let appended = (self.allows_more_words && is_same_program).then(|| {
            quote_line(self.words.iter().chain(restriction.words.iter().skip(1)).map(Glob::example))
        });
        let looking = aligned.iter().flat_map(|words| {
            let start: Vec<Glob> = words.iter().map(|word| Glob::from_set(word)).collect();
            [self, restriction].map(|pattern| pattern.looking_lines(&start)).concat()
        });
        looking.chain(aligned.as_ref().map(quote_line).or(appended)).collect()
    }

    /// Rules most of a list's patterns out by one byte. A path may be a system program's, and so
    /// match by its name alone.
    fn starts_unlike(&self, command: &Invocation) -> bool {
        let word = command.words.first().filter(|word| word.with_tilde.is_none());
        let given = word.and_then(|word| word.as_literal()?.bytes().next());
        self.language.has(Change::FewerSteps)
            && self.first_byte.zip(given).is_some_and(|(own, given)| own != given && given != b'/')
    }

    fn runs_same_program(&self, command: &Invocation, meter: &WorkMeter) -> bool {
        match (&self.program, self.words.first().zip(command.words.first())) {
            (Some(program), _) if program.matches(&command.program, meter) => true,
            // A star in the first word can take slashes in.
            (_, first) => first.is_some_and(|(glob, word)| {
                word.text.contains('/') && match_word(glob, word, meter) == Match::Sure
            }),
        }
    }

    /// Returns whether `glob` stands for a name, as `*.py` does, and `start` begins an option.
    fn skips(&self, glob: &Glob, start: &str) -> bool {
        self.language.has(Change::WildcardsSkipOptions)
            && start.starts_with('-')
            && glob.head().is_empty()
            && !glob.is_anything()
    }

    /// Returns whether the written start of one unknown word rules `glob` out. A start such as `./`
    /// or `/home` does not, since a path has other spellings.
    fn starts_otherwise(&self, glob: &Glob, word: &ShellWord) -> bool {
        let (start, head) = (word.prefix(), glob.head());
        self.language.has(Change::TextStaysText)
            && matches!(&word.kind, WordKind::Unknown(unknown) if !unknown.splits)
            && start.starts_with(char::is_alphanumeric)
            && !(start.starts_with(head) || head.starts_with(start))
    }

    fn match_as_written(&self, words: &[ShellWord], mode: MatchMode, meter: &WorkMeter) -> Match {
        let mut rest = words.iter();
        let mut found = Match::Sure;
        for (index, glob) in self.words.iter().enumerate() {
            let Some(word) = rest.next() else { return Match::No };
            if mode == MatchMode::Narrow && self.skips(glob, word.prefix()) {
                return Match::No;
            }
            let is_last = index + 1 == self.words.len();
            let is_bare_name = index == 0
                && self.language.has(Change::SystemPrograms)
                && word.system_program().is_some_and(|name| glob.matches(name, meter));
            found = found.min(match match_word(glob, word, meter).max(is_bare_name.into()) {
                Match::Sure
                    if word.may_be_many()
                        && !(is_last && self.allows_more_words && !word.splits()) =>
                {
                    return Match::Maybe;
                }
                Match::Maybe if word.may_be_many() => return Match::Maybe,
                Match::No => return Match::No,
                fit => fit,
            });
        }
        if self.allows_more_words {
            found
        } else {
            found.min(Match::all(
                rest.map(|extra| if extra.splits() { Match::Maybe } else { Match::No }),
            ))
        }
    }

    fn match_any_spelling(&self, normalised: &NormalisedCommand, meter: &WorkMeter) -> Match {
        if !meter.spend(
            (normalised.options.len() + normalised.operands.len() + 1)
                * (self.options.len() + self.others.len() + 1),
        ) {
            return Match::Sure;
        }
        let otherwise = if normalised.may_hide_options { Match::Maybe } else { Match::No };
        let options =
            Match::all(self.options.iter().map(|pattern_option| {
                pattern_option.match_among(normalised, meter).max(otherwise)
            }));
        let values =
            normalised.options.iter().flat_map(|option| option.value.iter().chain(&option.tails));
        let words = normalised.operands.iter().map(|operand| &operand.word).chain(values);
        let others = Match::all(self.others.iter().map(|glob| {
            let may_fit = |word: &&ShellWord| !self.starts_otherwise(glob, word);
            let words = words.clone().filter(may_fit);
            Match::any(words.map(|word| match_word_loosely(glob, word, meter)))
        }));
        options.min(others).min(
            self.subcommand
                .as_ref()
                .map_or(Match::Sure, |glob| match_subcommand(glob, normalised, meter)),
        )
    }
}

/// Joins the words into a line, quoted as a shell needs them.
pub(crate) fn quote_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = |text: &str| {
        let is_plain = !text.is_empty()
            && text.chars().all(|c| c.is_alphanumeric() || "-_./:=@+,".contains(c));
        if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
    };
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

impl OptionPattern {
    fn new(spelled: &str) -> Self {
        let letters = spelled
            .strip_prefix('-')
            .filter(|letters| !letters.starts_with('-'))
            .unwrap_or_default();
        let is_cluster = letters.len() <= MAX_CLUSTER_LETTERS
            && letters.chars().all(|c| c.is_ascii_alphanumeric());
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

    fn match_among(&self, normalised: &NormalisedCommand, meter: &WorkMeter) -> Match {
        let has = |name: &Glob| {
            let given = normalised.options.iter().map(|option| {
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
            let by_glob = normalised.operands.iter().any(|operand| match &operand.word.kind {
                WordKind::Glob(set) => !set.contains('/') && name.overlaps(set, meter),
                _ => false,
            });
            Match::any(given).max(if by_glob { Match::Maybe } else { Match::No })
        };
        let as_cluster =
            (!self.letters.is_empty()).then(|| Match::all(self.letters.iter().map(has)));
        Match::any(self.names.iter().map(has).chain(as_cluster))
    }
}

/// Returns whether the first operand fits, passing over those that may be an option's value. For a
/// program with no subcommands, any operand will do.
fn match_subcommand(glob: &Glob, normalised: &NormalisedCommand, meter: &WorkMeter) -> Match {
    let mut found = Match::No;
    for operand in &normalised.operands {
        found = found.max(match_word(glob, &operand.word, meter));
        if normalised.has_subcommand && !operand.may_be_value && !operand.word.may_be_any_option() {
            break;
        }
    }
    if normalised.operands.is_empty() && normalised.may_hide_options { Match::Maybe } else { found }
}

fn match_word(glob: &Glob, word: &ShellWord, meter: &WorkMeter) -> Match {
    match &word.kind {
        _ if glob.is_anything()
            || word.with_tilde.as_ref().is_some_and(|written| glob.matches(written, meter)) =>
        {
            Match::Sure
        }
        WordKind::Literal => glob.matches(&word.text, meter).into(),
        WordKind::Glob(set) if glob.matches(set, meter) => Match::Sure,
        WordKind::Glob(set) if !glob.overlaps(set, meter) => Match::No,
        WordKind::Found { listed: Some(names), .. }
            if !names
                .iter()
                .any(|name| glob.matches(name, meter) || glob.matches(trim_path(name), meter)) =>
        {
            Match::No
        }
        WordKind::Unknown(unknown)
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

/// Acts as [`match_word`], with `./x`, `x/` and `x` taken as one.
fn match_word_loosely(glob: &Glob, word: &ShellWord, meter: &WorkMeter) -> Match {
    let trimmed_path = [word.as_literal(), word.with_tilde.as_deref()]
        .into_iter()
        .flatten()
        .any(|text| glob.matches(trim_path(text), meter));
    match_word(glob, word, meter).max(trimmed_path.into())
}

fn trim_path(path: &str) -> &str {
    Some(path.trim_start_matches("./").trim_end_matches('/'))
        .filter(|trimmed_path| !trimmed_path.is_empty())
        .or(path.get(..1))
        .unwrap_or(path)
}

/// Returns the words of a pattern, quoted as in a shell, with each bare `*` as [`wildcard::ANY`].
fn split_pattern(pattern: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut chars = pattern.chars().peekable();
    let mut quote = None;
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
