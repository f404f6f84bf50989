//! The Procura service.
//!
//! Only the sequencer writes entries, only the store holds SQL, and only the engine decides.

pub mod admin;
mod chains;
mod clock;
mod credentials;
mod damage;
mod data_dir;
mod fsck;
mod http;
mod indexer;
mod janitor;
mod keys;
mod ledger;
mod listener;
mod metrics;
mod outbound;
mod provider;
mod publisher;
mod render;
mod sequencer;
mod startup;
mod store;
mod tls;
mod webhook;
mod witnesses;

pub use clock::Clock;
pub use data_dir::{ADMIN_KEY_FILE, LOG_KEY_FILE};
pub use ledger::Location;
pub use provider::{DeviceLogin, ProviderConfig, Renewal, Tokens};
pub use startup::{Config, Server, SignInLinks};
pub use tls::TlsFiles;
pub use webhook::Webhook;
pub use witnesses::Witness;

/// The console's page for it.
fn approval_url(public_url: &str, id: uuid::Uuid) -> String {
    format!("{public_url}/approvals/{id}")
}
