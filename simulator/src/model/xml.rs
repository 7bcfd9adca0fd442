//! XML text to a tree of elements, with namespaces resolved.

use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{Namespace, ResolveResult};
use quick_xml::{NsReader, XmlVersion};

const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
const MAX_DEPTH: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Syntax(#[from] quick_xml::Error),
    #[error("elements are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("the entity &{0}; is not defined")]
    Entity(String),
    #[error("a control character is not allowed in XML")]
    Control,
    #[error("the document ends before its root element does")]
    Truncated,
}

#[derive(Debug, Default)]
pub struct Element {
    pub name: String,
    pub namespace: String,
    /// The local part of `xsi:type`.
    pub xsi_type: Option<String>,
    /// The `type` of a managed object reference.
    pub managed_type: Option<String>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }
}

pub fn parse(document: &str) -> Result<Element, Error> {
    let mut reader = NsReader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    loop {
        let text = match reader.read_event()? {
            Event::Start(_) if open.len() == MAX_DEPTH => return Err(Error::TooDeep),
            Event::Start(start) => {
                open.push(begin(&reader, &start)?);
                continue;
            }
            Event::End(_) => {
                let element = open.pop().ok_or(Error::Truncated)?;
                match open.last_mut() {
                    Some(parent) => parent.children.push(element),
                    None => return Ok(element),
                }
                continue;
            }
            Event::Text(text) => text.xml10_content(),
            Event::CData(text) => text.xml10_content(),
            Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                Some(character) => character.to_string().into(),
                None => quick_xml::escape::resolve_xml_entity(&entity)
                    .ok_or_else(|| Error::Entity(entity.to_string()))?
                    .into(),
            },
            Event::Eof => return Err(Error::Truncated),
            _ => continue,
        };
        if text.bytes().any(|byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r')) {
            return Err(Error::Control);
        }
        if let Some(element) = open.last_mut() {
            element.text.push_str(&text);
        }
    }
}

fn begin(reader: &NsReader<&[u8]>, start: &BytesStart) -> Result<Element, quick_xml::Error> {
    let (namespace, name) = reader.resolver().resolve_element(start.name());
    let mut element = Element { name: name.into_inner().to_owned(), ..Element::default() };
    if let ResolveResult::Bound(Namespace(namespace)) = namespace {
        element.namespace = namespace.to_owned();
    }
    for attribute in start.attributes() {
        let attribute = attribute?;
        let (namespace, name) = reader.resolver().resolve_attribute(attribute.key);
        if name.into_inner() == "type" {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            match namespace {
                ResolveResult::Bound(Namespace(XSI)) => {
                    element.xsi_type = value.rsplit(':').next().map(str::to_owned);
                }
                ResolveResult::Unbound => element.managed_type = Some(value.into_owned()),
                _ => {}
            }
        }
    }
    Ok(element)
}
