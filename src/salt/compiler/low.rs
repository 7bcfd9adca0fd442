//! A lowstate. Objects share it, or those chunks of it, that their compiles gave alike.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::shared::{Digest, Pool, digest};

/// Holds secrets, so it has no `Debug`.
pub struct PackedChunk {
    pub digest: Digest,
    packed: Box<[u8]>,
}

impl PackedChunk {
    pub fn new(chunk: &Value) -> Arc<Self> {
        static POOL: LazyLock<Pool<PackedChunk>> = LazyLock::new(Pool::default);
        let packed = rmp_serde::to_vec(chunk).expect("a chunk is plain data");
        POOL.share(Self { digest: digest([&packed[..]]), packed: packed.into() })
    }

    pub fn unpack(&self) -> Value {
        rmp_serde::from_slice(&self.packed).expect("it was packed here")
    }

    pub(super) fn size(&self) -> usize {
        self.packed.len()
    }
}

#[derive(Default)]
pub struct Low {
    pub digest: Digest,
    pub chunks: Vec<Arc<PackedChunk>>,
    /// Every SLS that was rendered, with or without states.
    pub sls: Arc<[String]>,
    /// The top file gives the object nothing.
    pub no_top: bool,
}

impl Low {
    pub fn new(chunks: Vec<Arc<PackedChunk>>, sls: Arc<[String]>, no_top: bool) -> Arc<Self> {
        static POOL: LazyLock<Pool<Low>> = LazyLock::new(Pool::default);
        let rest = rmp_serde::to_vec(&(&sls, no_top)).expect("names are plain data");
        let digest = digest(chunks.iter().map(|chunk| &chunk.digest[..]).chain([&rest[..]]));
        POOL.share(Self { digest, chunks, sls, no_top })
    }

    /// As `state.show_lowstate` gives it.
    pub fn unpack(&self) -> Value {
        self.chunks.iter().map(|chunk| chunk.unpack()).collect()
    }
}

macro_rules! known_by_digest {
    ($($type:ty),+) => {$(
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.digest == other.digest
            }
        }

        impl Eq for $type {}

        impl Hash for $type {
            fn hash<H: Hasher>(&self, hasher: &mut H) {
                self.digest.hash(hasher);
            }
        }
    )+};
}

known_by_digest!(PackedChunk, Low, super::question::Question);
