//! Help for the author of a scope. No decision depends on any of it.

mod diff;
mod hazards;
mod lint;
mod probe;
mod simulate;
mod suggest;

pub use self::diff::{Change, Diff, diff};
pub use self::lint::{Finding, Flaw, Lint, lint};
pub(crate) use self::probe::name_of;
pub use self::probe::{Effort, Example};
pub use self::simulate::{Instance, Past, Shift, Simulation};
pub use self::suggest::{LeftOut, Suggester, Suggestion};
