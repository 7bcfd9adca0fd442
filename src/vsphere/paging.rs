//! Ends paging that would not end by itself.

use super::Error;

/// Ten times what the largest vCenter holds.
const MAX_OBJECTS: usize = 500_000;
const MAX_PAGES: usize = 20_000;
const MAX_EMPTY_PAGES: usize = 100;

/// The pages of one answer so far.
#[derive(Default)]
pub(super) struct Paging {
    objects: usize,
    pages: usize,
    empty_pages: usize,
    objects_before_page: usize,
}

impl Paging {
    /// Counts an object, and says whether it is within the limit.
    pub fn admit(&mut self) -> bool {
        self.objects += 1;
        self.objects <= MAX_OBJECTS
    }

    /// Counts a page that has been read.
    pub fn turn(&mut self) -> Result<(), Error> {
        self.pages += 1;
        self.empty_pages += usize::from(self.objects == self.objects_before_page);
        self.objects_before_page = self.objects;
        let limits = [
            (self.objects, MAX_OBJECTS, "objects"),
            (self.pages, MAX_PAGES, "pages"),
            (self.empty_pages, MAX_EMPTY_PAGES, "empty pages"),
        ];
        match limits.into_iter().find(|(count, most, _)| count > most) {
            Some((_, most, what)) => Err(Error::Reply(format!("it goes on for more than {most} {what}"))),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paging_without_end_is_refused_whatever_the_size_of_a_page() {
        let pages_taken = |size| {
            let mut paging = Paging::default();
            let mut page = || (0..size).all(|_| paging.admit()) & paging.turn().is_ok();
            std::iter::repeat_with(&mut page).take_while(|taken| *taken).count()
        };
        assert_eq!([0, 1, 100].map(pages_taken), [MAX_EMPTY_PAGES, MAX_PAGES, MAX_OBJECTS / 100]);
    }
}
