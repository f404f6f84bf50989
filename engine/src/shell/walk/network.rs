//! The URLs of curl, wget and git, and the files that they send and save.

use super::files::NOT_WRITTEN_OUT;
use super::{At, Walker};
use crate::action::BuiltIn;
use crate::effect::Need;
use crate::shell::table::Role;
use crate::shell::{Deed, Kind, Word};

const MAX_METHOD_BYTES: usize = 64;

impl Walker<'_> {
    /// `method` is `None` when it is not known.
    pub(super) fn url(&mut self, word: &Word, method: Option<&str>, at: &At) {
        let Some(url) = url_text(word) else {
            let cause = "the URL is not written out, or is one of curl's globs";
            // It may be a `file:` URL.
            if !word.prefix().starts_with("http") {
                for action in [BuiltIn::Read, BuiltIn::Write] {
                    self.note(Deed::Unknown(action, cause), Need::NoRestriction, at);
                }
            }
            return self.unknown(BuiltIn::Fetch, cause, at);
        };
        if let Some(path) = url
            .split_at_checked(5)
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file:"))
            .map(|(_, path)| path)
        {
            let path = path.strip_prefix("//").unwrap_or(path);
            let path = if path.starts_with('/') && !path.contains(['%', '?', '#']) {
                Word::literal(path)
            } else {
                Word::anything(path)
            };
            // An upload writes it, whatever the method.
            return self.file(Role::Edit, &path, at);
        }
        // With no scheme both programs assume one. `http:/host` has one, and stays in doubt.
        let has_scheme = url.split('/').next().is_some_and(|start| start.ends_with(':'));
        let url = if has_scheme { url.to_owned() } else { format!("http://{url}") };
        self.note(
            Deed::Fetch {
                url,
                method: method.filter(|method| method.len() <= MAX_METHOD_BYTES).map(str::to_owned),
            },
            Need::Grant,
            at,
        );
    }

    /// Saving a URL under its own last name, in the directories of `at`.
    pub(super) fn save(&mut self, word: &Word, at: &At) {
        let path = url_text(word).map(|url| url.split_once("://").map_or(url, |(_, rest)| rest));
        let name = path.map(|path| {
            path.split_once('/')
                .and_then(|(_, path)| path.rsplit('/').next())
                .filter(|name| !name.is_empty())
                .unwrap_or("index.html")
        });
        match name.filter(|_| path.is_some_and(|path| !path.contains(['%', '?', '#', '\\']))) {
            Some(name) => self.file(Role::Write, &Word::literal(format!("./{name}")), at),
            None => self.unknown(
                BuiltIn::Write,
                "the name that the URL is saved under is not plain; name the file",
                at,
            ),
        }
    }

    /// A git remote: a URL, `host:path`, a path or a name.
    pub(super) fn remote(&mut self, word: &Word, at: &At) {
        let Some(text) = word.as_literal() else { return self.url(word, None, at) };
        match text.split_once(':').filter(|(host, _)| !host.contains('/')) {
            Some((_, rest)) if rest.starts_with(':') => {
                self.unknown_code("it names a transport that is a program", at)
            }
            Some((_, rest)) if rest.starts_with("//") => self.url(word, None, at),
            Some((host, path)) => self.url(
                &Word::literal(format!("ssh://{host}/{}", path.trim_start_matches('/'))),
                None,
                at,
            ),
            None => self.revision(word, at),
        }
    }

    /// Text, or `@file`.
    pub(super) fn data(&mut self, word: &Word, at: &At) {
        if word.text.contains("%output{") {
            self.unknown(BuiltIn::Write, NOT_WRITTEN_OUT, at);
        }
        if word.prefix().starts_with('@') {
            self.input_file(&word.tail(1), at);
        } else if word.prefix().is_empty() && word.as_literal().is_none() {
            self.unknown(BuiltIn::Read, "the value may start with `@`, which sends a file", at);
        }
    }

    /// `name=text`, `name=@file`, `name=<file` or `name@file`.
    pub(super) fn form(&mut self, word: &Word, at: &At) {
        let prefix = word.prefix();
        let start = prefix.find(['=', '@']).map(|at| prefix.split_at(at));
        let path = match start {
            Some((name, rest)) if rest.starts_with("=@") || rest.starts_with("=<") => {
                Some(word.tail(name.len() + 2))
            }
            Some((name, rest)) if rest.starts_with('@') => Some(word.tail(name.len() + 1)),
            _ => None,
        };
        let is_plain = word.as_literal().is_some_and(|text| {
            !text.contains("headers=") && (path.is_none() || !text.contains([',', '"', ' ']))
        });
        match path {
            _ if !is_plain => self.unknown(BuiltIn::Read, "the field may name a file to send", at),
            Some(path) => {
                self.input_file(&Word::literal(path.text.split(';').next().unwrap_or_default()), at)
            }
            None => {}
        }
    }
}

/// An unquoted `?` makes a URL a glob, which past the host changes nothing that matters.
fn url_text(word: &Word) -> Option<&str> {
    let is_past_host =
        || word.prefix().split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
    let text = match word.kind {
        Kind::Literal => &word.text,
        Kind::Glob(_) if is_past_host() && !word.text.contains('*') => &word.text,
        _ => return None,
    };
    // curl expands `{a,b}` and `[1-9]` itself. `[::1]` is an address.
    let before_query = text.split(['?', '#']).next().unwrap_or_default();
    let is_globbed = before_query.contains('{')
        || before_query
            .split('[')
            .skip(1)
            .any(|inside| inside.split(']').next().is_some_and(|inside| inside.contains('-')));
    (!is_globbed).then_some(text)
}
