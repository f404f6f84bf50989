//! The tests that cross crates. Those that need a service run the real binary.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice
)]

mod access;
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
mod quick_start;
mod scope_cases;
mod scope_errors;
mod startup;
mod support;
mod vectors;
