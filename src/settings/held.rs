//! A family with its reading, in the room of one pointer. Objects that agree on both share them.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use super::{Family, Reading};
use crate::shared::Pool;

#[derive(PartialEq)]
pub struct Held {
    pub family: Family,
    pub reading: Reading,
}

impl Held {
    pub fn new(family: &Family, reading: &Reading) -> Arc<Self> {
        static POOL: LazyLock<Pool<Held>> = LazyLock::new(Pool::default);
        let held = Self { family: family.clone(), reading: reading.clone() };
        // The hash does not tell errors apart.
        if reading.is_ok() { POOL.share(held) } else { Arc::new(held) }
    }
}

impl Eq for Held {}

impl Hash for Held {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.family, self.reading.as_ref().ok()).hash(hasher);
    }
}
