//! Remembers our own writes, so that the changes that follow carry the job and its Salt user.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::settings::{Family, Setting};

/// How long after a write its change may arrive and still be taken for ours.
const GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Author {
    pub jid: String,
    pub user: Option<String>,
}

tokio::task_local! {
    static AUTHOR: Author;
}

impl Author {
    /// Puts this author's name to every write that `work` makes.
    pub fn signs<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        AUTHOR.scope(self, work)
    }
}

struct Expected {
    family: Family,
    key: String,
    value: Option<Setting>,
    author: Author,
    /// `None` while the write is under way.
    ended: Option<Instant>,
}

#[derive(Default)]
pub struct Authors(Mutex<HashMap<i64, Vec<Expected>>>);

/// Held for as long as a write is under way.
pub struct Writing<'a>(&'a Authors, i64);

impl Authors {
    pub fn begin<'a>(
        &self,
        object: i64,
        values: impl Iterator<Item = (&'a Family, &'a str, Option<&'a Setting>)>,
    ) -> Writing<'_> {
        if let Ok(author) = AUTHOR.try_with(Author::clone) {
            let mut all = self.0.lock();
            let own = all.entry(object).or_default();
            own.retain(Expected::is_fresh);
            own.extend(values.map(|(family, key, value)| Expected {
                family: family.clone(),
                key: key.into(),
                value: value.cloned(),
                author: author.clone(),
                ended: None,
            }));
        }
        Writing(self, object)
    }

    /// Who wrote exactly this, if we did. Each write explains one change.
    pub(super) fn claim(
        &self,
        object: i64,
        family: &Family,
        key: &str,
        is_new: impl Fn(Option<&Setting>) -> bool,
    ) -> Option<Author> {
        let mut all = self.0.lock();
        let own = all.get_mut(&object)?;
        let index = own.iter().rposition(|write| {
            write.is_fresh() && write.family == *family && write.key == key && is_new(write.value.as_ref())
        })?;
        Some(own.remove(index).author)
    }
}

impl Expected {
    fn is_fresh(&self) -> bool {
        self.ended.is_none_or(|ended| ended.elapsed() < GRACE)
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        for write in self.0.0.lock().get_mut(&self.1).into_iter().flatten() {
            write.ended.get_or_insert_with(Instant::now);
        }
    }
}
