//! The parts of an awk program that reach files or other programs.

use super::ScriptDeed;

/// Looked for in the plain text, where no misread string or pattern can hide them.
const REACHING_WORDS: [&str; 4] = ["system", "ARGV", "SYMTAB", "/inet"];
const BEFORE_A_PATTERN: [&str; 7] = ["print", "printf", "return", "case", "in", "do", "else"];

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(&'a str),
    Sign(char),
    /// A pattern, or a two-character operator.
    Other,
}

pub(super) fn deeds(program: &str) -> Vec<ScriptDeed> {
    let joined = program.replace("\\\n", "");
    let is_reaching = REACHING_WORDS.iter().any(|word| joined.contains(word));
    tokens(program)
        .filter(|_| !is_reaching)
        .and_then(|tokens| redirections(&tokens))
        .unwrap_or_else(|| vec![ScriptDeed::Unknown])
}

/// `>` redirects only in a `print` outside its parentheses, and `<` only after `getline`.
fn redirections(tokens: &[Token]) -> Option<Vec<ScriptDeed>> {
    use Token::{Name, Sign, Text};
    let (mut deeds, mut depth) = (Vec::new(), 0_i32);
    let (mut printing_at, mut is_getting) = (None, false);
    for (at, token) in tokens.iter().enumerate() {
        let deed: fn(String) -> ScriptDeed = match token {
            Sign('|' | '@') => return None,
            Sign('>') if printing_at == Some(depth) => ScriptDeed::Write,
            Sign('<') if is_getting => ScriptDeed::Read,
            _ => {
                match token {
                    Name("print" | "printf") => printing_at = Some(depth),
                    Name("getline") => is_getting = true,
                    Sign('(' | '[') => depth += 1,
                    Sign(')' | ']') => depth -= 1,
                    Sign(';' | '{' | '}') => (printing_at, is_getting) = (None, false),
                    _ => {}
                }
                continue;
            }
        };
        match tokens.get(at + 1..)? {
            [Sign('>'), ..] => {}
            [Text(name)] | [Text(name), Sign(';' | '}' | ')' | '\n'), ..]
                if !name.contains('\\') =>
            {
                deeds.push(deed((*name).to_owned()))
            }
            _ => return None,
        }
    }
    Some(deeds)
}

/// `None` where awks could disagree about where a string or pattern ends.
fn tokens(program: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut rest = program;
    let is_name_char = |c: char| c.is_alphanumeric() || c == '_';
    while let Some(c) = rest.chars().next() {
        let after = rest.get(c.len_utf8()..)?;
        let (token, next) = match c {
            ' ' | '\t' => (None, after),
            '\\' => (None, after.strip_prefix('\n')?),
            '#' => (None, after.trim_start_matches(|c| c != '\n')),
            '"' => until(after, '"').map(|(text, next)| (Some(Token::Text(text)), next))?,
            '/' if starts_pattern(&tokens, after)? => {
                let (pattern, next) = until(after, '/')?;
                // A slash in brackets ends the pattern in some awks and not in others.
                let is_in_brackets = pattern.rsplit_once('[').is_some_and(|(before, last)| {
                    !before.ends_with('\\') && !last.get(1..).unwrap_or_default().contains(']')
                });
                (!is_in_brackets).then_some((Some(Token::Other), next))?
            }
            '|' if after.starts_with('|') => (Some(Token::Sign('&')), after.get(1..)?),
            '<' | '>' if after.starts_with('=') => (Some(Token::Sign('=')), after),
            _ if is_name_char(c) => {
                // A number needs no space before a name.
                let fits = |next: char| {
                    if c.is_ascii_digit() { next.is_ascii_digit() } else { is_name_char(next) }
                };
                let (name, next) =
                    rest.split_at(rest.find(|next| !fits(next)).unwrap_or(rest.len()));
                (Some(Token::Name(name)), next)
            }
            _ => (Some(Token::Sign(c)), after),
        };
        tokens.extend(token);
        rest = next;
    }
    Some(tokens)
}

/// Whether a slash starts a pattern rather than dividing. `None` if it may do either, and it matters.
fn starts_pattern(before: &[Token], after: &str) -> Option<bool> {
    match before {
        [.., Token::Sign(')') | Token::Name("length" | "getline" | "exit")]
        | [.., Token::Sign('+'), Token::Sign('+')]
        | [.., Token::Sign('-'), Token::Sign('-')] => {
            let line = after.split('\n').next().unwrap_or_default();
            (line.len() < 1000 && !line.contains('/')).then_some(false)
        }
        [.., Token::Name(name)] => Some(BEFORE_A_PATTERN.contains(name)),
        [.., Token::Text(_) | Token::Other | Token::Sign(']' | '.')] => Some(false),
        _ => Some(true),
    }
}

fn until(text: &str, end: char) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    let at = text.find(|c| {
        let is_end = c == end && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    })?;
    Some((text.get(..at)?, text.get(at + 1..)?))
}

#[cfg(test)]
mod tests {
    use super::ScriptDeed::{Read, Unknown, Write};
    use super::*;

    #[test]
    fn comparisons_and_strings_reach_nothing() {
        for program in [
            "NR>=10 && $3 > 5 || /a|b/ {print $1 \" > | \" $2}",
            "{print ($1 > $2)} END {print s/NR}",
            "{n++; if (n > 1) exit} # > x",
        ] {
            assert_eq!(deeds(program), [], "{program}");
        }
    }

    #[test]
    fn finds_what_reaches_outside() {
        assert_eq!(
            deeds("{print $1 >> \"out\"; getline x < \"in\"}"),
            [Write("out".into()), Read("in".into())]
        );
        for program in [
            "BEGIN{system(\"ls\")}",
            "{print | \"sh\"}",
            "{\"ls\" | getline}",
            "{print > $1}",
            "{print > \"a\" $1}",
            "@load \"x\"",
            "{if (1) /\"/; print > \"x\"; /\"/}",
            "/[/\"]/ {print > \"x\"} #\"",
        ] {
            assert_eq!(deeds(program), [Unknown], "{program}");
        }
    }
}
