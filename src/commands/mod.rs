//! A module for each command: its flags, and what it does.

pub mod admin;
pub mod approval;
pub mod audit;
pub mod check;
pub mod completions;
pub mod demo;
pub mod hook;
pub mod login;
pub mod mcp;
pub mod outcome;
pub mod passport;
pub mod policy;
pub mod principal;
pub mod run;
pub mod scope;
pub mod serve;

use procura_client::Error;

/// For commands that print a list.
#[derive(clap::Args)]
pub struct Limit {
    /// Stop after this many [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
}

/// Whether trying again later may help.
fn is_passing(error: &Error) -> bool {
    matches!(error, Error::Unreachable { .. } | Error::UnexpectedAnswer { status: 500.., .. })
        || error.code() == Some("unavailable")
}
