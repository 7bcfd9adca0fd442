//! Keeps one copy of a value that many objects hold.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use hashbrown::{Equivalent, HashSet};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize};

pub type Digest = [u8; 32];

/// SHA-256 of the parts, one after another.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut context = ring::digest::Context::new(&ring::digest::SHA256);
    parts.into_iter().for_each(|part| context.update(part));
    context.finish().as_ref().try_into().expect("that is its length")
}

/// Equal values come back as the same `Arc`. Values that nobody holds are dropped as the pool grows.
pub struct Pool<T>(Mutex<(HashSet<Arc<T>>, usize)>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::new((HashSet::new(), 0)))
    }
}

impl<T: Eq + Hash> Pool<T> {
    pub fn share(&self, value: T) -> Arc<T> {
        self.share_as(value, |value| value)
    }

    /// Looks for `value` as it is, and has `own` make a `T` of it only if it is new.
    pub fn share_as<Q: Hash + Equivalent<Arc<T>>>(&self, value: Q, own: impl FnOnce(Q) -> T) -> Arc<T> {
        let (values, purge_at) = &mut *self.0.lock();
        if let Some(shared) = values.get(&value) {
            return shared.clone();
        }
        if values.len() >= *purge_at {
            values.retain(|value| Arc::strong_count(value) > 1);
            *purge_at = values.len() * 2 + 16;
        }
        let shared = Arc::new(own(value));
        values.insert(shared.clone());
        shared
    }
}

/// A type whose values are kept in one pool.
pub trait Pooled: Eq + Hash + Sized + 'static {
    fn pool() -> &'static Pool<Self>;
}

/// A value from its type's pool. It is stored and shown as the value itself.
#[derive(Debug, Serialize)]
pub struct Shared<T: Eq>(Arc<T>);

/// Equal values are one, so their addresses tell them apart.
impl<T: Eq> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Eq> Eq for Shared<T> {}

impl<T: Eq> Hash for Shared<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Arc::as_ptr(&self.0).hash(hasher);
    }
}

impl<T: Eq> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Eq> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Pooled> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(T::pool().share(value))
    }
}

impl<T: Pooled + Default> Default for Shared<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<'de, T: Pooled + Deserialize<'de>> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::deserialize(from).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_one_and_unused_ones_go() {
        let pool = Pool::default();
        let kept = pool.share(0);
        (1..1000).for_each(|number| drop(pool.share(number)));
        assert!(Arc::ptr_eq(&kept, &pool.share(0)));
        assert!(pool.0.lock().0.len() < 20);
    }
}
