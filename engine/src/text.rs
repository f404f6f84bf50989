//! Putting users' text into messages.

use std::borrow::Cow;

use crate::json::{Json, Object};

const EXCERPT_CHARS: usize = 200;

/// `text` with every character that could steer a terminal or hide in a line written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_hidden(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// The printable start of `text`, short enough for one message.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(EXCERPT_CHARS).collect();
    let mark = if chars.next().is_some() { "…" } else { "" };
    format!("{}{mark}", printable(&start))
}

/// As `KEY=VALUE` words.
pub fn describe_args(args: &Object) -> String {
    let words = args.iter().map(|(key, value)| match value.as_str() {
        Some(text) if !text.contains(' ') && text.parse::<Json>().is_err() => {
            format!("{key}={text}")
        }
        _ => format!("{key}={value}"),
    });
    excerpt(&words.collect::<Vec<_>>().join(" "))
}

/// Control characters, and those that are invisible or change the direction of text.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180e}'
            | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e007f}')
}

/// [`printable`], and also escaping the joiners and selectors that some scripts and emoji need.
/// For text that someone must read exactly.
pub fn revealed(text: &str) -> String {
    let shown =
        |c: char| if is_shaping(c) { c.escape_default().to_string() } else { c.to_string() };
    printable(text).chars().map(shown).collect()
}

/// The joiners and selectors that some scripts and emoji need.
pub fn is_shaping(c: char) -> bool {
    matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

/// A scope with one rule on each line, which reads and compares well.
pub fn laid_out(scope: &Json) -> String {
    let mut members: Vec<_> = scope.as_object().into_iter().flatten().collect();
    members.sort_by_key(|(key, _)| {
        ["otherwise", "allow", "ask", "deny", "budgets", "pins"]
            .iter()
            .take_while(|one| *one != key)
            .count()
    });
    let member = |(key, value): (&String, &Json)| match value.as_array() {
        Some(items) if !items.is_empty() => {
            let lines: Vec<String> = items.iter().map(|item| format!("    {item}")).collect();
            format!("  \"{key}\": [\n{}\n  ]", lines.join(",\n"))
        }
        _ => format!("  \"{key}\": {value}"),
    };
    format!("{{\n{}\n}}\n", members.into_iter().map(member).collect::<Vec<_>>().join(",\n"))
}

/// Advice for a word that is not one of `valid`: the nearest spelling, and the whole list.
pub fn spelling_advice(word: &str, valid: &[&str]) -> String {
    let all = valid.join(", ");
    match nearest(word, valid) {
        Some(near) => format!("did you mean `{near}`? (valid: {all})"),
        None => format!("use one of: {all}"),
    }
}

fn nearest<'a>(word: &str, valid: &[&'a str]) -> Option<&'a str> {
    let word: String = word.chars().take(40).collect::<String>().to_lowercase();
    valid
        .iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), *candidate))
        .filter(|(likeness, _)| *likeness > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(printable("a\u{1b}[2J\n\u{202e}é"), r"a\u{1b}[2J\n\u{202e}é");
    }

    #[test]
    fn cuts_long_text_at_a_character() {
        assert_eq!(excerpt(&"é".repeat(300)), "é".repeat(200) + "…");
    }
}
