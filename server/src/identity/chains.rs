//! Finds the compiled chain for a passport's token or id. Neither can change, so both are cached.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use procura_engine::{Chain, Passport, ScopePool};
use procura_ledger::Hash;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use uuid::Uuid;

use crate::heavy;
use crate::keys::ServiceKeys;
use crate::store::passports::StoredPassport;
use crate::store::{self, Store};

const MAX_CACHED_TOKENS: usize = 100_000;
/// This is just enough for 100,000 passports with short scopes.
const MAX_CACHED_CHAIN_BYTES: u64 = 148 << 20;
/// A chain that takes more than this is huge. That takes over a thousand rules of its own.
const MAX_USUAL_CHAIN_BYTES: u64 = 1 << 20;
const MAX_CACHED_HUGE_CHAIN_BYTES: u64 = 32 << 20;
const MAX_CACHED_ANCESTOR_BYTES: u64 = 8 << 20;
/// A longer scope takes a millisecond or more to compile.
const MAX_QUICK_SCOPE_BYTES: usize = 16 << 10;
/// Estimates a passport's names, its part of a chain, and its place in the cache.
const PASSPORT_OVERHEAD_BYTES: usize = 96;
const COMPILING_LINES: usize = 16;
const MAX_CHAIN_LENGTH: usize = 16;

pub(crate) struct ChainCache {
    store: Store,
    /// Maps a token's hash to its passport and the key that signed it, so that no token stays in
    /// memory.
    ids: Cache<[u8; 32], (Uuid, [u8; 32])>,
    chains: Cache<Uuid, CachedChain, ChainWeighter>,
    /// Huge chains have a small cache of their own, so that a few of them neither fill the memory
    /// nor push out everyone else's.
    huge_chains: Cache<Uuid, CachedChain, ChainWeighter>,
    /// Holds chains that were read only as part of another, so that siblings share them. They are
    /// kept apart since that other one is weighed with them already.
    ancestors: Cache<Uuid, CachedChain, ChainWeighter>,
    scopes: Mutex<ScopePool>,
    /// A human's long scopes are compiled one at a time, however many requests miss the cache.
    compiling: [tokio::sync::Mutex<()>; COMPILING_LINES],
}

#[derive(Clone)]
struct CachedChain {
    chain: Arc<Chain>,
    /// Gives the index of the entry that issued the passport.
    index: u64,
    /// Estimates the memory used. It includes the ancestors, which a chain keeps alive.
    bytes: u64,
}

#[derive(Clone)]
struct ChainWeighter;

impl Weighter<Uuid, CachedChain> for ChainWeighter {
    fn weight(&self, _id: &Uuid, value: &CachedChain) -> u64 {
        value.bytes
    }
}

impl ChainCache {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            ids: Cache::new(MAX_CACHED_TOKENS),
            chains: Cache::with_weighter(10_000, MAX_CACHED_CHAIN_BYTES, ChainWeighter),
            huge_chains: Cache::with_weighter(16, MAX_CACHED_HUGE_CHAIN_BYTES, ChainWeighter),
            ancestors: Cache::with_weighter(1000, MAX_CACHED_ANCESTOR_BYTES, ChainWeighter),
            scopes: Mutex::default(),
            compiling: Default::default(),
        }
    }

    /// Returns `None` for a token that is forged, or whose passport is not in this ledger.
    pub async fn by_token(&self, token: &str, keys: &ServiceKeys) -> Result<Option<Arc<Chain>>> {
        let hash = Hash::of(&[token.as_bytes()]).0;
        let verify = || {
            let verifier = keys.verifier_of(token)?;
            Some((verifier.verify(token)?, verifier.public))
                .inspect(|signed| self.ids.insert(hash, *signed))
        };
        let Some((id, key)) = self.ids.get(&hash).or_else(verify) else { return Ok(None) };
        Ok(self
            .find(id)
            .await?
            .filter(|found| keys.may_name_passport(&key, found.index))
            .map(|found| found.chain))
    }

    pub async fn by_id(&self, id: Uuid) -> Result<Option<Arc<Chain>>> {
        Ok(self.find(id).await?.map(|found| found.chain))
    }

    /// Gives the index of the entry that issued the passport.
    pub async fn index_of(&self, id: Uuid) -> Result<Option<u64>> {
        Ok(self.find(id).await?.map(|found| found.index))
    }

    async fn find(&self, id: Uuid) -> Result<Option<CachedChain>> {
        if let Some(cached) = self.cached(id) {
            return Ok(Some(cached));
        }
        let found = Box::pin(self.load(id)).await?;
        Ok(found.inspect(|found| {
            let is_huge = found.bytes > MAX_USUAL_CHAIN_BYTES;
            let cache = if is_huge { &self.huge_chains } else { &self.chains };
            cache.insert(id, found.clone());
        }))
    }

    fn cached(&self, id: Uuid) -> Option<CachedChain> {
        self.chains.get(&id).or_else(|| self.huge_chains.get(&id))
    }

    async fn load(&self, wanted: Uuid) -> Result<Option<CachedChain>> {
        let mut uncached = Vec::new();
        let mut next = Some(wanted);
        let mut known = None;
        let mut turn = None;
        while let Some(id) = next {
            known = self.cached(id).or_else(|| self.ancestors.get(&id));
            if known.is_some() {
                break;
            }
            let found = store::passports::uncompiled(&mut self.store.read().await?, id).await?;
            let Some((human, length, compile)) = found else { return Ok(None) };
            if length > MAX_QUICK_SCOPE_BYTES
                && turn.is_none()
                && let Some(line) = self.compiling.get(human.as_u128() as usize % COMPILING_LINES)
            {
                // The scope is read again afterwards, unless whoever came first has cached it.
                drop(compile);
                turn = Some(line.lock().await);
                continue;
            }
            let stored = match length {
                ..=MAX_QUICK_SCOPE_BYTES => compile()?,
                _ => heavy::off_workers(async { compile() }).await?,
            };
            next = stored.passport.parent;
            uncached.push(stored);
            ensure!(uncached.len() <= MAX_CHAIN_LENGTH, "the parents of passport {id} form a loop");
        }
        for StoredPassport { mut passport, index, .. } in uncached.into_iter().rev() {
            let id = passport.id;
            let parent = known.as_ref();
            let bytes = parent.map_or(0, |parent| parent.bytes) + self.share_scope(&mut passport);
            let chain =
                Arc::new(Chain::new(parent.map(|parent| &*parent.chain), Arc::new(passport)));
            let cached = known.insert(CachedChain { chain, index, bytes });
            if id != wanted {
                self.ancestors.insert(id, cached.clone());
            }
        }
        Ok(known)
    }

    /// Returns about how many bytes the passport then takes.
    fn share_scope(&self, passport: &mut Passport) -> u64 {
        let scope =
            self.scopes.lock().unwrap_or_else(PoisonError::into_inner).share(&mut passport.scope);
        let texts = [&passport.purpose, &passport.project].into_iter().flatten().map(String::len);
        (size_of::<Passport>() + PASSPORT_OVERHEAD_BYTES + scope + texts.sum::<usize>()) as u64
    }
}
