//! Running a command under bubblewrap, with the files and hosts that its passport allows.

mod arguments;
mod checker;
mod egress;
pub mod inside;
mod layout;
mod process;
mod store;
mod terminal;
pub mod transaction;

pub use self::arguments::arguments;
pub use self::checker::Checker;
pub use self::layout::{Ground, How, Layout, Mount, Sweep};
pub use self::process::{Ended, Launch};
pub use self::store::Store;
