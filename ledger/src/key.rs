//! The log's key, in the form of C2SP signed notes.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use crate::Hash;
use crate::jws::{self, RECEIPT};

const ED25519: u8 = 0x01;
const MAX_ORIGIN_BYTES: usize = 255;

/// The public key that checkpoints, receipts and exports are verified with: the line in `log.pub`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogKey {
    origin: String,
    key: VerifyingKey,
}

/// Why a text is not a log's key or name.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    #[error(
        "a log's origin is 1 to 255 bytes with no space, `+` or control character, such as example.com/procura"
    )]
    Origin,
    #[error("expected one line of the form ORIGIN+ID+KEY, as in the service's log.pub")]
    Form,
    #[error("the key's id does not match its name and bytes; copy log.pub again, unchanged")]
    Id,
}

impl LogKey {
    /// The name of the log.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The raw Ed25519 public key.
    pub fn public_bytes(&self) -> [u8; 32] {
        self.key.to_bytes()
    }

    pub(crate) fn id(&self) -> [u8; 4] {
        let Hash([a, b, c, d, ..]) =
            Hash::of(&[self.origin.as_bytes(), &[b'\n', ED25519], self.key.as_bytes()]);
        [a, b, c, d]
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|signature| self.key.verify_strict(message, &signature).is_ok())
    }

    fn new(origin: &str, key: VerifyingKey) -> Result<Self, KeyError> {
        let is_banned =
            |c: char| c == '+' || c.is_whitespace() || procura_engine::text::is_hidden(c);
        if !(1..=MAX_ORIGIN_BYTES).contains(&origin.len()) || origin.contains(is_banned) {
            return Err(KeyError::Origin);
        }
        Ok(Self { origin: origin.to_owned(), key })
    }
}

impl FromStr for LogKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let line = text.trim_start_matches('\u{feff}').trim();
        let (origin, rest) = line.split_once('+').ok_or(KeyError::Form)?;
        let (id, encoded) = rest.split_once('+').ok_or(KeyError::Form)?;
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| KeyError::Form)?;
        let Some((&ED25519, public)) = bytes.split_first() else { return Err(KeyError::Form) };
        let key = Self::new(origin, VerifyingKey::try_from(public).map_err(|_| KeyError::Form)?)?;
        if hex::encode(key.id()).eq_ignore_ascii_case(id) { Ok(key) } else { Err(KeyError::Id) }
    }
}

impl fmt::Display for LogKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let typed = [&[ED25519], self.key.as_bytes().as_slice()].concat();
        write!(f, "{}+{}+{}", self.origin, hex::encode(self.id()), BASE64_STANDARD.encode(typed))
    }
}

/// The private half of a [`LogKey`].
///
/// It signs notes, which end in a newline, and JWS inputs, which hold none, so neither kind of
/// signature can pass for the other.
pub struct LogSigner {
    public: LogKey,
    secret: SigningKey,
    pub(crate) receipt_header: String,
}

impl LogSigner {
    pub fn new(origin: &str, seed: &[u8; 32]) -> Result<Self, KeyError> {
        let secret = SigningKey::from_bytes(seed);
        let public = LogKey::new(origin, secret.verifying_key())?;
        Ok(Self { receipt_header: jws::header(&public, RECEIPT), public, secret })
    }

    pub fn public(&self) -> &LogKey {
        &self.public
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.secret.sign(message).to_bytes()
    }
}
