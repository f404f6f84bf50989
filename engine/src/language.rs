//! Numbers the versions of the scope language, and lists how they differ.
//!
//! A check is judged by the current version, and its entry records the number. Replay judges it
//! again by that version, so code that changes a verdict or a charge must ask [`Language::has`], and
//! must leave the older path as it was, down to the steps that it takes from the meter. The table of
//! programs keeps its own differences, with the key `since`.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Language {
    V1 = 1,
    V2 = 2,
}

/// Names one way in which a version differs from those before it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    /// `git-push` is also `git push`.
    DashedSubcommands,
    /// In a pattern that grants, `*.py` does not match the option `-Wa.py`.
    WildcardsSkipOptions,
    /// `shell.inspect(PATTERN)` grants the commands that only look.
    Inspection,
    /// An option is found however long its cluster is.
    LongClusters,
    /// A directory in `resolved` can stand for the project's own.
    ProjectDirs,
    /// `find` reads all that is below its roots.
    FindReadsTrees,
    /// A line's own variables are followed, and some need no rule.
    FollowedVariables,
    /// `/usr/bin/grep` is granted as `grep` is.
    SystemPrograms,
    /// `test` and `find` only list the names that they are given.
    ListedNames,
    /// An approver's yes counts only while they are enabled and have the role.
    ApproversLapse,
    /// A GET with a body has no known method.
    BodiesAreSent,
    /// What is fetched and piped to an interpreter is unknown code.
    FetchedCode,
    /// `--note "- fix it"` holds no option, and `"done at $t"` is no word that starts otherwise.
    TextStaysText,
    /// A URL pattern may have `*` for its port.
    AnyPort,
    /// Standing approvals answer questions, unless an `ask` rule has `"remember": false`.
    StandingApprovals,
    /// A rule may have `when`, and a budget `by`, `when_exceeded`, `release_on`, `zone`, `shared`
    /// and a week for its window.
    Conditions,
    /// There are the operators `gt`, `lt` and `none_of`.
    MoreOperators,
    /// A rule object or a budget may have a `name` and a `message`.
    NamedRules,
    /// A pattern that grants takes no steps for a command that starts with another letter.
    FewerSteps,
    /// A path that starts with `file:` may be any file.
    FileUrls,
}

impl Language {
    pub const CURRENT: Self = Self::V2;

    /// Returns `None` for a version that this program does not know.
    pub fn numbered(number: u64) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|language| language.number() == number)
    }

    pub const fn number(self) -> u64 {
        self as u64
    }

    pub fn has(self, change: Change) -> bool {
        let since = match change {
            Change::DashedSubcommands
            | Change::WildcardsSkipOptions
            | Change::Inspection
            | Change::LongClusters
            | Change::ProjectDirs
            | Change::FindReadsTrees
            | Change::FollowedVariables
            | Change::SystemPrograms
            | Change::ListedNames
            | Change::StandingApprovals
            | Change::MoreOperators
            | Change::NamedRules
            | Change::FewerSteps
            | Change::FileUrls
            | Change::Conditions
            | Change::AnyPort
            | Change::FetchedCode
            | Change::TextStaysText
            | Change::BodiesAreSent
            | Change::ApproversLapse => Self::V2,
        };
        self >= since
    }
}
