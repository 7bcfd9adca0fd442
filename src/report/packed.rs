//! Reads the engine's answer an object at a time, and keeps each distinct text once.
//!
//! As one tree of JSON, a state takes 4 KB, and a large estate has a million of them.

use std::collections::HashSet;
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Error, Map, Value, json};

use super::model::{Object, Report};

#[derive(Deserialize)]
pub struct Packed {
    objects: Vec<Kept>,
    /// The answer's other keys.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Packed {
    pub fn report(self) -> Result<Report<'static>, super::Error> {
        let mut rest = Value::from(self.rest);
        rest["objects"] = json!([]);
        let objects = self.objects.into_iter().map(|kept| kept.0).collect();
        Ok(Report { objects, ..Report::deserialize(Sharing(rest))? })
    }
}

struct Kept(Object<'static>);

impl<'de> Deserialize<'de> for Kept {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut object = Object::deserialize(Sharing(Value::deserialize(from)?)).map_err(D::Error::custom)?;
        object.states.shrink_to_fit();
        Ok(Self(object))
    }
}

/// The texts are never freed. Only the command reads a report, once, and then it exits.
fn shared(text: String) -> &'static str {
    static TEXTS: LazyLock<Mutex<HashSet<&'static str>>> = LazyLock::new(Mutex::default);
    let mut texts = TEXTS.lock();
    texts.get(text.as_str()).copied().unwrap_or_else(|| {
        let kept: &'static str = text.leak();
        texts.insert(kept);
        kept
    })
}

/// Lends a value's texts for good, so that the value itself can go.
struct Sharing(Value);

impl IntoDeserializer<'static, Error> for Sharing {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Deserializer<'static> for Sharing {
    type Error = Error;

    fn deserialize_any<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(text) => visitor.visit_borrowed_str(shared(text)),
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Sharing))),
            Value::Object(map) => {
                let entries = map.into_iter().map(|(key, value)| (Sharing(key.into()), Sharing(value)));
                visitor.visit_map(MapDeserializer::new(entries))
            }
            other => other.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'static>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_enum<V: Visitor<'static>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.deserialize_enum(name, variants, visitor)
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'static>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}
