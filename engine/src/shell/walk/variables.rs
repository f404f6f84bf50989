//! Setting variables, and the places where bash runs a variable's value as code.
//!
//! In arithmetic a value is an expression, and `a[$(command)]` is a valid one. So arithmetic is
//! understood only over variables that the line does not fill with text.

use super::{At, Walker};
use crate::effect::Need;
use crate::shell::syntax::{Assignment, Expansion, Part, Variable, is_name};
use crate::shell::{Deed, Kind, Word};

/// Bash runs, or takes settings from, the values of these.
const CODE: [&str; 8] = [
    "BASHOPTS",
    "BASH_ALIASES",
    "BASH_CMDS",
    "BASH_ENV",
    "EXECIGNORE",
    "PROMPT_COMMAND",
    "PS4",
    "SHELLOPTS",
];
/// What is assigned to these is arithmetic.
const INTEGERS: [&str; 6] = ["BASHPID", "HISTCMD", "OPTIND", "RANDOM", "SECONDS", "SRANDOM"];
/// Commands fill these as they run.
const FILLED: [&str; 8] =
    ["_", "DIRSTACK", "FUNCNAME", "MAPFILE", "OLDPWD", "OPTARG", "PWD", "REPLY"];
const ASSIGNING: [&str; 13] =
    ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];
const EVALUATED: &str = "bash would evaluate text that is only known when it runs";

#[derive(Clone, Copy)]
pub(super) enum Setting {
    Assigned {
        is_number: bool,
    },
    /// By a loop, `read` or arithmetic. A lower-case name is then the line's own, and needs no rule.
    Incidental {
        is_number: bool,
    },
}

impl Walker<'_> {
    pub(super) fn assignment(&mut self, assignment: &Assignment, at: &At) {
        self.arithmetic(&assignment.subscript, at);
        let is_number = is_number(&self.expand_whole(&assignment.value, at));
        self.set_variable(&assignment.name, Setting::Assigned { is_number }, at);
    }

    /// `NAME=VALUE` or `NAME` as an operand, as `export` and `env` take it.
    pub(super) fn assignment_word(&mut self, word: &Word, at: &At) {
        match word.split_at('=').filter(|_| !word.may_be_many()) {
            // `declare` parses such a value as an array, expansions and all.
            Some((_, value))
                if value.prefix().starts_with('(') && value.text.contains(['$', '`', '[', '<']) =>
            {
                self.unknown_code(EVALUATED, at)
            }
            Some((name, value)) => self.set_variable(
                name.trim_end_matches('+'),
                Setting::Assigned { is_number: is_number(&value) },
                at,
            ),
            None => self.set_variable(
                word.as_literal().unwrap_or_default(),
                Setting::Assigned { is_number: true },
                at,
            ),
        }
    }

    pub(super) fn set_variable(&mut self, name: &str, setting: Setting, at: &At) {
        if !is_name(name) {
            return self
                .unknown_code("the name of the variable that it sets is not a plain one", at);
        }
        let (Setting::Assigned { is_number } | Setting::Incidental { is_number }) = setting;
        let is_own = !name.contains(char::is_uppercase)
            && !name.ends_with("_proxy")
            && !name.starts_with("npm_");
        let need = if is_own && matches!(setting, Setting::Incidental { .. }) {
            Need::NoRestriction
        } else {
            Need::Grant
        };
        self.note(Deed::SetEnv(name.to_owned()), need, at);
        if CODE.contains(&name) || (INTEGERS.contains(&name) && !is_number) {
            self.unknown_code("it sets a variable that bash runs as code", at);
        }
        if !is_number {
            self.found.tainted.insert(name.to_owned());
        }
        self.found.globbing |= name == "GLOBIGNORE";
        self.found.home |= name == "HOME";
        self.found.cd_path |= name == "CDPATH";
    }

    /// Whether the line can choose the variable's value.
    pub(super) fn is_tainted(&mut self, name: &str) -> bool {
        self.consulted.insert(name.to_owned());
        !is_name(name)
            || name.starts_with("BASH_")
            || FILLED.contains(&name)
            || self.known.tainted.contains(name)
    }

    pub(super) fn arithmetic(&mut self, expression: &[Part], at: &At) {
        self.follow_expansions(expression, at);
        let mut text = String::new();
        let mut is_plain = true;
        for part in expression {
            match part {
                Part::Bare(literal) | Part::Quoted(literal) => text.push_str(literal),
                Part::Expansion { what, .. } => {
                    // Next to a letter, even a number would spell another variable's name.
                    is_plain &= !text.ends_with(|c: char| c.is_alphabetic() || c == '_')
                        && self.is_inert(what);
                    text.push('0');
                }
            }
        }
        let mut rest = text.as_str();
        let is_word_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let assigns = ASSIGNING.iter().any(|operator| text.contains(operator));
        while let Some((before, from_name)) =
            rest.find(is_word_char).and_then(|start| rest.split_at_checked(start))
        {
            let after = from_name.trim_start_matches(is_word_char);
            let name = from_name.strip_suffix(after).unwrap_or_default();
            rest = after;
            if is_name(name) && self.meter.spend(8) {
                is_plain &= !self.is_tainted(name);
                let (before, after) = (before.trim_end(), after.trim_start());
                let is_target = ASSIGNING.iter().any(|operator| after.starts_with(operator))
                    && !after.starts_with("==");
                if is_target
                    || before.ends_with("++")
                    || before.ends_with("--")
                    || (assigns && after.starts_with('['))
                {
                    self.set_variable(name, Setting::Incidental { is_number: true }, at);
                }
            }
        }
        if !is_plain || text.contains(['$', '`']) {
            self.unknown_code(EVALUATED, at);
        }
    }

    fn is_inert(&mut self, expansion: &Expansion) -> bool {
        match expansion {
            Expansion::Arithmetic(_) => true,
            Expansion::Variable(variable) => {
                let has_plain_default = variable.operand.iter().all(|part| matches!(part, Part::Bare(text) if !text.contains(char::is_alphabetic) && !text.contains(['_', '['])));
                is_numeric(variable) || (has_plain_default && !self.is_tainted(&variable.name))
            }
            _ => false,
        }
    }
}

pub(super) fn is_numeric(variable: &Variable) -> bool {
    variable.operand.is_empty()
        && (variable.is_length || matches!(variable.name.as_str(), "?" | "$" | "#"))
}

pub(super) fn is_number(word: &Word) -> bool {
    match &word.kind {
        Kind::Literal => word.text.chars().all(|c| c.is_ascii_digit() || c == '-'),
        Kind::Unknown(unknown) => {
            unknown.is_numeric && matches!(word.text.as_str(), "$((…))" | "$?" | "$#" | "$$")
        }
        _ => false,
    }
}
