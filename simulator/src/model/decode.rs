//! Elements to values, checked against the schema.

use super::schema::{self, ANY, Field, Kind, REFERENCE, Type};
use super::value::Body;
use super::xml::Element;
use super::{Ref, Value};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Unexpected element tag \"{0}\" in {1}: it is unknown, repeated or out of order")]
    Unexpected(String, &'static str),
    #[error("Required element \"{0}\" of {1} is missing")]
    Missing(&'static str, &'static str),
    #[error("Element \"{0}\" needs a type attribute")]
    Untyped(String),
    #[error("Element \"{0}\" cannot have the type \"{1}\"")]
    WrongType(String, String),
    #[error("Error parsing \"{0}\" as {1}")]
    Lexical(String, &'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A request: anything that the schema does not allow is an error.
    Strict,
    /// A recording, perhaps of another release: what does not fit is left out.
    Tolerant,
}

const PRIMITIVES: [&str; 11] = [
    "string",
    "boolean",
    "byte",
    "short",
    "int",
    "long",
    "float",
    "double",
    "dateTime",
    "base64Binary",
    "anyURI",
];

/// Reads an element whose declared type is `declared`.
pub fn value(element: &Element, declared: &'static str, mode: Mode) -> Result<Value, Error> {
    let name = element.xsi_type.as_deref().unwrap_or(declared);
    let wrong_type = || Error::WrongType(element.name.clone(), name.to_owned());
    let fits = declared == ANY || declared == name;
    if name == ANY {
        return Err(Error::Untyped(element.name.clone()));
    }
    if declared == REFERENCE || fits && name == REFERENCE {
        let ty = element.managed_type.as_deref().ok_or_else(|| Error::Untyped(element.name.clone()))?;
        let known = schema::find(ty).filter(|ty| ty.kind == Kind::Managed);
        let ty = known.ok_or_else(|| Error::WrongType(element.name.clone(), ty.to_owned()))?;
        return Ok(Ref { ty, id: element.text.as_str().into() }.into());
    }
    if let Some(primitive) = PRIMITIVES.iter().find(|primitive| fits && **primitive == name) {
        return match element.children.first() {
            Some(child) => Err(Error::Unexpected(child.name.clone(), primitive)),
            None => scalar(primitive, &element.text),
        };
    }
    match schema::find(name).filter(|ty| fits || ty.is_a(declared)).ok_or_else(wrong_type)? {
        ty if ty.kind == Kind::Data => object(element, ty, mode),
        ty if ty.members.contains(&element.text.as_str()) => Ok(Value::scalar(ty.name, &*element.text)),
        ty => Err(Error::Lexical(element.text.clone(), ty.name)),
    }
}

/// Reads the children of an element as the fields of `ty`.
pub fn object(element: &Element, ty: &'static Type, mode: Mode) -> Result<Value, Error> {
    let mut found: Vec<(&'static Field, Vec<Value>)> = Vec::new();
    for child in &element.children {
        let last = found.last().map(|(field, _)| field.position);
        let in_order =
            |field: &&Field| last < Some(field.position) || field.many && last == Some(field.position);
        let read = match ty.field(&child.name).filter(in_order) {
            Some(field) => value(child, field.ty, mode).map(|value| (field, value)),
            None => Err(Error::Unexpected(child.name.clone(), ty.name)),
        };
        match (read, found.last_mut()) {
            (Ok((field, value)), Some((_, values))) if last == Some(field.position) => values.push(value),
            (Ok((field, value)), _) => found.push((field, vec![value])),
            (Err(error), _) if mode == Mode::Strict => return Err(error),
            (Err(_), _) => {}
        }
    }
    let is_missing = |field: &&Field| field.required && !found.iter().any(|(f, _)| f.name == field.name);
    if let Some(field) = ty.fields.iter().filter(|_| mode == Mode::Strict).find(is_missing) {
        return Err(Error::Missing(field.name, ty.name));
    }
    let fields = found.into_iter().map(|(field, mut values)| {
        (field, if field.many { Body::List(field.ty, values).into() } else { values.remove(0) })
    });
    Ok(Body::Data(ty, fields.collect()).into())
}

/// Reads text as a primitive or as a member of an enumeration.
pub fn text(ty: &'static str, text: &str) -> Result<Value, Error> {
    match schema::find(ty) {
        None if PRIMITIVES.contains(&ty) => scalar(ty, text),
        Some(choice) if choice.members.contains(&text) => Ok(Value::scalar(ty, text)),
        _ => Err(Error::Lexical(text.to_owned(), ty)),
    }
}

/// Reads text as a primitive. Integers and booleans come out in their one canonical spelling.
fn scalar(ty: &'static str, text: &str) -> Result<Value, Error> {
    let trimmed = text.trim();
    let canonical = match (ty, trimmed) {
        ("boolean", "true" | "1") => Some("true".to_owned()),
        ("boolean", "false" | "0") => Some("false".to_owned()),
        ("boolean", _) => None,
        ("short", _) => trimmed.parse::<i16>().ok().map(|number| number.to_string()),
        ("int", _) => trimmed.parse::<i32>().ok().map(|number| number.to_string()),
        ("long", _) => trimmed.parse::<i64>().ok().map(|number| number.to_string()),
        _ => Some(text.to_owned()),
    };
    canonical.map(|text| Value::scalar(ty, text)).ok_or_else(|| Error::Lexical(text.to_owned(), ty))
}
