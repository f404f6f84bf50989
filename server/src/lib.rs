//! The Procura service.
//!
//! Only the sequencer writes entries, only the store holds SQL, and only the engine decides.

mod chains;
mod credentials;
mod data_dir;
mod http;
mod keys;
mod metrics;
mod publisher;
mod sequencer;
mod startup;
mod store;

pub use data_dir::{ADMIN_KEY_FILE, LOG_KEY_FILE};
pub use startup::{Config, Server};
