//! The tests that cross crates. Those that need a service run the real binary.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout,
    clippy::indexing_slicing,
    clippy::string_slice
)]

mod access;
mod against_bash;
mod attenuation;
mod bad_input;
mod cli;
mod durability;
mod exports;
mod identity;
mod interop;
mod ledger;
mod openapi;
mod passports;
mod presets;
mod quick_start;
mod real_commands;
mod scope_cases;
mod scope_errors;
mod shell_limits;
mod startup;
mod support;
mod vectors;
