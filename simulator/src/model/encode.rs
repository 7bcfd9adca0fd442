//! Values to XML, as vCenter writes them.

use super::Value;
use super::schema::{self, ANY};
use super::value::Body;

/// What stands between the tags of a value's element.
pub fn content(value: &Value) -> String {
    let mut out = String::new();
    write_content(&mut out, value);
    out
}

/// Writes a field: one element, one for each item of a list, or nothing when unset.
pub fn field(out: &mut String, name: &str, declared: &str, value: &Value) {
    match value.body() {
        Some(Body::List(_, items)) => items.iter().for_each(|item| element(out, name, declared, item)),
        _ => element(out, name, declared, value),
    }
}

/// Writes one element, with `xsi:type` unless the declared type says it all.
pub fn element(out: &mut String, name: &str, declared: &str, value: &Value) {
    let Some(body) = value.body() else { return };
    out.push('<');
    out.push_str(name);
    let mut attribute = |start: &str, text: &str| {
        out.push_str(start);
        out.push_str(text);
        out.push('"');
    };
    match body {
        Body::Scalar(..) if declared != ANY => {}
        Body::Scalar(ty, _) if schema::is_primitive(ty) => attribute(" xsi:type=\"xsd:", ty),
        Body::Scalar(ty, _) => attribute(" xsi:type=\"", ty),
        Body::Ref(reference) => {
            attribute(" type=\"", reference.ty.name);
            if declared == ANY {
                attribute(" xsi:type=\"", schema::REFERENCE);
            }
        }
        Body::List(ty, _) => attribute(" xsi:type=\"ArrayOf", &(ty[..1].to_uppercase() + &ty[1..])),
        Body::Data(ty, _) if ty.has_subtypes || ty.name != declared => attribute(" xsi:type=\"", ty.name),
        Body::Data(..) => {}
    }
    out.push('>');
    write_content(out, value);
    out.push_str("</");
    out.push_str(name);
    out.push('>');
}

fn write_content(out: &mut String, value: &Value) {
    if let Some(xml) = value.xml() {
        return out.push_str(xml);
    }
    match value.body() {
        Some(Body::Scalar(_, content)) => text(out, content),
        Some(Body::Ref(reference)) => text(out, &reference.id),
        Some(Body::List(ty, items)) => items.iter().for_each(|item| element(out, ty, ANY, item)),
        Some(Body::Data(_, fields)) => {
            for (declared, value) in fields {
                let write = if declared.many { field } else { element };
                write(out, declared.name, declared.ty, value);
            }
        }
        None => {}
    }
}

/// Writes text. A carriage return is escaped too, since a parser would read it as a line feed.
pub fn text(out: &mut String, text: &str) {
    let escaped = quick_xml::escape::escape(text);
    if escaped.contains('\r') {
        out.push_str(&escaped.replace('\r', "&#13;"))
    } else {
        out.push_str(&escaped)
    }
}
