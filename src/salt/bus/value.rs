//! The body of a frame, `tag + "\n\n" + msgpack(data)`, and its data as JSON values.

use chrono::{NaiveDateTime, Utc};
use rmpv::Value as Packed;
use serde_json::{Map, Value};

/// Data is decoded down to this many levels of lists and maps, and refused beyond.
pub const MAX_NESTING: usize = 100;

/// Tags are copied and remembered, so a longer one makes an event unreadable.
pub const MAX_TAG: usize = 4096;

const TAG_END: &[u8] = b"\n\n";
const TRIMMED: &str = "VALUE_TRIMMED";
const ISO_8601: &str = "%Y-%m-%dT%H:%M:%S%.6f";
const EXT_DATETIME: i8 = 78;
const EXT_CONSTANT: i8 = 79;

/// The tag, and the data still packed.
pub fn split(body: &[u8]) -> Option<(&str, &[u8])> {
    let end = body.windows(TAG_END.len()).take(MAX_TAG + 1).position(|window| window == TAG_END)?;
    Some((str::from_utf8(&body[..end]).ok()?, &body[end + TAG_END.len()..]))
}

pub fn unpack(mut data: &[u8]) -> Option<Value> {
    // rmpv counts two steps for each container and up to three for the value at the bottom.
    rmpv::decode::read_value_with_max_depth(&mut data, 2 * MAX_NESTING + 3).ok().map(to_json)
}

/// A stamped body whose data fits in `max_size` bytes.
pub fn pack(tag: &str, mut data: Value, max_size: usize) -> Vec<u8> {
    if let Value::Object(fields) = &mut data {
        fields.insert("_stamp".into(), Utc::now().format(ISO_8601).to_string().into());
    }
    let mut bytes = packed(&data);
    if bytes.len() > max_size
        && let Value::Object(fields) = &mut data
    {
        trim(fields, max_size);
        bytes = packed(&data);
    }
    [tag.as_bytes(), TAG_END, &bytes].concat()
}

fn packed(value: &impl serde::Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("every JSON value has a msgpack form")
}

/// Replaces values over half the limit, then ever smaller ones, as Salt does.
///
/// Salt's last step replaces every value. Ours replaces the largest fields whole, so `id` and `jid` survive.
fn trim(fields: &mut Map<String, Value>, max_size: usize) {
    for tenths in (1..=5).rev() {
        trim_leaves(fields, max_size / 10 * tenths);
        if packed(fields).len() <= max_size {
            return;
        }
    }
    let mut size = packed(fields).len();
    let mut by_size: Vec<_> = fields.values_mut().map(|value| (packed(value).len(), value)).collect();
    by_size.sort_by_key(|(length, _)| *length);
    while size > max_size
        && let Some((length, value)) = by_size.pop()
    {
        *value = TRIMMED.into();
        size = size - length + packed(value).len();
    }
}

fn trim_leaves(fields: &mut Map<String, Value>, max_size: usize) {
    for value in fields.values_mut() {
        match value {
            Value::Object(inner) => trim_leaves(inner, max_size),
            _ if packed(value).len() > max_size => *value = TRIMMED.into(),
            _ => {}
        }
    }
}

/// Converts what Python packed. Whatever JSON lacks becomes text: binary strings, keys that are not strings,
/// datetimes (ISO 8601), and floats that are not finite.
pub fn to_json(value: Packed) -> Value {
    match value {
        Packed::Nil => Value::Null,
        Packed::Boolean(flag) => flag.into(),
        Packed::Integer(number) => number.as_i64().map_or_else(|| number.as_u64().into(), Value::from),
        Packed::F32(number) => float(number.into()),
        Packed::F64(number) => float(number),
        Packed::String(string) => text(string.into_bytes()).into(),
        Packed::Binary(bytes) => text(bytes).into(),
        Packed::Array(items) => items.into_iter().map(to_json).collect(),
        Packed::Map(entries) => {
            entries.into_iter().map(|(name, value)| (key(name), to_json(value))).collect()
        }
        Packed::Ext(EXT_DATETIME, bytes) => {
            let raw = text(bytes);
            NaiveDateTime::parse_from_str(&raw, "%Y%m%dT%H:%M:%S%.f")
                .map_or(raw, |time| time.format(ISO_8601).to_string())
                .into()
        }
        Packed::Ext(EXT_CONSTANT, bytes) => constant(&bytes),
        Packed::Ext(_, bytes) => text(bytes).into(),
    }
}

/// Salt packs a named constant as `(name, value)`. Only a scalar is taken, so constants cannot nest.
fn constant(mut bytes: &[u8]) -> Value {
    let Ok(Packed::Array(mut pair)) = rmpv::decode::read_value_with_max_depth(&mut bytes, 5) else {
        return Value::Null;
    };
    match pair.pop() {
        None | Some(Packed::Array(_) | Packed::Map(_) | Packed::Ext(..)) => Value::Null,
        Some(scalar) => to_json(scalar),
    }
}

fn key(value: Packed) -> String {
    match value {
        // Quoting a map that is itself keyed by a map would double the escapes at every level.
        Packed::Array(_) | Packed::Map(_) => value.to_string(),
        scalar => match to_json(scalar) {
            Value::String(text) => text,
            other => other.to_string(),
        },
    }
}

fn float(number: f64) -> Value {
    if number.is_finite() { number.into() } else { number.to_string().to_lowercase().into() }
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
