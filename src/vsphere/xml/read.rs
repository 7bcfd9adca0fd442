//! Reads a reply as it arrives, holding one object of it at a time.

use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{Namespace, NamespaceResolver, ResolveResult};
use quick_xml::{NsReader, XmlVersion};
use tokio::io::{AsyncBufRead, AsyncReadExt};

use super::Element;

/// The most XML that is held as a tree at once.
const MAX_BYTES: u64 = 16 << 20;
/// The same in elements, each of which takes 120 bytes however short its XML.
const MAX_ELEMENTS: usize = 400_000;
/// The most that all of a reply's items may add up to. A page of a hundred hosts has 20 MB.
const MAX_ITEM_BYTES: u64 = 512 << 20;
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
pub async fn read(
    source: impl AsyncBufRead + Unpin,
    item: &str,
    mut each: impl FnMut(&Element, Element),
) -> Result<Element, Error> {
    let mut reader = NsReader::from_reader(source.take(MAX_BYTES));
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    let mut buffer = Vec::new();
    let (mut elements, mut item_bytes) = (0, 0);
    // The room in bytes, and the count of elements, to go back to once the item is handed over.
    let mut item_began = (0, 0);
    loop {
        buffer.clear();
        let event = match reader.read_event_into_async(&mut buffer).await {
            Ok(Event::Eof) | Err(_) if reader.get_mut().limit() == 0 => return Err(Error::TooLarge),
            event => event?,
        };
        if matches!(event, Event::Start(_)) && open.len() == MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let mut append = |text: &str| open.last_mut().map(|element| element.text.push_str(text));
        match event {
            Event::Start(start) => {
                let element = begin(&start, reader.resolver())?;
                if element.name == item && open.iter().all(|outer| outer.name != item) {
                    item_began = (reader.get_mut().limit(), elements);
                }
                elements += 1;
                if elements > MAX_ELEMENTS {
                    return Err(Error::TooLarge);
                }
                open.push(element);
            }
            Event::Text(text) => drop(append(&text.xml10_content())),
            Event::CData(text) => drop(append(&text.xml10_content())),
            Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                Some(character) => drop(append(character.encode_utf8(&mut [0; 4]))),
                None => {
                    let text = quick_xml::escape::resolve_xml_entity(&entity);
                    append(text.ok_or_else(|| Error::Entity(entity.chars().take(40).collect()))?);
                }
            },
            Event::End(_) => {
                let mut done = open.pop().ok_or(Error::Cut)?;
                if !done.children.is_empty() {
                    done.text = String::new();
                }
                let is_item = done.name == item && open.iter().all(|outer| outer.name != item);
                match open.last_mut() {
                    None => return finish(reader, done).await,
                    Some(parent) if is_item => {
                        item_bytes += item_began.0 - reader.get_mut().limit();
                        if item_bytes > MAX_ITEM_BYTES {
                            return Err(Error::TooLong);
                        }
                        each(parent, done);
                        reader.get_mut().set_limit(item_began.0);
                        elements = item_began.1;
                    }
                    Some(parent) => parent.children.push(done),
                }
            }
            Event::Eof => return Err(Error::Cut),
            _ => {}
        }
    }
}

/// Reads on to the end, without which the connection could not be used again.
async fn finish(reader: NsReader<impl AsyncBufRead + Unpin>, root: Element) -> Result<Element, Error> {
    tokio::io::copy_buf(&mut reader.into_inner(), &mut tokio::io::sink())
        .await
        .map_err(quick_xml::Error::from)?;
    Ok(root)
}

fn begin(start: &BytesStart, names: &NamespaceResolver) -> Result<Element, quick_xml::Error> {
    let mut element = Element { name: start.local_name().into_inner().to_owned(), ..Element::default() };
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
