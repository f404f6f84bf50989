//! The service's private keys.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use procura_engine::json::{Json, Object};
use procura_ledger::{Hash, Head, LogSigner, thumbprint};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::credentials::PassportKey;
use crate::data_dir::{DATABASE_FILE, DataDir, KEYS_FILE};

const VERSION: u32 = 1;

pub(crate) struct Keys {
    pub log: LogSigner,
    pub passport: PassportKey,
    head: Hmac<Sha256>,
}

#[derive(Serialize, Deserialize)]
struct KeysFile {
    version: u32,
    origin: String,
    log_seed: String,
    passport_seed: String,
    head_key: String,
}

impl Keys {
    /// Reads the keys, or makes them on first start.
    pub fn open(dir: &DataDir, origin: Option<&str>) -> Result<Self> {
        let path = dir.path(KEYS_FILE);
        let keys = match dir.read(KEYS_FILE)? {
            Some(text) => Self::parse(&text).with_context(|| {
                format!("{} is damaged; restore it from a backup", path.display())
            })?,
            None if dir.path(DATABASE_FILE).exists() => {
                bail!(
                    "{} is missing, though a database is there; restore it from a backup",
                    path.display()
                )
            }
            None => {
                let text = serde_json::to_string_pretty(&KeysFile::generate(origin))?;
                let keys = Self::parse(&text)?;
                dir.write(KEYS_FILE, &text)?;
                keys
            }
        };
        let own = keys.log.public().origin();
        ensure!(
            origin.is_none_or(|origin| origin == own),
            "this log's origin is {own} and cannot change; leave --log-origin out, or use a new --data-dir"
        );
        Ok(keys)
    }

    /// Shows that a head was written by a holder of these keys, so that nothing forged in the
    /// database is ever signed.
    pub fn head_mac(&self, head: &Head) -> Hmac<Sha256> {
        self.head
            .clone()
            .chain_update(head.frontier.size().to_be_bytes())
            .chain_update(head.time.timestamp_millis().to_be_bytes())
            .chain_update(Hash::join(head.frontier.peaks()))
    }

    /// The public keys as a JSON Web Key Set.
    pub fn jwks(&self) -> Json {
        let keys = [self.passport.public_bytes(), self.log.public().public_bytes()];
        Json::object([("keys", keys.iter().map(jwk).collect())])
    }

    /// The details of the ledger's first entry.
    pub fn public_details(&self) -> Object {
        Object::from([
            ("log_key".to_owned(), self.log.public().to_string().into()),
            ("passport_key".to_owned(), jwk(&self.passport.public_bytes())),
        ])
    }

    fn parse(text: &str) -> Result<Self> {
        // serde's own message could quote a key.
        let file: KeysFile =
            serde_json::from_str(text).ok().context("it is not the JSON that procura wrote")?;
        ensure!(
            file.version == VERSION,
            "it has version {}, which needs a newer procura",
            file.version
        );
        let bytes = |hex: &str| {
            Hash::from_hex(hex).map(|hash| hash.0).context("a key is not 64 hex digits")
        };
        Ok(Self {
            log: LogSigner::new(&file.origin, &bytes(&file.log_seed)?)?,
            passport: PassportKey::new(&bytes(&file.passport_seed)?)?,
            head: Hmac::new_from_slice(&bytes(&file.head_key)?)?,
        })
    }
}

impl KeysFile {
    fn generate(origin: Option<&str>) -> Self {
        let random = || hex::encode(rand::random::<[u8; 32]>());
        Self {
            version: VERSION,
            origin: origin
                .map_or_else(|| format!("procura/{:016x}", rand::random::<u64>()), str::to_owned),
            log_seed: random(),
            passport_seed: random(),
            head_key: random(),
        }
    }
}

fn jwk(public: &[u8; 32]) -> Json {
    Json::object([
        ("kty", "OKP".into()),
        ("crv", "Ed25519".into()),
        ("alg", "EdDSA".into()),
        ("use", "sig".into()),
        ("kid", thumbprint(public).into()),
        ("x", BASE64_URL_SAFE_NO_PAD.encode(public).into()),
    ])
}
