//! The XML tree that requests are built from and replies are read into.

mod read;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display, Write};

use compact_str::{CompactString, format_compact};
pub use read::{Error, read};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A reference to a managed object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MoRef {
    pub class: String,
    pub id: String,
}

impl MoRef {
    pub fn new(class: &str, id: &str) -> Self {
        Self { class: class.into(), id: id.into() }
    }

    pub fn element(&self, name: &str) -> Element {
        Element { class: Some(self.class.clone()), ..Element::leaf(name, &self.id) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element {
    /// Held inline, as `kind` and `text` are: a host's options are 3,500 elements.
    pub name: CompactString,
    /// The `xsi:type`, without its prefix.
    pub kind: Option<CompactString>,
    /// The `type` of a managed object reference.
    pub class: Option<String>,
    pub text: CompactString,
    pub children: Vec<Element>,
}

impl Element {
    pub fn leaf(name: &str, text: impl Display) -> Self {
        Self { name: name.into(), text: format_compact!("{text}"), ..Self::default() }
    }

    pub fn node(name: &str, children: impl IntoIterator<Item = Element>) -> Self {
        Self { name: name.into(), children: children.into_iter().collect(), ..Self::default() }
    }

    /// A method call: `name` on `this`, with its arguments in the schema's order.
    pub fn call(name: &str, this: &MoRef, arguments: impl IntoIterator<Item = Element>) -> Self {
        Self::node(name, std::iter::once(this.element("_this")).chain(arguments))
    }

    pub fn typed(self, kind: &str) -> Self {
        Self { kind: Some(kind.into()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first element at a dotted path.
    pub fn get(&self, path: &str) -> Option<&Element> {
        path.as_bytes().split(|byte| *byte == b'.').try_fold(self, |element, name| {
            element.children.iter().find(|child| child.name.as_bytes() == name)
        })
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path).map(|element| element.text.as_str())
    }

    pub fn flag_at(&self, path: &str) -> Option<bool> {
        self.get(path).and_then(Element::flag)
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text.trim() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        }
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.all(name).map(|child| child.text.to_string()).collect()
    }

    pub fn reference(&self) -> Option<MoRef> {
        Some(MoRef::new(self.class.as_deref()?, &self.text))
    }

    pub fn reference_at(&self, path: &str) -> Option<MoRef> {
        self.get(path)?.reference()
    }

    pub fn take(&mut self, name: &str) -> Option<Element> {
        let index = self.children.iter().position(|child| child.name == name)?;
        Some(self.children.remove(index))
    }

    /// The child called `name`, added if missing. `order` is the schema's order of this type's children.
    pub fn child_mut(&mut self, name: &str, order: &[&str]) -> &mut Element {
        let rank = |name: &str| order.iter().position(|known| *known == name);
        let index = self.children.iter().position(|child| child.name == name).unwrap_or_else(|| {
            let before = |child: &Element| rank(&child.name).is_some_and(|other| Some(other) < rank(name));
            let index = self.children.iter().rposition(before).map_or(0, |index| index + 1);
            self.children.insert(index, Element::leaf(name, ""));
            index
        });
        &mut self.children[index]
    }

    /// Gives the child called `name` this text. See [`Element::child_mut`] for `order`.
    pub fn set(&mut self, name: &str, order: &[&str], text: impl Display) {
        self.child_mut(name, order).text = format_compact!("{text}");
    }

    /// A reply of the REST API in the form that SOAP would give it: a list in a map is a repeated element.
    pub fn from_json(name: &str, value: &Value) -> Self {
        match value {
            Value::Object(map) => {
                let each = map.iter().flat_map(|(name, value)| {
                    crate::input::items(value).iter().map(move |item| (name, item))
                });
                Self::node(
                    name,
                    each.filter(|(_, item)| !item.is_null()).map(|(name, item)| Self::from_json(name, item)),
                )
            }
            Value::Array(items) => Self::node(name, items.iter().map(|item| Self::from_json("item", item))),
            Value::String(text) => Self::leaf(name, text),
            other => Self::leaf(name, other),
        }
    }

    /// The value as JSON. Replies name the type of few leaves, so the others are typed by their look.
    pub fn to_json(&self) -> Value {
        let kind = self.kind.as_deref().unwrap_or_default();
        if kind.starts_with("ArrayOf") {
            return self.children.iter().map(Element::to_json).collect();
        }
        if self.children.is_empty() {
            let typed = self.text.parse::<Value>().ok().filter(|value| value.is_boolean() || value.is_i64());
            let exact = typed.filter(|value| kind != "string" && value.to_string().len() == self.text.len());
            return exact.unwrap_or_else(|| self.text.as_str().into());
        }
        let mut fields = Map::new();
        for child in &self.children {
            let value = child.to_json();
            match fields.get_mut(child.name.as_str()) {
                None => drop(fields.insert(child.name.to_string(), value)),
                Some(Value::Array(items)) => items.push(value),
                Some(first) => *first = Value::Array(vec![first.take(), value]),
            }
        }
        fields.into()
    }

    /// Whether XML 1.0 can carry every character of this tree.
    pub fn is_writable(&self) -> bool {
        let legal = |c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
        self.text.chars().all(legal) && self.children.iter().all(Element::is_writable)
    }

    /// This call as a SOAP request.
    pub fn envelope(&self) -> String {
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
             <soapenv:Envelope xmlns:soapenv=\"http://schemas.xmlsoap.org/soap/envelope/\" \
             xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\" \
             xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">\
             <soapenv:Body><{0} xmlns=\"urn:vim25\">{1}</{0}></soapenv:Body></soapenv:Envelope>",
            self.name,
            self.children.iter().map(Element::to_string).collect::<String>(),
        )
    }
}

impl Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use quick_xml::escape::escape;
        write!(out, "<{}", self.name)?;
        if let Some(kind) = &self.kind {
            let prefix = if kind.starts_with(|c: char| c.is_ascii_lowercase()) { "xsd:" } else { "" };
            write!(out, " xsi:type=\"{prefix}{}\"", escape(kind))?;
        }
        if let Some(class) = &self.class {
            write!(out, " type=\"{}\"", escape(class))?;
        }
        out.write_char('>')?;
        // A bare carriage return would be read back as a line feed.
        out.write_str(&escape(&self.text).replace('\r', "&#13;"))?;
        self.children.iter().try_for_each(|child| child.fmt(out))?;
        write!(out, "</{}>", self.name)
    }
}
