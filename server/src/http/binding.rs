//! Holding a bound passport to its key: each request has a proof, and no proof is used twice.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use axum::http::StatusCode;
use axum::http::request::Parts;
use procura_engine::Chain;
use procura_engine::time::Time;
use tokio::sync::oneshot;

use super::{ApiError, ApiResult, App};
use crate::credentials::proof::{LEEWAY, Proof};
use crate::store::{Store, proofs};

pub(super) const INVALID_PROOF: &str = "invalid_dpop_proof";

type Waiting = ([u8; 32], oneshot::Sender<bool>);

/// Writes proofs down in batches, in the database, so that no replica or restart takes one again.
#[derive(Default)]
pub(crate) struct UsedProofs {
    waiting: Mutex<Vec<Waiting>>,
    turn: tokio::sync::Mutex<()>,
}

impl UsedProofs {
    /// Whether this is its first use.
    async fn spend(self: Arc<Self>, store: Store, digest: [u8; 32], now: Time) -> ApiResult<bool> {
        let (tell, is_first) = oneshot::channel();
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).push((digest, tell));
        // In a task of its own, since it writes for others too, and this caller may hang up.
        tokio::spawn(async move {
            let _turn = self.turn.lock().await;
            let batch =
                std::mem::take(&mut *self.waiting.lock().unwrap_or_else(PoisonError::into_inner));
            if !batch.is_empty()
                && let Err(error) = write(&store, batch, now).await
            {
                tracing::error!("proofs could not be stored: {error:#}");
            }
        });
        is_first.await.map_err(|_| {
            ApiError::unavailable("the proof could not be stored, so nothing was done; try again")
        })
    }
}

async fn write(store: &Store, batch: Vec<Waiting>, now: Time) -> Result<()> {
    let (mut db, mut answers) = (store.write().await?, Vec::new());
    proofs::sweep(&mut db, now).await?;
    for (digest, tell) in batch {
        // A proof is good for twice the leeway, and replicas' clocks differ.
        answers.push((tell, proofs::spend(&mut db, &digest, now + LEEWAY * 5).await?));
    }
    db.commit().await?;
    answers.into_iter().for_each(|(tell, is_first)| _ = tell.send(is_first));
    Ok(())
}

impl App {
    /// The request's proof, if it has one, once that is found to be for this request.
    pub(super) fn proof_in(&self, request: &Parts) -> ApiResult<Option<Proof>> {
        let mut headers = request.headers.get_all("dpop").iter();
        let Some(text) = headers.next() else { return Ok(None) };
        if headers.next().is_some() {
            return Err(self.bad_proof("there are two; send one"));
        }
        let proof = Proof::open(text.to_str().unwrap_or_default())
            .map_err(|cause| self.bad_proof(cause))?;
        // Never the `Host` header, which whoever replays a proof can choose.
        let bases =
            [&self.public_url, &self.own_url, &self.own_url.replace("127.0.0.1", "localhost")];
        let urls = bases.map(|base| format!("{base}{}", request.uri.path()));
        proof
            .require_for(request.method.as_str(), &urls, self.clock.now())
            .map_err(|cause| self.bad_proof(&cause))?;
        Ok(Some(proof))
    }

    /// Passes a passport that is not bound. `may_omit_token` is for OAuth's routes, whose proofs have no `ath`.
    pub(super) async fn require_holder(
        &self,
        chain: &Chain,
        token: &str,
        request: &Parts,
        may_omit_token: bool,
    ) -> ApiResult<()> {
        let Some(key) = &chain.holder().holder_key else { return Ok(()) };
        let proof = self.proof_in(request)?.ok_or_else(|| {
            self.bad_proof("this passport is bound to a key, and the request has no `DPoP` header; set PROCURA_HOLDER_KEY_FILE")
        })?;
        if proof.thumbprint != *key {
            return Err(
                self.bad_proof("it was made with another key than the passport is bound to")
            );
        }
        if !proof.names(token).unwrap_or(may_omit_token) {
            return Err(self.bad_proof("its `ath` must be the hash of the passport"));
        }
        self.spend_proof(&proof).await
    }

    pub(super) async fn spend_proof(&self, proof: &Proof) -> ApiResult<()> {
        match self
            .used_proofs
            .clone()
            .spend(self.store.clone(), proof.digest(), self.clock.now())
            .await?
        {
            true => Ok(()),
            false => Err(self.bad_proof("it has been used; make a new one for each request")),
        }
    }

    pub(super) fn bad_proof(&self, cause: &str) -> ApiError {
        self.metrics.authentication_failures.inc();
        ApiError::new(
            StatusCode::UNAUTHORIZED,
            INVALID_PROOF,
            format!("the proof of the holder's key is refused: {cause}"),
        )
    }
}

/// For a check in which the holder has no part.
pub(super) fn require_unbound(chain: &Chain) -> ApiResult<()> {
    let detail = "this passport is bound to its holder's key, so only the holder can check with it";
    match chain.holder().holder_key {
        Some(_) => Err(ApiError::new(StatusCode::FORBIDDEN, "holder_bound", detail)),
        None => Ok(()),
    }
}
