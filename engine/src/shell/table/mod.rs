//! What programs do with their words. The facts are in `engine/programs/`, whose README
//! describes each key.

mod options;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use serde::de::{IntoDeserializer, value};

pub(super) use self::options::{Arguments, Item};
use super::Word;

const SOURCES: [&str; 7] = [
    include_str!("../../../programs/build.toml"),
    include_str!("../../../programs/shell.toml"),
    include_str!("../../../programs/wrappers.toml"),
    include_str!("../../../programs/coreutils.toml"),
    include_str!("../../../programs/text.toml"),
    include_str!("../../../programs/transfer.toml"),
    include_str!("../../../programs/git.toml"),
];

static TABLE: LazyLock<Result<Table, String>> = LazyLock::new(load);

type Table = HashMap<String, Arc<Program>>;

/// What a program does with one word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Role {
    Flag,
    #[default]
    Text,
    Read,
    Write,
    Edit,
    ReadTree,
    WriteTree,
    EditTree,
    ReadList,
    Mention,
    Revision,
    Destination,
    Link,
    Into,
    Suffix,
    Keyed,
    Url,
    Remote,
    Method,
    Data,
    Form,
    Downloads,
    Cd,
    Variable,
    Assignment,
    Command,
    Subcommand,
    Placeholder,
    Line,
    Script,
    Sed,
    Awk,
    Archive,
    Code,
}

/// Programs whose grammar is more than options and operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Special {
    Nothing,
    Cd,
    Exit,
    Eval,
    Bash,
    Sh,
    Test,
    Find,
    Shopt,
    Trap,
}

/// What a program may do that its words do not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Hidden {
    Read,
    Write,
    Fetch,
    Cd,
    Code,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct Program {
    also: String,
    pub special: Option<Special>,
    pub plain: bool,
    pub closed: bool,
    pub ordered: bool,
    pub old_style: bool,
    pub detached: bool,
    pub counts: bool,
    pub pairs: String,
    pub same_shell: bool,
    pub assignments: bool,
    pub appends_input: bool,
    pub erased: String,
    pub harmless: Vec<String>,
    /// Options, or starts of operands, and the options that each amounts to.
    implies: BTreeMap<String, String>,
    /// The options that take each role.
    pub options: BTreeMap<String, String>,
    pub when: Vec<When>,
    first: Option<Role>,
    pub first_unless: String,
    operands: Role,
    last: Option<Role>,
    here: bool,
    pub after_dashes: Option<Role>,
    #[serde(skip)]
    pub usage: Usage,
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    pub listed: Vec<Listed>,
}

/// What a program does with its operands.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub first: Option<Role>,
    pub operands: Role,
    pub last: Option<Role>,
    /// With no operand, it takes `.`.
    pub here: bool,
}

/// What changes when one of the `given` options is there and none of the `unless`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct When {
    pub given: String,
    pub unless: String,
    pub operands: Option<Role>,
    pub last: Option<Role>,
    pub here: Option<bool>,
    /// Further roles for options' values, by an option's name.
    pub roles: BTreeMap<String, Role>,
    /// What it does to the directory that it runs in.
    pub cwd: Option<Role>,
    pub method: Option<String>,
    /// It saves each URL under the URL's last name.
    pub saves: bool,
    pub hidden: Option<Hidden>,
}

/// An option in the table.
#[derive(Debug)]
pub(super) struct Listed {
    pub names: Vec<String>,
    pub role: Role,
    /// Its value is optional, and so must be attached.
    pub is_optional: bool,
}

pub(super) fn program(name: &str) -> Option<&'static Program> {
    TABLE.as_ref().ok()?.get(name).map(AsRef::as_ref)
}

/// A table that does not load must deny, not make every program an unlisted one.
pub(super) fn fault() -> Option<&'static str> {
    TABLE.as_ref().err().map(String::as_str)
}

impl Role {
    /// The role of names that come from a list in a file.
    pub fn for_listed_names(self) -> Self {
        if self.hides().is_empty() { Self::Read } else { self }
    }

