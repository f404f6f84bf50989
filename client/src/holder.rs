//! The key that a passport is bound to, and the proofs (RFC 9449) that it makes.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::Error;

const BEGIN: &str = "-----BEGIN PRIVATE KEY-----";
const END: &str = "-----END PRIVATE KEY-----";

/// An Ed25519 key. Give its [thumbprint](HolderKey::thumbprint) as a new passport's `holder_key`, and
/// the key itself to [`Client::with_holder_key`](crate::Client::with_holder_key).
#[derive(Clone)]
pub struct HolderKey(SigningKey);

impl HolderKey {
    pub fn generate() -> Self {
        Self(SigningKey::from_bytes(&rand::random()))
    }

    /// From PKCS #8, as `openssl genpkey -algorithm ed25519` writes it.
    pub fn from_pem(text: &str) -> Result<Self, Error> {
        let read = || {
            let body: String =
                text.split_once(BEGIN)?.1.split_once(END)?.0.split_whitespace().collect();
            SigningKey::from_pkcs8_der(&BASE64_STANDARD.decode(body).ok()?).ok()
        };
        read().map(Self).ok_or(Error::InvalidHolderKey)
    }

    pub fn to_pem(&self) -> Result<String, Error> {
        // Without the public half, which OpenSSL does not read.
        let bytes = KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        let der = bytes.to_pkcs8_der().map_err(|_| Error::InvalidHolderKey)?;
        Ok(format!("{BEGIN}\n{}\n{END}\n", BASE64_STANDARD.encode(der.as_bytes())))
    }

    /// By RFC 7638. It is no secret.
    pub fn thumbprint(&self) -> String {
        procura_ledger::thumbprint(self.0.verifying_key().as_bytes())
    }

    pub(crate) fn prove(&self, method: &str, url: &Url, token: &str) -> String {
        let encoded = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": encoded(self.0.verifying_key().as_bytes())});
        let claims = json!({
            "jti": uuid::Uuid::new_v4(),
            "htm": method,
            "htu": url.as_str().split(['?', '#']).next(),
            "iat": SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
            "ath": encoded(&Sha256::digest(token)),
        });
        let parts = [json!({"typ": "dpop+jwt", "alg": "EdDSA", "jwk": jwk}), claims];
        let signed = parts.map(|part| encoded(part.to_string().as_bytes())).join(".");
        format!("{signed}.{}", encoded(&self.0.sign(signed.as_bytes()).to_bytes()))
    }
}

/// Shows the thumbprint alone.
impl fmt::Debug for HolderKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HolderKey").field(&self.thumbprint()).finish()
    }
}

pub(crate) fn is_bound(token: &str) -> bool {
    let claims = || {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
    };
    claims().is_some_and(|claims: Value| claims.get("cnf").is_some())
}
