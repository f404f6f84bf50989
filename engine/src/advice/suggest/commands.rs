//! From one command to a pattern for others like it.

use crate::json::Json;
use crate::pattern::line_of;
use crate::shell::{Invocation, Word};

const LONGEST_EXACT: usize = 120;

/// A script's interpreter, by its name less any version, and how its scripts' names end.
const INTERPRETERS: [(&str, &[&str]); 12] = [
    ("python", &["py"]),
    ("py", &["py"]),
    ("pypy", &["py"]),
    ("node", &["js", "mjs", "cjs", "ts"]),
    ("tsx", &["ts"]),
    ("ruby", &["rb"]),
    ("perl", &["pl"]),
    ("php", &["php"]),
    ("lua", &["lua"]),
    ("rscript", &["R"]),
    ("bash", &["sh"]),
    ("sh", &["sh"]),
];
/// Words that run the command after them.
const RUNNERS: [&[&str]; 9] = [
    &["uv", "run"],
    &["poetry", "run"],
    &["pipenv", "run"],
    &["bundle", "exec"],
    &["pnpm", "exec"],
    &["npm", "exec"],
    &["npx"],
    &["uvx"],
    &["coverage", "run"],
];
/// They test, check or compile, which runs the workspace's code at most.
const TOOLS: &str = "pytest unittest py_compile compileall doctest json.tool mypy pyright ruff black isort flake8 \
    pylint pycodestyle pyflakes jest vitest tsc eslint prettier gofmt rustfmt rustc rspec rubocop phpunit cc c++ \
    gcc g++ clang clang++ javac ctest sphinx-build which type sleep seq expr tr uname id whoami pwd ps";
/// Their first word only picks a family of commands.
const FAMILIES: &str = "gh aws gcloud az docker podman kubectl helm";
const FAMILY_WORDS: &str = "run remote config submodule worktree mod tool pip compose";
/// In the table, yet doing more than their words show.
const BY_SUBCOMMAND: &str = "git make gmake mvn mvnw gradle gradlew rake";
/// What follows their `run` is one of the project's scripts, and not any program.
const SCRIPT_RUNNERS: &str = "npm pnpm yarn bun";
const NEVER: &str = "sudo doas su eval exec chroot procura zsh dash fish pwsh osascript";
const NETWORK_PROGRAMS: &str =
    "curl wget ssh scp sftp rsync nc ncat socat telnet ftp ping dig twine http.server ensurepip";
const OUTWARD_WORDS: &str = "push publish deploy release upload install download fetch pull clone ls-remote login \
    submodule send-email update upgrade get add i ci sync dlx";

pub(super) enum Reading {
    Local(String),
    /// It pushes, publishes, installs or reaches the network.
    Outward(String),
}

/// The error says why no pattern is safe.
pub(super) fn generalise(command: &Invocation) -> Result<Reading, &'static str> {
    let words = command.trimmed.as_ref().unwrap_or(&command.words);
    let mut pattern = Pattern::default();
    pattern.command(words, command.is_listed())?;
    let text = pattern.words.join(" ");
    Ok(if pattern.is_outward { Reading::Outward(text) } else { Reading::Local(text) })
}

/// `python3 *.py` would also take `-c…#.py`, which is inline code that ends like a script's name.
pub(super) fn guards<'a>(rules: impl Iterator<Item = &'a str>) -> Vec<Json> {
    let mut guards: Vec<String> = rules
        .filter_map(|rule| {
            let (before, ending) = rule.strip_suffix(" *)")?.rsplit_once(" *.")?;
            Some(format!("{before} -*.{ending} *)"))
        })
        .collect();
    guards.dedup();
    guards.into_iter().map(Json::from).collect()
}

#[derive(Default)]
struct Pattern {
    words: Vec<String>,
    is_outward: bool,
}

