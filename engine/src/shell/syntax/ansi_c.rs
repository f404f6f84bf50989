//! `$'…'`, in which backslashes spell characters.

use super::cursor::{Parsed, Parser};
use super::{Expansion, Part};

impl Parser<'_> {
    /// Reads past the closing quote.
    pub(super) fn ansi_c_quoted(&mut self) -> Parsed<Part> {
        let (mut text, mut is_text) = (String::new(), true);
        loop {
            match self.next_raw().ok_or_else(|| self.error("a closing `'`"))? {
                '\'' if is_text => return Ok(Part::Quoted(text)),
                '\'' => return Ok(Part::Expansion { what: Expansion::Binary, is_quoted: true }),
                '\\' => match self.escape() {
                    Some(spelled) => text.push_str(&spelled),
                    None => is_text = false,
                },
                c => text.push(c),
            }
        }
    }

    /// `None` for NUL, a control sequence, and whatever depends on the locale.
    fn escape(&mut self) -> Option<String> {
        if self.rest.starts_with(|c: char| c.is_digit(8)) {
            return self.code(8, 3);
        }
        let c = match self.next_raw()? {
            'a' => '\x07',
            'b' => '\x08',
            'e' | 'E' => '\x1b',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            'x' => return self.code(16, 2),
            'u' => return self.code(16, 4),
            'U' => return self.code(16, 8),
            'c' => return None,
            c @ ('\\' | '\'' | '"' | '?') => c,
            other => return Some(format!("\\{other}")),
        };
        Some(c.into())
    }

    fn code(&mut self, radix: u32, most_digits: usize) -> Option<String> {
        let length = self.rest.chars().take(most_digits).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        u8::from_str_radix(digits, radix)
            .ok()
            .filter(|code| (1..128).contains(code))
            .map(|code| char::from(code).into())
    }
}
