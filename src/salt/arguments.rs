//! Splits a job's `arg` into positional and named arguments, as a minion does.

use serde_json::{Map, Value};

use crate::input::{self, Fields};
use crate::invalid;

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Map<String, Value>,
}

impl Arguments {
    /// `salt` sends named arguments as a marked map. Other clients may send `key=value` text, which
    /// counts too: a `test=True` taken for text would turn a dry run into a real one.
    pub fn split(arg: &Value) -> Self {
        let mut arguments = Self::default();
        for item in input::items(arg).iter().filter(|_| !arg.is_null()) {
            match (item, item.as_str().and_then(named)) {
                (Value::Object(marked), _) if marked.get("__kwarg__") == Some(&Value::Bool(true)) => {
                    let own =
                        marked.iter().filter(|(key, _)| *key != "__kwarg__" && !key.starts_with("__pub_"));
                    arguments.named.extend(own.map(|(key, value)| (key.clone(), value.clone())));
                }
                (_, Some((key, value))) => drop(arguments.named.insert(key.into(), value)),
                _ => arguments.positional.push(item.clone()),
            }
        }
        arguments
    }

    /// Names each argument. In `parameters`, `*name` takes the other positional ones and `**name` the other named ones.
    /// `extra` may be given by name only.
    pub fn bind(&self, function: &str, parameters: &[&str], extra: &[&str]) -> input::Result<Fields> {
        let (mut given, mut named) = (Map::new(), self.named.clone());
        let mut positional = self.positional.iter().cloned();
        let mut known = extra.to_vec();
        for parameter in parameters {
            let name = parameter.trim_start_matches('*');
            let value = match parameter.len() - name.len() {
                0 => match (positional.next(), named.shift_remove(name)) {
                    (Some(_), Some(_)) => return Err(invalid!("'{name}' is given twice; keep one")),
                    (first, second) => first.or(second),
                },
                1 => Some(positional.by_ref().collect()),
                _ => Some(std::mem::take(&mut named).into()),
            };
            given.extend(value.map(|value| (name.to_owned(), value)));
            known.push(name);
        }
        if positional.next().is_some() {
            return Err(invalid!(
                "{function} takes at most {} arguments: {}",
                parameters.len(),
                input::join(parameters)
            ));
        }
        given.extend(named);
        known.rotate_left(extra.len());
        Fields::new(&given, &known, &format!("an argument of {function}"))
    }
}

fn named(text: &str) -> Option<(&str, Value)> {
    let (key, value) = text.split_once('=')?;
    let is_name = key.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    (is_name && !value.starts_with('=')).then(|| (key, typed(value)))
}

/// Reads the value as YAML where Salt's command line would: lists and maps only in brackets.
fn typed(text: &str) -> Value {
    match serde_yaml_ng::from_str::<Value>(text) {
        _ if text == "None" => Value::Null,
        Ok(value @ (Value::Bool(_) | Value::Number(_))) if !text.contains('#') => value,
        Ok(value) if text.starts_with(['{', '[', '"', '\'']) => value,
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn named_arguments_come_as_a_marked_map_or_as_text() {
        let arg = json!(["web", "test=True", "pillar={a: [1]}", "a==b", {"__kwarg__": true, "queue": 1, "__pub_jid": "1"}, {"k": 1}]);
        let arguments = Arguments::split(&arg);
        assert_eq!(json!(arguments.positional), json!(["web", "a==b", {"k": 1}]));
        assert_eq!(json!(arguments.named), json!({"test": true, "pillar": {"a": [1]}, "queue": 1}));
    }

    #[test]
    fn too_many_twice_given_and_unknown_arguments_are_refused() {
        let bind = |arg| Arguments::split(&arg).bind("f", &["key"], &["extra"]);
        assert_eq!(bind(json!(["k", "extra=1"])).unwrap().raw("key"), Some(&json!("k")));
        assert!(bind(json!([1, 2])).is_err() && bind(json!([1, "key=2"])).is_err());
        assert!(bind(json!(["kee=1"])).unwrap_err().0.contains("did you mean 'key'?"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_argument_is_lost(text in "[a=:{\\[&*!# \n-]{0,12}") {
            let arguments = Arguments::split(&json!([text]));
            prop_assert_eq!(arguments.positional.len() + arguments.named.len(), 1);
        }
    }
}
