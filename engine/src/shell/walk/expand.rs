//! From words as written to words as the program gets them.

use super::variables::Setting;
use super::{At, Walker};
use crate::pattern::wildcard;
use crate::shell::braces::{self, Piece};
use crate::shell::syntax::{
    self, Descriptor, Expansion, Form, List, Part, Redirect, Source, bare, is_name, unquoted,
};
use crate::shell::table;
use crate::shell::word::{Kind, Unknown, Word};

impl Walker<'_> {
    /// The words of a simple command.
    pub(super) fn expand_command(&mut self, words: &[syntax::Word], at: &At) -> Vec<Word> {
        let declares = words.first().and_then(|word| bare(word)).is_some_and(syntax::declares);
        let is_assignment = |word: &[Part]| matches!(word.first(), Some(Part::Bare(text)) if text.split_once('=').is_some_and(|(name, _)| is_name(name)));
        let mut expanded = Vec::with_capacity(words.len());
        for word in words {
            if declares && is_assignment(word) {
                expanded.push(self.expand_whole(word, at));
            } else {
                expanded.extend(self.expand(word, at));
            }
        }
        expanded
    }

    pub(super) fn expand(&mut self, word: &[Part], at: &At) -> Vec<Word> {
        let is_special = |part: &Part| matches!(part, Part::Bare(text) if text.contains(['{', '*', '?', '[', '~']));
        self.follow_expansions(word, at);
        if !word.iter().any(is_special)
            && let Some(text) = unquoted(word).filter(|text| !wildcard::is_in(text))
        {
            return vec![Word::literal(text)];
        }
        let pieces = braces::pieces(word);
        match braces::expand(&pieces, self.meter) {
            Some(words) => words
                .iter()
                .filter(|word| !word.is_empty())
                .map(|word| self.evaluate(word, true))
                .collect(),
            None => vec![Word::anything(&self.evaluate(&pieces, false).text)],
        }
    }

    /// Where bash neither splits a word nor looks for files.
    pub(super) fn expand_whole(&mut self, word: &[Part], at: &At) -> Word {
        self.follow_expansions(word, at);
        self.evaluate(&braces::pieces(word), false)
    }

    /// Notes what the expansions in `word` do as they are made.
    pub(super) fn follow_expansions(&mut self, word: &[Part], at: &At) {
        for part in word {
            let Part::Expansion { what, .. } = part else { continue };
            match what {
                Expansion::Commands(list) if self.literal_output(list).is_some() => {}
                Expansion::Commands(list) | Expansion::Process(list) => {
                    self.in_subshell(|walker| {
                        walker.deeper(at, |walker| walker.list(list, at.dirs.clone()))
                    });
                }
                Expansion::Variable(variable) => {
                    self.arithmetic(&variable.arithmetic, at);
                    self.follow_expansions(&variable.operand, at);
                    if variable.assigns {
                        self.set_variable(
                            &variable.name,
                            Setting::Assigned { is_number: false },
                            at,
                        );
                    }
                }
                Expansion::Arithmetic(expression) => self.arithmetic(expression, at),
                Expansion::Array(words) => {
                    words.iter().for_each(|word| self.follow_expansions(word, at))
                }
                Expansion::Binary => {}
                Expansion::NotUnderstood => {
                    self.unknown_code("it holds an expansion that is not understood", at)
                }
            }
        }
    }

    fn evaluate(&mut self, pieces: &[Piece], is_split: bool) -> Word {
        let (after_tilde, has_tilde) = split_tilde(pieces);
        let home =
            self.place.home.as_deref().filter(|_| has_tilde == Some(true) && !self.known.home);
        let mut chars: Vec<(char, bool)> =
            home.unwrap_or_default().chars().map(|c| (c, false)).collect();
        let mut unknown = (has_tilde.is_some() && home.is_none())
            .then(|| Unknown { prefix: "~".to_owned(), ..Unknown::default() });
        let rest = if home.is_some() { after_tilde } else { pieces };
        for piece in rest {
            let (what, is_quoted) = match piece {
                Piece::Bare(c) => {
                    chars.push((*c, is_split));
                    continue;
                }
                Piece::Whole(Part::Bare(text) | Part::Quoted(text)) => {
                    self.meter.scan(text.len());
                    chars.extend(text.chars().map(|c| (c, false)));
                    continue;
                }
                Piece::Whole(Part::Expansion { what, is_quoted }) => (what, *is_quoted),
            };
            let (shown, is_numeric, is_tainted, is_list) = match what {
                Expansion::Process(_) if pieces.len() == 1 => {
                    return Word::new("<(…)", Kind::Stream);
                }
                Expansion::Commands(list) => {
                    match self.literal_output(list).filter(|_| is_quoted || !is_split) {
                        Some(text) => {
                            self.meter.scan(text.len());
                            chars.extend(text.chars().map(|c| (c, false)));
                            continue;
                        }
                        None if self.is_count(list) => ("$((…))".to_owned(), true, false, false),
                        None => ("$(…)".to_owned(), false, true, false),
                    }
                }
                Expansion::Variable(variable) => {
                    let has_operand = !variable.operand.is_empty();
                    let is_numeric = super::variables::is_numeric(variable);
                    let is_tainted =
                        !is_numeric && (has_operand || self.is_tainted(&variable.name));
                    (
                        format!("${}", variable.name),
                        is_numeric,
                        is_tainted,
                        (variable.is_list || has_operand && self.holds_list(&variable.operand))
                            && !is_numeric,
                    )
                }
                Expansion::Arithmetic(_) => ("$((…))".to_owned(), true, false, false),
                _ => ("…".to_owned(), false, true, false),
            };
            let unknown = unknown.get_or_insert_with(|| Unknown {
                prefix: literal_start(&chars),
                is_numeric: true,
                ..Unknown::default()
            });
            unknown.splits |= is_split && !is_numeric && (is_list || !is_quoted);
            unknown.is_numeric &= is_numeric;
            unknown.is_tainted |= is_tainted;
            chars.extend(shown.chars().map(|c| (c, false)));
        }
        let text: String = chars.iter().map(|(c, _)| c).collect();
        let glob = wildcard::from_glob(&chars, self.known.globbing);
        let kind = match (unknown, glob) {
            (Some(unknown), glob) => {
                Kind::Unknown(Unknown { splits: unknown.splits || glob.is_some(), ..unknown })
            }
            _ if wildcard::is_in(&text) => return Word::anything(&text),
            (None, Some(glob)) => Kind::Glob(glob),
            (None, None) => Kind::Literal,
        };
        let with_tilde = has_tilde.and_then(|_| written_text(pieces));
        Word { text, kind, with_tilde }
    }

    fn holds_list(&self, word: &[Part]) -> bool {
        word.iter().any(|part| matches!(part, Part::Expansion { what: Expansion::Variable(inner), .. } if inner.is_list || self.holds_list(&inner.operand)))
    }

    /// The text of `$(cat <<'EOF' … EOF)`, which is how agents pass long messages.
    fn literal_output(&self, list: &List) -> Option<String> {
        match self.lone_program(list)? {
            (
                "cat",
                [
                    Redirect {
                        descriptor: Descriptor::Number(0),
                        source: Source::HereDocument(body),
                    },
                ],
            ) => Some(unquoted(body.get()?)?.trim_end_matches('\n').to_owned()),
            _ => None,
        }
    }

    /// Whether it prints just a number, as `$(nproc)` does.
    fn is_count(&self, list: &List) -> bool {
        matches!(self.lone_program(list), Some((name, [])) if table::program(name).is_some_and(|program| program.counts))
    }

    /// The name and redirections of a list that is one program with no arguments.
    fn lone_program<'l>(&self, list: &'l List) -> Option<(&'l str, &'l [Redirect])> {
        let [and_or] = list.as_slice() else { return None };
        let ([command], [], false) =
            (and_or.first.commands.as_slice(), and_or.rest.as_slice(), and_or.is_background)
        else {
            return None;
        };
        let Form::Simple { assignments, words } = &command.form else { return None };
        let ([], [name], false) =
            (assignments.as_slice(), words.as_slice(), self.known.deferred_code)
        else {
            return None;
        };
        Some((bare(name)?, &command.redirects))
    }
}

/// What follows a leading `~`, and whether that `~` is the caller's own home.
fn split_tilde<'w, 'a>(pieces: &'w [Piece<'a>]) -> (&'w [Piece<'a>], Option<bool>) {
    let [Piece::Bare('~'), rest @ ..] = pieces else { return (pieces, None) };
    let mut user = rest.iter().take_while(|piece| !matches!(piece, Piece::Bare('/'))).peekable();
    let is_own = user.peek().is_none();
    (rest, user.all(|piece| matches!(piece, Piece::Bare(_))).then_some(is_own))
}

/// The text up to the first wildcard.
fn literal_start(chars: &[(char, bool)]) -> String {
    chars
        .iter()
        .take_while(|(c, is_bare)| !(*is_bare && "*?[".contains(*c)))
        .map(|(c, _)| c)
        .collect()
}

/// The text of a word with no expansion or wildcard.
fn written_text(pieces: &[Piece]) -> Option<String> {
    let text = pieces.iter().map(|piece| match piece {
        Piece::Bare(c) if !"*?[".contains(*c) => Some(c.to_string()),
        Piece::Whole(Part::Quoted(text)) => Some(text.clone()),
        _ => None,
    });
    text.collect()
}
