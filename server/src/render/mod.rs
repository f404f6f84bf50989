//! Entries in the formats of other tools.

pub(crate) mod csv;
pub(crate) mod ocsf;
