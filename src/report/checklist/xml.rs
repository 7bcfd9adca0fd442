//! Short ways to write elements. The writer escapes every text and attribute.

use std::io;

use quick_xml::events::{BytesDecl, BytesText};

pub type Writer = quick_xml::Writer<Vec<u8>>;

pub fn document(root: impl FnOnce(&mut Writer) -> io::Result<()>) -> String {
    let mut out = Writer::new_with_indent(Vec::new(), ' ', 2);
    let declaration = quick_xml::events::Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None));
    out.write_event(declaration).and_then(|()| root(&mut out)).expect("memory takes any text");
    String::from_utf8_lossy(&out.into_inner()).into_owned() + "\n"
}

pub fn node(
    out: &mut Writer,
    name: &str,
    attributes: &[(&str, &str)],
    inside: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> io::Result<()> {
    out.create_element(name).with_attributes(attributes.iter().copied()).write_inner_content(inside).map(drop)
}

pub fn leaf(out: &mut Writer, name: &str, attributes: &[(&str, &str)], text: &str) -> io::Result<()> {
    let element = out.create_element(name).with_attributes(attributes.iter().copied());
    if text.is_empty() { element.write_empty() } else { element.write_text_content(BytesText::new(text)) }
        .map(drop)
}

/// Each is a name and its text.
pub fn leaves(out: &mut Writer, all: &[(&str, &str)]) -> io::Result<()> {
    all.iter().try_for_each(|(name, text)| leaf(out, name, &[], text))
}
