//! Giving each of a program's words the role that the table names.

use super::files::{NOT_WRITTEN_OUT, path_text, path_word};
use super::flow::Dirs;
use super::variables::Setting;
use super::{At, Walker};
use crate::action::BuiltIn;
use crate::pattern::{Glob, wildcard};
use crate::shell::table::{Arguments, Hidden, Item, Program, Role, Usage, When};
use crate::shell::{Kind, ScriptDeed, Word, awk, sed};

/// A program with its words sorted, and the usage that its options select.
pub(super) struct Call<'a> {
    pub program: &'a Program,
    pub parsed: &'a Arguments<'a>,
    pub usage: Usage,
    pub operands: Vec<&'a Word>,
    modes: Vec<&'a When>,
    /// Whether an option says where the operands are put.
    has_target: bool,
    /// `None` if it is not known.
    method: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub fn new(program: &'a Program, parsed: &'a Arguments<'a>) -> Self {
        let applies = |when: &&When| {
            (when.given.is_empty() || parsed.has(&when.given)) && !parsed.has(&when.unless)
        };
        let modes: Vec<&When> = program.when.iter().filter(applies).collect();
        let mut usage = program.usage;
        for when in &modes {
            usage.operands = when.operands.unwrap_or(usage.operands);
            usage.last = when.last.or(usage.last);
            usage.here = when.here.unwrap_or(usage.here);
        }
        usage.first = usage.first.filter(|_| !parsed.has(&program.first_unless));
        let operands = parsed.items.iter().filter_map(|item| {
            if let Item::Operand { word, .. } = item { Some(*word) } else { None }
        });
        let operands = operands.chain(parsed.rest).collect();
        let method = match parsed.value_of(Role::Method) {
            _ if parsed.is_vague => None,
            Some(word) => word.as_literal(),
            None => {
                Some(modes.iter().rev().find_map(|when| when.method.as_deref()).unwrap_or("GET"))
            }
        };
        let has_target = parsed.value_of(Role::Into).is_some();
        Self { program, parsed, usage, operands, modes, has_target, method }
    }
}