impl Pattern {
    fn command(&mut self, words: &[Word], is_listed: bool) -> Result<(), &'static str> {
        let (first, rest) = words.split_first().ok_or("it names no command")?;
        let name = self.take(first)?.rsplit('/').next().unwrap_or_default().to_lowercase();
        let starts_with = |runner: &&&[&str]| {
            let after = runner.iter().skip(1);
            runner.first() == Some(&name.as_str())
                && after.clone().count() < rest.len()
                && after.zip(rest).all(|(word, given)| given.as_literal() == Some(word))
        };
        let bare = unversioned(&name);
        self.is_outward |= among(NETWORK_PROGRAMS, &name);
        if among(NEVER, &name) {
            return Err("it would run any command");
        }
        if let Some(runner) = RUNNERS.iter().find(starts_with) {
            let (own, inner) = rest.split_at_checked(runner.len() - 1).unwrap_or_default();
            own.iter().try_for_each(|word| self.take(word).map(drop))?;
            return match inner.first().and_then(Word::as_literal) {
                Some(word) if !word.starts_with('-') => self.command(inner, false),
                _ => self.exactly(inner),
            };
        }
        if let Some((_, endings)) = INTERPRETERS.iter().find(|(own, _)| *own == bare) {
            return self.script(rest, endings);
        }
        let is_script = first.text.contains('/') && bare.contains('.');
        if self.is_outward
            || is_script
            || among(TOOLS, &name)
            || (is_listed && !among(BY_SUBCOMMAND, &name))
        {
            self.is_outward |= is_script && has_drastic_part(&name);
            return self.open();
        }
        self.subcommand(&name, rest)
    }

    fn script(&mut self, words: &[Word], endings: &[&str]) -> Result<(), &'static str> {
        const INLINE: &str = "it runs inline code, and a rule for that would allow any";
        let mut rest = words;
        while let Some((word, after)) = rest.split_first() {
            let ending = endings
                .iter()
                .find(|ending| word.text.rsplit_once('.').is_some_and(|(_, own)| own == **ending));
            match (word.as_literal(), ending) {
                (Some("-m"), _) if endings == ["py"] => {
                    self.take(word)?;
                    return self.command(after, false);
                }
                (Some("--version" | "-V"), _) if after.is_empty() => return self.exactly(rest),
                (Some("-u" | "-B" | "-O" | "-I" | "-x" | "-Wa" | "-Wd"), _) => {
                    self.take(word).map(drop)?
                }
                _ if word.text.starts_with('-') || word.text.starts_with("/dev/") => {
                    return Err(INLINE);
                }
                (_, Some(ending)) => {
                    self.words.push(format!("*.{ending}"));
                    return self.open();
                }
                _ => return self.take(word).map(drop).and_then(|()| self.open()),
            }
            rest = after;
        }
        Err(INLINE)
    }

    fn subcommand(&mut self, name: &str, words: &[Word]) -> Result<(), &'static str> {
        let is_name = |word: &&Word| {
            word.as_literal().is_some_and(|text| {
                text.starts_with(|c: char| c.is_ascii_lowercase())
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
            })
        };
        let is_outward = |word: &Word| {
            (has_drastic_part(&word.text)
                || word.text.split(':').any(|part| among(OUTWARD_WORDS, part)))
                && (name, word.text.as_str()) != ("git", "add")
        };
        let wanted = if among(FAMILIES, name)
            || words.first().is_some_and(|word| among(FAMILY_WORDS, &word.text))
        {
            2
        } else {
            1
        };
        let names: Vec<&Word> = words.iter().take(wanted).take_while(is_name).collect();
        self.is_outward |= among(FAMILIES, name);
        let starts_another = |word: &&Word| {
            let is_interpreter =
                INTERPRETERS.iter().any(|(own, _)| *own == unversioned(&word.text));
            is_interpreter
                || among(NEVER, &word.text)
                || among("x env shell", &word.text)
                || (word.text == "run" && !among(SCRIPT_RUNNERS, name))
        };
        // Each further word of `make test` is another target.
        if names.len() < wanted
            || names.iter().any(starts_another)
            || (among(BY_SUBCOMMAND, name) && name != "git")
        {
            self.is_outward |= words.iter().any(is_outward);
            return self.exactly(words);
        }
        for word in names {
            self.is_outward |= is_outward(word);
            self.take(word)?;
        }
        self.open()
    }

    fn exactly(&mut self, words: &[Word]) -> Result<(), &'static str> {
        if words.iter().map(|word| word.text.len()).sum::<usize>() > LONGEST_EXACT {
            return Err("its words are too many to list, and too unusual to leave open");
        }
        words.iter().try_for_each(|word| self.take(word).map(drop))
    }

    fn take<'a>(&mut self, word: &'a Word) -> Result<&'a str, &'static str> {
        let text = word.as_literal().ok_or("a word that matters cannot be known beforehand")?;
        self.words.push(line_of([text]));
        Ok(text)
    }

    fn open(&mut self) -> Result<(), &'static str> {
        self.words.push("*".to_owned());
        Ok(())
    }
}

fn among(words: &str, word: &str) -> bool {
    words.split(' ').any(|one| one == word)
}

fn unversioned(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// An option such as `--release` is none.
fn has_drastic_part(name: &str) -> bool {
    !name.starts_with('-')
        && name
            .split(['.', '_', '-', ':'])
            .any(|part| among("push publish deploy release upload destroy", part))
}
