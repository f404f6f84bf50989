//! Makes untrusted text safe to show. Other crates reach this through [`crate::text`].

use std::borrow::Cow;

const EXCERPT_CHARS: usize = 200;

/// Returns `text` with an escape for every character that could steer a terminal or hide in a line.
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

/// Returns the printable start of `text`, short enough for one message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{}…", printable(start)),
        None => printable(text).into_owned(),
    }
}

/// Tells whether `c` is a control character, is invisible, or changes the direction of text.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180e}'
            | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e007f}')
}

/// Works like [`printable`], and also escapes the joiners and selectors that some scripts and emoji
/// need. Use it for text that someone must read exactly.
pub fn revealed(text: &str) -> String {
    let shown =
        |c: char| if is_shaping(c) { c.escape_default().to_string() } else { c.to_string() };
    printable(text).chars().map(shown).collect()
}

/// Tells whether `c` is one of the joiners and selectors that some scripts and emoji need.
pub fn is_shaping(c: char) -> bool {
    matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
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