impl Walker<'_> {
    /// Notes what the options and operands do, and returns where a command inside would run.
    pub(super) fn apply(&mut self, call: &Call, at: &At) -> At {
        if call.parsed.is_confused {
            self.unknown_code(
                "it has an option that is abbreviated or not known; spell it out, or leave it out",
                at,
            );
        }
        if call.parsed.is_vague {
            let cause = "a word that is not written out could be any option; write it out or, if it is not a path, put `--` before it";
            call.program.may_hide().for_each(|hidden| self.hidden(hidden, cause, at));
        }
        let mut inner = at.clone();
        let (mut worked_in, mut sed_script, mut position) = (Dirs::default(), Vec::new(), 0);
        // BSD's `sed -i ''` has its empty suffix as a word of its own. GNU's takes that for the
        // script and the next word for a file, which it empties if it prints nothing.
        let has_suffix = call
            .parsed
            .listed()
            .any(|(listed, value)| listed.role == Role::Suffix && value.is_none());
        let skipped = usize::from(
            has_suffix && call.operands.first().is_some_and(|word| word.as_literal() == Some("")),
        );
        let may_be_file = skipped > 0 && call.parsed.has("-n");
        for item in call.parsed.items.iter().take_while(|_| self.meter.spend(8)) {
            match item {
                Item::Option { value: None, .. } => {}
                Item::Option { listed: None, value: Some(value), .. } => {
                    self.mention(Role::Edit, value, at)
                }
                Item::Option { listed: Some(listed), value: Some(value), .. } => {
                    let also = call
                        .modes
                        .iter()
                        .flat_map(|when| &when.roles)
                        .filter(|(name, _)| listed.names.contains(name));
                    for role in [listed.role].into_iter().chain(also.map(|(_, role)| *role)) {
                        match role {
                            Role::Cd => inner.dirs = self.enter(value, &inner),
                            Role::Sed => sed_script.push(value),
                            Role::Write if value.as_literal() == Some("-") => {}
                            _ => self.role(role, value, call, at),
                        }
                    }
                    if listed.role == Role::Cd {
                        worked_in = worked_in.or(&inner.dirs);
                    }
                }
                Item::Operand { word, follows_dashes } => {
                    worked_in = worked_in.or(&inner.dirs);
                    position += 1;
                    let is_first = position == skipped + 1;
                    match call.usage.first.filter(|_| is_first) {
                        Some(Role::Sed) => sed_script.push(word),
                        Some(role) => self.role(role, word, call, &inner),
                        None => {}
                    }
                    if position > skipped
                        && (!is_first
                            || call.usage.first.is_none()
                            || may_be_file
                            || word.may_be_many())
                    {
                        self.operand(word, position, *follows_dashes, call, &inner);
                    }
                }
            }
        }
        if let Some((role, word)) = call.usage.first.zip(call.parsed.rest.first()) {
            self.role(role, word, call, at);
            if word.may_be_many() {
                self.unknown_code("the words before its command are not written out", at);
            }
        }
        if call.usage.here && call.operands.len() <= usize::from(call.usage.first.is_some()) {
            self.role(call.usage.operands, &Word::literal("."), call, &inner);
        }
        if !sed_script.is_empty() {
            let lines: Option<Vec<&str>> =
                sed_script.iter().map(|word| word.as_literal()).collect();
            self.script(lines.map(|lines| sed::deeds(&lines.join("\n"))), at);
        }
        self.modes(call, &At { dirs: worked_in.or(&inner.dirs), ..at.clone() }, &mut inner);
        inner
    }

    pub(super) fn input_file(&mut self, word: &Word, at: &At) {
        if word.as_literal() != Some("-") {
            self.file(Role::Read, word, at);
        }
    }

    /// A git revision or path. Inside the repository the two cannot be told apart.
    pub(super) fn revision(&mut self, word: &Word, at: &At) {
        let is_outside = path_text(word)
            .is_some_and(|path| path.starts_with('/') || path.split('/').any(|name| name == ".."));
        match word.kind {
            _ if is_outside => self.file(Role::ReadTree, word, at),
            Kind::Literal => self.mention(Role::Read, word, at),
            _ => self.file(Role::Read, word, at),
        }
    }

    fn operand(
        &mut self,
        word: &Word,
        position: usize,
        follows_dashes: bool,
        call: &Call,
        at: &At,
    ) {
        let last = call.usage.last.filter(|_| position == call.operands.len() && !call.has_target);
        let sources = call.operands.get(..position - 1).unwrap_or_default();
        let is_only = sources.is_empty() && !word.may_be_many();
        if last.is_none() || is_only || word.may_be_many() {
            let role =
                call.program.after_dashes.filter(|_| follows_dashes).unwrap_or(call.usage.operands);
            self.role(role, word, call, at);
        }
        match last {
            Some(role @ (Role::Destination | Role::Link)) if is_only => {
                self.place_into(role, &[word], &Word::literal("."), true, call, at)
            }
            Some(role @ (Role::Destination | Role::Link)) => {
                self.place_into(role, sources, word, false, call, at)
            }
            Some(role) if !is_only => self.role(role, word, call, at),
            _ => {}
        }
    }

    fn place_into(
        &mut self,
        role: Role,
        sources: &[&Word],
        target: &Word,
        is_directory: bool,
        call: &Call,
        at: &At,
    ) {
        let is_tree = matches!(call.usage.operands, Role::ReadTree | Role::EditTree);
        self.destination(
            sources,
            target,
            is_directory,
            if is_tree { Role::WriteTree } else { Role::Write },
            at,
        );
        if role == Role::Link {
            // A link lends its target to whatever follows, and a relative one starts where the link is.
            let beside = path_text(target)
                .map_or_else(|| target.clone(), |path| path_word(format!("{path}/..")));
            let mut dirs = self.directories(target, at);
            if !is_directory {
                dirs = dirs.or(&self.directories(&beside, at));
            }
            sources.iter().take_while(|_| self.meter.spend(8)).for_each(|source| {
                self.file(Role::EditTree, source, &At { dirs: dirs.clone(), ..at.clone() })
            });
        }
    }

    pub(super) fn role(&mut self, role: Role, word: &Word, call: &Call, at: &At) {
        match role {
            Role::Read => self.input_file(word, at),
            Role::Write | Role::Edit | Role::ReadTree | Role::WriteTree | Role::EditTree => {
                self.file(role, word, at)
            }
            Role::ReadList => {
                self.input_file(word, at);
                self.role(call.usage.operands.for_listed_names(), &Word::anything("…"), call, at);
            }
            Role::Mention => self.mention(Role::Edit, word, at),
            Role::Revision => self.revision(word, at),
            Role::Into => self.place_into(
                call.usage.last.unwrap_or(role),
                &call.operands,
                word,
                true,
                call,
                at,
            ),
            Role::Suffix => self.backups(word, call, at),
            Role::Keyed => match word.split_at('=') {
                Some(("if", path)) => self.file(Role::Read, &path, at),
                Some(("of", path)) => self.file(Role::Write, &path, at),
                None if word.as_literal().is_none() => {
                    self.file(Role::Edit, &Word::anything(&word.text), at)
                }
                _ if word.splits() => self.file(Role::Edit, word, at),
                _ => {}
            },
            Role::Url => self.url(word, call.method, at),
            Role::Remote => self.remote(word, at),
            Role::Data => self.data(word, at),
            Role::Form => self.form(word, at),
            Role::Archive
                if word.as_literal().is_none_or(|path| {
                    path.split('/').next().is_some_and(|start| start.contains(':'))
                }) =>
            {
                self.unknown(BuiltIn::Fetch, "tar takes `host:file` as a file on that host", at);
            }
            Role::Variable => self.set_variable(
                word.as_literal().unwrap_or_default(),
                Setting::Incidental { is_number: false },
                at,
            ),
            Role::Assignment => self.assignment_word(word, at),
            Role::Line => drop(self.in_subshell(|walker| walker.inner_line(word, false, at))),
            Role::Script => {
                self.file(Role::Read, word, at);
                let is_piped = |location: &crate::place::Location| {
                    location.known().is_none_or(|path| {
                        path.text().starts_with("/dev/") || path.text().starts_with("/proc/")
                    })
                };
                if word.kind == Kind::Stream || self.locations(word, at).iter().any(is_piped) {
                    self.unknown_code(
                        "the commands that it runs are not in the line or in a named file",
                        at,
                    );
                }
            }
            Role::Awk => self.script(word.as_literal().map(awk::deeds), at),
            Role::Code if !self.is_harmless(word, call.program) => {
                self.unknown_code("one of its options or operands makes it run other code", at)
            }
            _ => {}
        }
    }

    pub(super) fn is_harmless(&self, word: &Word, program: &Program) -> bool {
        let text = word
            .as_literal()
            .map_or_else(|| format!("{}{}", word.prefix(), wildcard::ANY), str::to_owned);
        program.harmless.iter().any(|glob| Glob::new(glob).matches(&text, self.meter))
    }

    fn modes(&mut self, call: &Call, worked_in: &At, inner: &mut At) {
        for when in &call.modes {
            if let Some(role) = when.cwd {
                self.role(role, &Word::literal("."), call, worked_in);
            }
            match when.hidden {
                Some(Hidden::Cd) => inner.dirs = self.note_move(),
                Some(hidden) => {
                    self.hidden(hidden, "it takes more from elsewhere than its words show", inner)
                }
                None => {}
            }
            if when.saves {
                let dirs = call
                    .parsed
                    .value_of(Role::Downloads)
                    .map_or_else(|| inner.dirs.clone(), |dir| self.directories(dir, inner));
                let in_options = call
                    .parsed
                    .listed()
                    .filter(|(listed, _)| listed.role == Role::Url)
                    .filter_map(|(_, url)| url);
                for url in call
                    .operands
                    .iter()
                    .copied()
                    .chain(in_options)
                    .take_while(|_| self.meter.spend(8))
                {
                    self.save(url, &At { dirs: dirs.clone(), ..inner.clone() });
                }
            }
        }
    }

    fn hidden(&mut self, hidden: Hidden, cause: &'static str, at: &At) {
        match hidden {
            Hidden::Read => self.unknown(BuiltIn::Read, cause, at),
            Hidden::Write => self.unknown(BuiltIn::Write, cause, at),
            Hidden::Fetch => self.unknown(BuiltIn::Fetch, cause, at),
            Hidden::Cd | Hidden::Code => self.unknown_code(cause, at),
        }
    }

    /// The copies that `sed -i.bak` leaves. A `*` or `/` in the suffix can put them anywhere.
    fn backups(&mut self, suffix: &Word, call: &Call, at: &At) {
        let Some(suffix) = suffix.as_literal().filter(|suffix| !suffix.contains(['*', '/'])) else {
            return self.unknown(BuiltIn::Write, NOT_WRITTEN_OUT, at);
        };
        for operand in call
            .operands
            .iter()
            .skip(usize::from(call.usage.first.is_some()))
            .take_while(|_| self.meter.spend(8 + suffix.len()))
        {
            let copy = path_text(operand).map_or_else(
                || Word::anything(&operand.text),
                |path| path_word(format!("{path}{suffix}")),
            );
            self.file(Role::Write, &copy, at);
        }
    }

    fn script(&mut self, deeds: Option<Vec<ScriptDeed>>, at: &At) {
        let Some(deeds) = deeds else {
            return self.unknown_code("its script is not written out", at);
        };
        for deed in deeds {
            match deed {
                ScriptDeed::Read(path) => self.input_file(&Word::literal(path), at),
                ScriptDeed::Write(path) => self.file(Role::Write, &Word::literal(path), at),
                ScriptDeed::Unknown => {
                    self.unknown_code("its script runs a command, or is not understood", at)
                }
            }
        }
    }
}