    /// What a word in this role could do, were it not known.
    fn hides(self) -> &'static [Hidden] {
        use Role::*;
        match self {
            Flag | Text | Mention | Revision | Method | Placeholder | Subcommand | Command => &[],
            Read | ReadTree | ReadList | Data | Form | Cd => &[Hidden::Read],
            Write | WriteTree | Destination | Into | Suffix | Downloads => &[Hidden::Write],
            Edit | EditTree | Link | Keyed => &[Hidden::Read, Hidden::Write],
            Url | Remote | Archive => &[Hidden::Fetch],
            Variable | Assignment | Line | Script | Sed | Awk | Code => &[Hidden::Code],
        }
    }
}

impl Program {
    /// What it could do if any of its options were given.
    pub fn may_hide(&self) -> impl Iterator<Item = Hidden> {
        let in_modes = self.when.iter().flat_map(|when| {
            [when.operands, when.last, when.cwd]
                .into_iter()
                .flatten()
                .chain(when.roles.values().copied())
        });
        let roles = self.listed.iter().map(|listed| listed.role).chain(in_modes);
        let is_open_ended = self.closed || self.usage.operands == Role::Command;
        let hidden = self
            .when
            .iter()
            .filter_map(|when| when.hidden)
            .chain(is_open_ended.then_some(Hidden::Code));
        roles.flat_map(Role::hides).copied().chain(hidden)
    }

    pub fn subcommand(&self, name: &Word) -> Option<&'static Self> {
        program(&format!("{} {}", self.name, name.as_literal()?))
    }

    /// Whether all its words are its own options and operands.
    pub fn has_regular_options(&self) -> bool {
        self.special.is_none() && self.usage.operands != Role::Command
    }

    pub fn option(&self, name: &str) -> Option<&Listed> {
        self.listed.iter().find(|listed| listed.names.iter().any(|own| own == name))
    }

    pub fn implied_by<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a Listed> {
        let implied = self.implies.iter().filter(move |(start, _)| word.starts_with(*start));
        implied.flat_map(|(_, names)| names.split_whitespace()).filter_map(|name| self.option(name))
    }

    fn finish(mut self, name: &str) -> Result<Self, String> {
        name.clone_into(&mut self.name);
        self.usage =
            Usage { first: self.first, operands: self.operands, last: self.last, here: self.here };
        self.ordered |= matches!(self.operands, Role::Command | Role::Subcommand);
        for (key, groups) in &self.options {
            let word = key.strip_prefix("optional-");
            let role = Role::deserialize(word.unwrap_or(key).into_deserializer())
                .map_err(|error: value::Error| format!("{name}: {error}"))?;
            let listed = groups.split(',').map(|group| Listed {
                names: group.split_whitespace().map(str::to_owned).collect(),
                role,
                is_optional: word.is_some(),
            });
            self.listed.extend(listed);
        }
        let conditions = self
            .when
            .iter()
            .flat_map(|when| [&when.given, &when.unless].into_iter().chain(when.roles.keys()));
        let referred = conditions
            .chain([&self.first_unless, &self.erased, &self.pairs])
            .chain(self.implies.values())
            .flat_map(|names| names.split_whitespace());
        if let Some(missing) = { referred }.find(|option| self.option(option).is_none()) {
            return Err(format!("{name}: `{missing}` is not among its options"));
        }
        let names: Vec<&String> = self.listed.iter().flat_map(|listed| &listed.names).collect();
        if let Some(odd) = names.iter().find(|own| {
            !own.starts_with('-') || names.iter().filter(|other| other == own).count() > 1
        }) {
            return Err(format!("{name}: `{odd}` is listed twice, or is no option"));
        }
        Ok(self)
    }
}

fn load() -> Result<Table, String> {
    let mut table = Table::new();
    for source in SOURCES {
        for (name, program) in toml::from_str::<BTreeMap<String, Program>>(source)
            .map_err(|error| error.to_string())?
        {
            let program = Arc::new(program.finish(&name)?);
            for name in program
                .also
                .split(',')
                .map(str::trim)
                .filter(|also| !also.is_empty())
                .chain([name.as_str()])
            {
                if table.insert(name.to_owned(), program.clone()).is_some() {
                    return Err(format!("{name} is listed twice"));
                }
            }
        }
    }
    Ok(table)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_loads() {
        assert_eq!(super::fault(), None);
    }
}
