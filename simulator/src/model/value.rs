//! Immutable, typed values. A change copies only the path that leads to it, so thousands of hosts
//! share one table of options, and comparing values that share structure is cheap.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use chrono::{DateTime, SecondsFormat, Utc};

use super::encode;
use super::schema::{self, ANY, Field, Type};

/// A managed object reference. Ids are unique across types, so the id alone is its identity.
#[derive(Clone)]
pub struct Ref {
    pub ty: &'static Type,
    pub id: Arc<str>,
}

impl Ref {
    pub fn new(ty: &str, id: impl AsRef<str>) -> Self {
        Self { ty: schema::named(ty), id: id.as_ref().into() }
    }

    pub fn is_a(&self, ty: &str) -> bool {
        self.ty.is_a(ty)
    }
}

impl PartialEq for Ref {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Ref {}

impl Hash for Ref {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.ty.name, self.id)
    }
}

/// Any value of the API, or unset (the default).
#[derive(Clone, Default)]
pub struct Value(Option<Arc<Node>>);

struct Node {
    body: Body,
    xml: Option<Box<str>>,
}

#[derive(Clone)]
pub enum Body {
    Scalar(&'static str, Box<str>),
    Ref(Ref),
    /// The declared type of the items, and the items.
    List(&'static str, Vec<Value>),
    /// Only the fields that are set, in the schema's order.
    Data(&'static Type, Vec<(&'static Field, Value)>),
}

static UNSET: Value = Value(None);

/// Builds a data object, or the properties of a managed one: `data!("HostNtpConfig" { server: list })`.
macro_rules! data {
    ($ty:tt { $($field:tt : $value:expr),* $(,)? }) => {
        $crate::model::Value::build(
            $ty,
            vec![$((stringify!($field), $crate::model::Value::from($value))),*],
        )
    };
}
pub(crate) use data;

impl Value {
    pub fn unset() -> &'static Self {
        &UNSET
    }

    pub fn scalar(ty: &'static str, text: impl Into<Box<str>>) -> Self {
        Body::Scalar(ty, text.into()).into()
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Body::List(ANY, items.into_iter().map(Into::into).collect()).into()
    }

    pub fn build(ty: &str, values: Vec<(&str, Self)>) -> Self {
        let ty = schema::named(ty);
        let mut fields = Vec::with_capacity(values.len());
        for (name, value) in values {
            put(&mut fields, field_of(ty, name), value);
        }
        Body::Data(ty, fields).into()
    }

    pub fn body(&self) -> Option<&Body> {
        self.0.as_ref().map(|node| &node.body)
    }

    /// The same value with its XML kept, for one that is sent many times.
    pub fn prerendered(&self) -> Self {
        let xml = Some(encode::content(self).into());
        Self(self.body().map(|body| Arc::new(Node { body: body.clone(), xml })))
    }

    pub fn xml(&self) -> Option<&str> {
        self.0.as_ref()?.xml.as_deref()
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn or<'a>(&'a self, other: &'a Self) -> &'a Self {
        if self.is_set() { self } else { other }
    }

    pub fn type_name(&self) -> &'static str {
        match self.body() {
            Some(Body::Scalar(ty, _) | Body::List(ty, _)) => ty,
            Some(Body::Data(ty, _)) => ty.name,
            Some(Body::Ref(_)) => schema::REFERENCE,
            None => "",
        }
    }

    /// The text of a scalar; empty for anything else.
    pub fn text(&self) -> &str {
        if let Some(Body::Scalar(_, text)) = self.body() { text } else { "" }
    }

    pub fn is_true(&self) -> bool {
        self.text() == "true"
    }

    pub fn number(&self) -> Option<i64> {
        self.text().parse().ok()
    }

    pub fn reference(&self) -> Option<&Ref> {
        if let Some(Body::Ref(reference)) = self.body() { Some(reference) } else { None }
    }

    pub fn items(&self) -> &[Self] {
        if let Some(Body::List(_, items)) = self.body() { items } else { &[] }
    }

