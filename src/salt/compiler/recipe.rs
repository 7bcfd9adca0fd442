//! A lowstate with holes where the values of its arguments go, and the rendered SLS that fill them.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::low::{Low, PackedChunk};
use crate::shared::{Digest, digest};

/// What one SLS rendered to.
pub(super) struct Part {
    /// A digest of all that Salt's compiler looks at.
    pub shape: String,
    /// Of the shape and the values.
    pub digest: Digest,
    values: Vec<u8>,
}

impl Part {
    pub fn new(shape: String, values: &[Value]) -> Arc<Self> {
        let values = rmp_serde::to_vec(values).expect("values are plain data");
        Arc::new(Self { digest: digest([shape.as_bytes(), &values]), shape, values })
    }

    pub fn size(&self) -> usize {
        self.values.len()
    }
}

/// The place of a chunk and its key; the place of a part, and of a value in that.
pub(super) type Hole = (usize, String, usize, usize);

struct Form {
    chunk: Arc<PackedChunk>,
    holes: Vec<Hole>,
    /// As it was last filled, and from which parts. Most parts are the same for the next object.
    last: Mutex<Option<(Vec<Digest>, Arc<PackedChunk>)>>,
}

pub(super) struct Recipe {
    forms: Vec<Form>,
    sls: Arc<[String]>,
    no_top: bool,
}

impl Recipe {
    /// `None` if a hole is in no chunk.
    pub fn new(low: &Low, holes: Vec<Hole>) -> Option<Self> {
        let form =
            |chunk: &Arc<_>| Form { chunk: Arc::clone(chunk), holes: Vec::new(), last: Mutex::default() };
        let mut forms: Vec<_> = low.chunks.iter().map(form).collect();
        for hole in holes {
            forms.get_mut(hole.0)?.holes.push(hole);
        }
        Some(Self { forms, sls: low.sls.clone(), no_top: low.no_top })
    }

    pub fn size(&self) -> usize {
        self.forms.iter().map(|form| 2 * form.chunk.size() + 100 * (1 + form.holes.len())).sum()
    }

    /// `None` if the parts are not of the shapes that it was made with.
    pub fn fill(&self, parts: &[Arc<Part>]) -> Option<Arc<Low>> {
        let mut unpacked: Vec<Option<Vec<Value>>> = vec![None; parts.len()];
        let mut chunks = Vec::with_capacity(self.forms.len());
        for form in &self.forms {
            let from = || form.holes.iter().map(|(_, _, part, _)| parts.get(*part).map(|part| part.digest));
            let mut last = form.last.lock();
            if last.as_ref().is_none_or(|(before, _)| from().ne(before.iter().copied().map(Some))) {
                let mut chunk = form.chunk.unpack();
                for (_, key, part, place) in &form.holes {
                    let values = unpacked.get_mut(*part)?.get_or_insert_with(|| {
                        rmp_serde::from_slice(&parts[*part].values).expect("they were packed here")
                    });
                    *chunk.get_mut(key)? = values.get(*place)?.clone();
                }
                *last = Some((from().collect::<Option<_>>()?, PackedChunk::new(&chunk)));
            }
            chunks.push(last.as_ref()?.1.clone());
        }
        Some(Low::new(chunks, self.sls.clone(), self.no_top))
    }
}
