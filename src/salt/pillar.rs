//! An object's compiled pillar.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::bus::to_json;
use crate::shared::Pool;

const ERRORS: &str = "_errors";
/// So that a pillar which many objects share is not unpacked for each.
const KEPT_UNPACKED: usize = 32;

/// Holds secrets, so it has no `Debug`. It serialises as the blob that Python packed.
pub struct Pillar {
    blob: Vec<u8>,
    /// The tree takes many times the room, and most hosts have a pillar of their own.
    unpacked: Mutex<Weak<Value>>,
}

impl Pillar {
    pub fn from_blob(blob: &[u8]) -> Arc<Self> {
        static POOL: LazyLock<Pool<Pillar>> = LazyLock::new(Pool::default);
        POOL.share(Self { blob: blob.to_vec(), unpacked: Mutex::default() })
    }

    pub fn value(&self) -> Arc<Value> {
        static RECENT: Mutex<VecDeque<Arc<Value>>> = Mutex::new(VecDeque::new());
        let mut unpacked = self.unpacked.lock();
        unpacked.upgrade().unwrap_or_else(|| {
            let value = Arc::new(rmpv::decode::read_value(&mut &*self.blob).map(to_json).unwrap_or_default());
            *unpacked = Arc::downgrade(&value);
            let mut recent = RECENT.lock();
            recent.truncate(KEPT_UNPACKED);
            recent.push_front(value.clone());
            value
        })
    }

    pub fn blob(&self) -> &[u8] {
        &self.blob
    }

    pub fn has_errors(&self) -> bool {
        self.value().get(ERRORS).is_some()
    }

    /// Whether it holds nothing but errors.
    pub fn is_blank(&self) -> bool {
        self.value().as_object().is_none_or(|keys| keys.keys().all(|key| key == ERRORS))
    }

    /// The same keys, with `errors` where Salt lists those of a pillar, so that every reader knows to doubt it.
    pub fn with_errors(&self, errors: &[String]) -> Arc<Self> {
        let mut keys = match rmpv::decode::read_value(&mut &*self.blob) {
            Ok(rmpv::Value::Map(keys)) => keys,
            _ => Vec::new(),
        };
        keys.retain(|(key, _)| key.as_str() != Some(ERRORS));
        keys.push((ERRORS.into(), errors.iter().map(String::as_str).collect()));
        let mut blob = Vec::new();
        rmpv::encode::write_value(&mut blob, &rmpv::Value::Map(keys)).expect("a vector takes any write");
        Self::from_blob(&blob)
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