    /// The texts of a list of scalars.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().map(Self::text)
    }

    pub fn references(&self) -> impl Iterator<Item = &Ref> {
        self.reference().into_iter().chain(self.items().iter().filter_map(Self::reference))
    }

    pub fn fields(&self) -> &[(&'static Field, Self)] {
        if let Some(Body::Data(_, fields)) = self.body() { fields } else { &[] }
    }

    /// The value at a dotted path; unset when any step is.
    pub fn get(&self, path: &str) -> &Self {
        path.split('.').fold(self, |value, name| {
            value.fields().iter().find(|(field, _)| field.name == name).map_or(&UNSET, |(_, value)| value)
        })
    }

    /// The first item of a list whose text at `path` is `wanted`.
    pub fn find(&self, path: &str, wanted: &str) -> Option<&Self> {
        self.items().iter().find(|item| item.get(path).text() == wanted)
    }

    /// A list with `item` in place of the one that has the same text at `path`, or else at its end.
    pub fn upsert(&self, path: &str, item: Self) -> Self {
        let mut items = self.items().to_vec();
        let key = item.get(path).text();
        match items.iter().position(|other| other.get(path).text() == key) {
            Some(index) => items[index] = item,
            None => items.push(item),
        }
        Self::list(items)
    }

    /// A list without the items whose text at `path` is `unwanted`.
    pub fn without(&self, path: &str, unwanted: &str) -> Self {
        Self::list(self.items().iter().filter(|item| item.get(path).text() != unwanted))
    }

    /// A data object with another value at a dotted path. Unset steps on the way are created.
    pub fn with(&self, path: &str, value: impl Into<Self>) -> Self {
        let Some(Body::Data(ty, fields)) = self.body() else { panic!("{path} is set on no data object") };
        let (field, value) = match path.split_once('.') {
            None => (field_of(ty, path), value.into()),
            Some((head, rest)) => {
                let (field, inner) = (field_of(ty, head), self.get(head));
                let inner = if inner.is_set() { inner } else { &Self::build(field.ty, Vec::new()) };
                (field, inner.with(rest, value.into()))
            }
        };
        let mut fields = fields.clone();
        put(&mut fields, field, value);
        Body::Data(ty, fields).into()
    }

    /// This value with every field that `patch` sets, at any depth. Lists are replaced whole.
    pub fn merged(&self, patch: &Self) -> Self {
        match patch.body() {
            Some(Body::Data(ty, fields)) if ty.name == self.type_name() => {
                fields.iter().fold(self.clone(), |all, (field, new)| {
                    all.with(field.name, self.get(field.name).merged(new))
                })
            }
            _ => patch.or(self).clone(),
        }
    }

    /// This value with each text for which `new` has another. Parts that have none stay shared.
    pub fn with_texts(&self, new: &impl Fn(&str) -> Option<String>) -> Self {
        let body = match self.body() {
            Some(Body::Scalar(ty, text)) => new(text).map(|text| Body::Scalar(ty, text.into())),
            Some(Body::List(ty, items)) => {
                Some(Body::List(ty, items.iter().map(|item| item.with_texts(new)).collect()))
            }
            Some(Body::Data(ty, fields)) => {
                Some(Body::Data(ty, fields.iter().map(|(field, it)| (*field, it.with_texts(new))).collect()))
            }
            _ => None,
        };
        body.map(Self::from).filter(|changed| changed != self).unwrap_or_else(|| self.clone())
    }

    /// This value as `field` declares it: text takes the field's type, and a list its item type.
    pub fn typed_for(self, field: &Field) -> Self {
        let retype = |value: &Self| match value.body() {
            Some(Body::Scalar(ty, text)) if *ty != field.ty => Self::scalar(field.ty, text.clone()),
            _ => value.clone(),
        };
        match self.body() {
            _ if field.ty == ANY => self,
            Some(Body::List(ty, _)) if *ty == field.ty => self,
            _ if field.many => Body::List(field.ty, self.items().iter().map(retype).collect()).into(),
            _ => retype(&self),
        }
    }
}

fn field_of(ty: &'static Type, name: &str) -> &'static Field {
    ty.field(name).unwrap_or_else(|| panic!("{} has no field {name}", ty.name))
}

/// An empty list and an unset one are the same on the wire, so neither is kept.
fn put(fields: &mut Vec<(&'static Field, Value)>, field: &'static Field, value: Value) {
    let keep = if field.many { !value.items().is_empty() } else { value.is_set() };
    match fields.binary_search_by_key(&field.position, |(field, _)| field.position) {
        Ok(index) if keep => fields[index].1 = value.typed_for(field),
        Ok(index) => drop(fields.remove(index)),
        Err(index) if keep => {
            fields.reserve_exact(1);
            fields.insert(index, (field, value.typed_for(field)));
        }
        Err(_) => {}
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (&self.0, &other.0) else { return self.is_set() == other.is_set() };
        Arc::ptr_eq(a, b)
            || match (&a.body, &b.body) {
                (Body::Scalar(s, a), Body::Scalar(t, b)) => s == t && a == b,
                (Body::Ref(a), Body::Ref(b)) => a == b,
                (Body::List(_, a), Body::List(_, b)) => a == b,
                (Body::Data(s, a), Body::Data(t, b)) => {
                    let (a, b) =
                        (a.iter().map(|(f, v)| (f.position, v)), b.iter().map(|(f, v)| (f.position, v)));
                    s.name == t.name && a.eq(b)
                }
                _ => false,
            }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.type_name(), encode::content(self))
    }
}

macro_rules! convert {
    ($($name:ident: $from:ty => $value:expr;)*) => {$(
        impl From<$from> for Value {
            fn from($name: $from) -> Self {
                $value
            }
        }
    )*};
}

convert! {
    body: Body => Self(Some(Arc::new(Node { body, xml: None })));
    value: &Value => value.clone();
    text: &str => Self::scalar("string", text);
    text: String => Self::scalar("string", text);
    flag: bool => Self::scalar("boolean", flag.to_string());
    number: i32 => Self::scalar("int", number.to_string());
    number: i64 => Self::scalar("long", number.to_string());
    number: usize => Self::scalar("long", number.to_string());
    time: DateTime<Utc> => Self::scalar("dateTime", time.to_rfc3339_opts(SecondsFormat::Micros, true));
    reference: Ref => Body::Ref(reference).into();
    reference: &Ref => reference.clone().into();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map(Into::into).unwrap_or_default()
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Self::list(items)
    }
}
