//! The texts of one class of terms, end to end, so that a pattern that starts with `*` need not try each.

use memchr::memmem;

#[derive(Default)]
pub(super) struct Haystack {
    bytes: Vec<u8>,
    /// Where each text ends, with its term's number. Terms that have been freed stay until the next rebuild.
    ends: Vec<(usize, u32)>,
}

impl Haystack {
    pub fn push(&mut self, number: u32, text: &str) {
        self.bytes.extend(text.as_bytes());
        self.ends.push((self.bytes.len(), number));
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The number of every term that holds `needle`, and perhaps of some that do not.
    pub fn candidates<'a>(&'a self, needle: &'a str) -> impl Iterator<Item = u32> {
        let finder = memmem::Finder::new(needle);
        let (mut from, mut next) = (0, 0);
        std::iter::from_fn(move || {
            let found = from + finder.find(&self.bytes[from..])?;
            let rest = &self.ends[next..];
            let is_before = |(end, _): &(usize, u32)| *end < found + needle.len().min(1);
            let skipped =
                if rest.first().is_some_and(is_before) { rest.partition_point(is_before) } else { 0 };
            let (end, number) = *rest.get(skipped)?;
            (from, next) = (end, next + skipped + 1);
            Some(number)
        })
    }
}
