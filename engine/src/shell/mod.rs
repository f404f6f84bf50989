//! What a bash line would do: the programs it runs, the files it names, the URLs it fetches and
//! the variables it sets. Whatever is not understood is reported as unknown, never passed over.

mod awk;
mod braces;
mod invocation;
mod sed;
mod syntax;
mod table;
mod walk;
mod word;

use std::rc::Rc;

pub(crate) use self::invocation::{Invocation, Shape};
pub(crate) use self::walk::{analyse, paths_named};
pub(crate) use self::word::{Kind, Word};
use crate::action::BuiltIn;
use crate::effect::{Need, Reach};
use crate::pattern::Segments;

/// One thing that a line does, and the part of the line that does it.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub deed: Deed,
    pub need: Need,
    pub quote: Rc<str>,
    /// How often the line names it.
    pub times: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Deed {
    Run(Rc<Invocation>),
    /// [`BuiltIn::Read`] or [`BuiltIn::Write`].
    File(BuiltIn, Segments, Reach),
    /// The method is `None` when it is not known.
    Fetch {
        url: String,
        method: Option<String>,
    },
    SetEnv(String),
    /// That action on something that cannot be known, and why.
    Unknown(BuiltIn, &'static str),
    Malformed(String),
}

/// What a sed or awk script does beyond its input and output.
#[derive(Debug, PartialEq, Eq)]
enum ScriptDeed {
    Read(String),
    Write(String),
    /// It runs commands, or could not be read.
    Unknown,
}

/// The steps of a command that was not given as text, and so may do anything.
pub(crate) fn unseen() -> Vec<Step> {
    let step = |action| Step {
        deed: Deed::Unknown(action, "`command` is not a string"),
        need: Need::Grant,
        quote: "command".into(),
        times: 1,
    };
    BuiltIn::ALL.map(step).into()
}
