//! An object's compiled pillar.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::bus::to_json;
use crate::shared::Pool;

/// Holds secrets, so it has no `Debug`. It serialises as the blob that Python packed.
pub struct Pillar {
    blob: Vec<u8>,
    pub value: Value,
}

impl Pillar {
    pub fn from_blob(blob: &[u8]) -> Arc<Self> {
        static POOL: LazyLock<Pool<Pillar>> = LazyLock::new(Pool::default);
        let value = rmpv::decode::read_value(&mut &*blob).map(to_json).unwrap_or_default();
        POOL.share(Self { blob: blob.to_vec(), value })
    }

    pub fn empty() -> Arc<Self> {
        const EMPTY_MAP: u8 = 0x80;
        Self::from_blob(&[EMPTY_MAP])
    }
}

impl PartialEq for Pillar {
    fn eq(&self, other: &Self) -> bool {
        self.blob == other.blob
    }
}

impl Eq for Pillar {}

impl Hash for Pillar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.blob.hash(state);
    }
}

impl Serialize for Pillar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.blob)
    }
}
