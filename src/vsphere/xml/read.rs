//! Reads a reply as it arrives, holding one object of it at a time.

use quick_xml::errors::IllFormedError;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{Namespace, NamespaceResolver, ResolveResult};
use quick_xml::{Reader, XmlVersion};
use tokio::io::{AsyncBufRead, AsyncBufReadExt};

use super::Element;

/// The most XML that is held as a tree at once.
const MAX_BYTES: u64 = 16 << 20;
/// The same in elements, each of which takes 120 bytes however short its XML.
const MAX_ELEMENTS: usize = 400_000;
/// The most that all of a reply's items may add up to. A page of a hundred hosts has 20 MB.
const MAX_ITEM_BYTES: u64 = 512 << 20;
/// The most bytes that are taken from the source at a time.
const SLICE: usize = 64 << 10;
const MAX_DEPTH: usize = 64;
const XSI: Namespace = Namespace("http://www.w3.org/2001/XMLSchema-instance");

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Syntax(#[from] quick_xml::Error),
    #[error("it refers to the undefined entity '{0}'")]
    Entity(String),
    #[error("it ends before its last element does")]
    Cut,
    #[error("one object in it is over {} MiB or {MAX_ELEMENTS} elements", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is over {} MiB", MAX_ITEM_BYTES >> 20)]
    TooLong,
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

/// Reads one document. Each outermost element called `item` is left out of the tree and given to
/// `each` instead, with what has been read of its parent.
///
/// The XML is parsed a slice at a time, which takes half as long as quick-xml's own asynchronous reader.
/// A slice ends before a `<`, so no text, entity or character is ever split.
pub async fn read(
    mut source: impl AsyncBufRead + Unpin,
    item: &str,
    mut each: impl FnMut(&Element, Element),
) -> Result<Element, Error> {
    let mut tree = Tree { item, ..Tree::default() };
    let (mut pending, mut wanted) = (Vec::new(), 0);
    loop {
        let arrived = source.fill_buf().await.map_err(quick_xml::Error::from)?;
        let size = arrived.len().min(SLICE);
        pending.extend_from_slice(&arrived[..size]);
        source.consume(size);
        if size == 0 {
            tree.take(&pending, &mut each)?;
            return tree.root.ok_or(Error::Cut);
        }
        if pending.len() >= wanted {
            let end = memchr::memrchr(b'<', &pending).unwrap_or(0);
            pending.drain(..tree.take(&pending[..end], &mut each)?);
            // One long text is looked at again only once it has doubled.
            wanted = pending.len() * 2;
        }
        if tree.held.bytes + pending.len() as u64 > MAX_BYTES {
            return Err(Error::TooLarge);
        }
        tokio::task::coop::consume_budget().await;
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: u64,
    elements: usize,
}

#[derive(Default)]
struct Tree<'a> {
    item: &'a str,
    names: NamespaceResolver,
    open: Vec<Element>,
    root: Option<Element>,
    held: Size,
    /// While an item is open: its depth, and what was held before it.
    item_began: Option<(usize, Size)>,
    item_bytes: u64,
}

impl Tree<'_> {
    /// Returns how many bytes it used. Markup that is not closed within the slice is left for the next.
    fn take(&mut self, xml: &[u8], each: &mut impl FnMut(&Element, Element)) -> Result<usize, Error> {
        let mut reader = Reader::from_reader(xml);
        // An element may have begun in an earlier slice, so `end` checks the names.
        let config = reader.config_mut();
        (config.check_end_names, config.allow_unmatched_ends) = (false, true);
        let mut used = 0;
        while self.root.is_none() {
            let event = match reader.read_event() {
                Ok(Event::Eof) => return Ok(xml.len()),
                Err(quick_xml::Error::Syntax(_)) => return Ok(used as usize),
                event => event?,
            };
            let before = self.held;
            self.held.bytes += reader.buffer_position() - used;
            used = reader.buffer_position();
            match event {
                Event::Start(start) => self.start(&start, before)?,
                Event::End(end) => self.end(end.local_name().into_inner(), each)?,
                Event::Empty(start) => {
                    self.start(&start, before)?;
                    self.end(start.local_name().into_inner(), each)?;
                }
                Event::Text(text) => self.append(&text.xml10_content()),
                Event::CData(text) => self.append(&text.xml10_content()),
                Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                    Some(character) => self.append(character.encode_utf8(&mut [0; 4])),
                    None => {
                        let text = quick_xml::escape::resolve_xml_entity(&entity);
                        self.append(text.ok_or_else(|| Error::Entity(entity.chars().take(40).collect()))?);
                    }
                },
                _ => {}
            }
        }
        // What follows the root is only counted. It must be read, or the connection could not be used again.
        self.held.bytes += xml.len() as u64 - used;
        Ok(xml.len())
    }

    fn append(&mut self, text: &str) {
        if let Some(element) = self.open.last_mut().filter(|element| element.children.is_empty()) {
            element.text.push_str(text);
        }
    }

    fn start(&mut self, start: &BytesStart, before: Size) -> Result<(), Error> {
        if self.open.len() == MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.names.push(start).map_err(quick_xml::Error::from)?;
        let element = begin(start, &self.names)?;
        if self.item_began.is_none() && element.name == self.item {
            self.item_began = Some((self.open.len(), before));
        }
        self.held.elements += 1;
        if self.held.elements > MAX_ELEMENTS {
            return Err(Error::TooLarge);
        }
        self.open.push(element);
        Ok(())
    }

    fn end(&mut self, name: &str, each: &mut impl FnMut(&Element, Element)) -> Result<(), Error> {
        let stray =
            || quick_xml::Error::from(IllFormedError::UnmatchedEndTag(name.chars().take(40).collect()));
        let mut done = self.open.pop().filter(|open| open.name == name).ok_or_else(stray)?;
        self.names.pop();
        if !done.children.is_empty() {
            done.text = Default::default();
        }
        let item = self.item_began.take_if(|(depth, _)| *depth == self.open.len());
        match (self.open.last_mut(), item) {
            (None, _) => self.root = Some(done),
            (Some(parent), None) => parent.children.push(done),
            (Some(parent), Some((_, before))) => {
                self.item_bytes += self.held.bytes - before.bytes;
                if self.item_bytes > MAX_ITEM_BYTES {
                    return Err(Error::TooLong);
                }
                self.held = before;
                each(parent, done);
            }
        }
        Ok(())
    }
}

fn begin(start: &BytesStart, names: &NamespaceResolver) -> Result<Element, quick_xml::Error> {
    let mut element = Element { name: start.local_name().into_inner().into(), ..Element::default() };
    for attribute in start.attributes().with_checks(false) {
        let attribute = attribute?;
        let (namespace, name) = names.resolve_attribute(attribute.key);
        if name.into_inner() == "type" {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            match namespace {
                ResolveResult::Bound(XSI) => element.kind = value.rsplit(':').next().map(Into::into),
                ResolveResult::Unbound => element.class = Some(value.into()),
                _ => {}
            }
        }
    }
    Ok(element)
}
