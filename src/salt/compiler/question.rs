//! What a render asked of its object or of the files, and another object's answer to the same.

use std::sync::{Arc, LazyLock, OnceLock};

use rmpv::ValueRef;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Subject;
use crate::salt::matcher::{self, Target};
use crate::salt::pillar::Pillar;
use crate::shared::{Digest, Pool, digest};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Asks {
    /// The value under these keys.
    Grain(Vec<String>),
    Pillar(Vec<String>),
    /// `opts['test']`.
    Test(()),
    /// The type of a target, the target, and its delimiter.
    Match(String, String, String),
    /// A file, a list of files or the site data, by a name that only the compilers read.
    File(Vec<String>),
    /// The shape of what an SLS renders to, by its saltenv and name.
    Part(String, String),
}

pub(super) struct Question {
    pub digest: Digest,
    pub asks: Asks,
    target: OnceLock<Option<Target>>,
}

impl Question {
    pub fn new(asks: Asks) -> Arc<Self> {
        static POOL: LazyLock<Pool<Question>> = LazyLock::new(Pool::default);
        let digest = digest([&rmp_serde::to_vec(&asks).expect("it is plain data")[..]]);
        POOL.share(Self { digest, asks, target: OnceLock::new() })
    }

    /// The key of what a render does next, once it has asked this and got `answer`.
    pub fn after(&self, key: &Digest, answer: &[u8]) -> Digest {
        digest([key, &self.digest, answer])
    }
}

/// All that a render can see of one object.
pub(super) struct Witness<'a> {
    pub object: Subject<'a>,
    /// `None` while its pillar is what is being compiled.
    pub pillar: Option<&'a Pillar>,
    pub test: bool,
    /// As Python has it. The pillar's JSON would take `1` and `'1'` for one key.
    unpacked: OnceLock<Option<ValueRef<'a>>>,
}

impl<'a> Witness<'a> {
    pub fn new(object: Subject<'a>, pillar: Option<&'a Pillar>, test: bool) -> Self {
        Self { object, pillar, test, unpacked: OnceLock::new() }
    }

    /// `None` if it cannot be told here.
    pub fn answer(&self, question: &Question) -> Option<Vec<u8>> {
        let Subject { id, grains } = self.object;
        match &question.asks {
            Asks::Grain(path) => match path.first().map(String::as_str) {
                None => rmp_serde::to_vec(&(id, grains)).ok(),
                Some("id") => Some(id.into()),
                Some(_) => rmp_serde::to_vec(&grain_at(grains, path)).ok(),
            },
            Asks::Pillar(path) => {
                let unpack = || rmpv::decode::read_value_ref(&mut self.pillar?.blob()).ok();
                let (depth, value) = pillar_at(self.unpacked.get_or_init(unpack).as_ref()?, path);
                let mut answer = depth.to_le_bytes().to_vec();
                value.map_or(Ok(()), |value| rmpv::encode::write_value_ref(&mut answer, value)).ok()?;
                Some(answer)
            }
            Asks::Test(()) => Some(vec![self.test.into()]),
            Asks::Match(kind, target, delimiter) => {
                let parse =
                    || Target::parse(&target.as_str().into(), kind, Some(delimiter), &Map::new()).ok();
                let subject = matcher::Subject { id, grains, pillar: &Value::Null };
                Some(vec![question.target.get_or_init(parse).as_ref()?.matches(&subject).into()])
            }
            Asks::File(_) | Asks::Part(..) => None,
        }
    }
}

/// How far the path leads, and what is there. Anything but a mapping is taken whole.
fn grain_at<'a>(mut value: &'a Value, path: &[String]) -> (usize, Vec<&'a Value>) {
    for (depth, key) in path.iter().enumerate() {
        let Value::Object(map) = value else { return (depth, vec![value]) };
        let Some(inner) = map.get(key) else { return (depth, Vec::new()) };
        value = inner;
    }
    (path.len(), vec![value])
}

/// Likewise. So is a mapping with a key that is no text, since Salt finds `5` under `'5'`.
fn pillar_at<'a, 'b>(mut value: &'a ValueRef<'b>, path: &[String]) -> (usize, Option<&'a ValueRef<'b>>) {
    fn text<'a>(key: &'a ValueRef) -> Option<&'a str> {
        if let ValueRef::String(text) = key { text.as_str() } else { None }
    }
    for (depth, key) in path.iter().enumerate() {
        let entries = match value {
            ValueRef::Map(entries) if entries.iter().all(|(key, _)| text(key).is_some()) => entries,
            _ => return (depth, Some(value)),
        };
        let Some((_, inner)) = entries.iter().find(|(name, _)| text(name) == Some(key)) else {
            return (depth, None);
        };
        value = inner;
    }
    (path.len(), Some(value))
}

#[cfg(test)]
mod tests {
    use rmpv::Value as Packed;
    use serde_json::json;

    use super::*;

    fn answers(asks: Asks, objects: &[(Value, Packed)]) -> Vec<Vec<u8>> {
        let question = Question::new(asks);
        let answer = |(grains, pillar): &(Value, Packed)| {
            let mut blob = Vec::new();
            rmpv::encode::write_value(&mut blob, pillar).unwrap();
            let pillar = Pillar::from_blob(&blob);
            Witness::new(Subject { id: "a", grains }, Some(&pillar), false).answer(&question).unwrap()
        };
        objects.iter().map(answer).collect()
    }

    fn are_distinct(answers: &[Vec<u8>]) -> bool {
        std::collections::HashSet::<_>::from_iter(answers).len() == answers.len()
    }

    #[test]
    fn missing_null_and_other_types_are_different_answers_and_other_keys_make_no_difference() {
        let path = || vec!["a".to_owned(), "b".to_owned()];
        let both = |value: Value| {
            let packed = rmpv::decode::read_value(&mut &*rmp_serde::to_vec(&value).unwrap()).unwrap();
            (value, packed)
        };
        let inner = [json!(null), json!(1), json!(1.0), json!("1"), json!(true), json!({}), json!([])];
        let outer = [json!({}), json!({"a": null}), json!({"a": {}}), json!({"a": [{"b": 1}]})];
        let all = Vec::from_iter(inner.map(|b| json!({"a": {"b": b}})).into_iter().chain(outer).map(both));
        let alike = [json!({"a": {"b": 1, "c": 1}}), json!({"x": 1, "a": {"b": 1}})].map(both);
        for asks in [Asks::Grain, Asks::Pillar] {
            assert!(are_distinct(&answers(asks(path()), &all)));
            assert!(!are_distinct(&answers(asks(path()), &alike)));
        }
    }

    #[test]
    fn a_key_that_is_a_number_counts_for_the_path_that_spells_it() {
        let pillars = [1, 2].map(|value| (Value::Null, Packed::Map(vec![(5.into(), value.into())])));
        assert!(are_distinct(&answers(Asks::Pillar(vec!["5".into()]), &pillars)));
    }
}
