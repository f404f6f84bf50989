use std::rc::Rc;

use super::variables::Setting;
use super::{At, Walker};
use crate::action::BuiltIn;
use crate::effect::Need;
use crate::shell::syntax::{Descriptor, Redirect, Source};
use crate::shell::table::Role;
use crate::shell::{Deed, Kind, Word};

const SOCKETS: [(&str, &str); 2] = [("/dev/tcp/", "tcp"), ("/dev/udp/", "udp")];

impl Walker<'_> {
    /// Returns the command's standard input, if that is written in the line.
    pub(super) fn redirects(&mut self, redirects: &[Redirect], at: &At) -> Option<Rc<Word>> {
        let mut input = None;
        for Redirect { descriptor, source } in redirects {
            let number = match descriptor {
                Descriptor::Number(number) => Some(*number),
                Descriptor::Named(name) => {
                    self.set_variable(name, Setting::Incidental { is_number: true }, at);
                    None
                }
            };
            let text = self.redirect(number, source, at);
            if number == Some(0) {
                input = text.map(Rc::new);
            }
        }
        input
    }

    fn redirect(&mut self, number: Option<u32>, source: &Source, at: &At) -> Option<Word> {
        let is_output = matches!(number, Some(1 | 2));
        let (role, word) = match source {
            Source::HereString(word) => return Some(self.expand_whole(word, at)),
            Source::HereDocument(body) => {
                return body.get().map(|body| self.expand_whole(body, at));
            }
            Source::Read(word) => (Role::Read, word),
            Source::Write(word) | Source::Duplicate(word) => (Role::Write, word),
            Source::ReadWrite(word) => (Role::Edit, word),
        };
        for target in self.expand(word, at) {
            // Opening /dev/stdout opens its file anew, so one that was only readable becomes writable.
            self.found.streams |= match (source, target.as_literal()) {
                (Source::Duplicate(_), Some("-")) => false,
                (Source::Duplicate(_), from) => {
                    (is_output && !matches!(from, Some("1" | "2"))) || number == Some(0)
                }
                (Source::Read(_), _) => is_output,
                _ => number == Some(0),
            };
            let is_descriptor = target.as_literal().is_some_and(|text| {
                text.strip_suffix('-').unwrap_or(text).chars().all(|c| c.is_ascii_digit())
            });
            match source {
                Source::Duplicate(_) if is_descriptor => {}
                // Bash expands the file's name a second time here.
                Source::Duplicate(_) if !target.as_literal().is_some_and(is_inert) => {
                    self.unknown_code("bash expands the word after `>&` twice; write `&>`", at);
                }
                _ if self.socket(&target, at) => {}
                _ => self.file(role, &target, at),
            }
        }
        None
    }

    /// Whether the target is surely one of bash's names for a network connection.
    fn socket(&mut self, target: &Word, at: &At) -> bool {
        let prefix = target.prefix();
        for (directory, scheme) in SOCKETS {
            if let Some((host, port)) =
                target.as_literal().and_then(|path| path.strip_prefix(directory)?.split_once('/'))
            {
                self.note(
                    Deed::Fetch { url: format!("{scheme}://{host}:{port}"), method: None },
                    Need::Grant,
                    at,
                );
                return true;
            }
            let is_open = matches!(target.kind, Kind::Unknown(_)) && directory.starts_with(prefix);
            if is_open || prefix.starts_with(directory) {
                self.note(
                    Deed::Unknown(
                        BuiltIn::Fetch,
                        "a redirection can open a connection, and its target is not written out",
                    ),
                    Need::NoRestriction,
                    at,
                );
            }
        }
        false
    }
}

fn is_inert(name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))
}
