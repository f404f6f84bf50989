//! The Procura service.
//!
//! Only the sequencer writes entries, only the store holds SQL, and only the engine decides.

mod chains;
mod clock;
mod credentials;
mod data_dir;
mod http;
mod keys;
mod metrics;
mod publisher;
mod sequencer;
mod startup;
mod store;
mod webhook;

pub use clock::Clock;
pub use data_dir::{ADMIN_KEY_FILE, LOG_KEY_FILE};
pub use startup::{Config, Server};
pub use webhook::Webhook;

/// The page that tells a human how to answer.
fn approval_url(public_url: &str, id: uuid::Uuid) -> String {
    format!("{public_url}/approvals/{id}")
}
