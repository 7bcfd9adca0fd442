//! Salt's and Python's ways with plain data: paths, truth and text.

use std::fmt::Write;

use serde_json::{Map, Number, Value};

/// Follows a path such as `vsphere:tags:0`, as `grains.get` and `pillar.get` do.
///
/// In a list, a step names a key of the first mapping that has it, or else a position (negative from the end).
pub fn traverse<'a>(data: &'a Value, key: &str, delimiter: &str) -> Option<&'a Value> {
    if delimiter.is_empty() {
        return step(data, key);
    }
    key.split(delimiter).try_fold(data, step)
}

fn step<'a>(data: &'a Value, key: &str) -> Option<&'a Value> {
    match data {
        Value::Object(map) => map.get(key).or_else(|| typed_key(map, key)),
        Value::Array(items) => {
            let embedded = |key: &str| items.iter().find_map(|item| item.as_object()?.get(key));
            let Ok(index) = key.trim().parse::<isize>() else { return embedded(key) };
            let position =
                if index < 0 { items.len().checked_add_signed(index) } else { Some(index as usize) };
            embedded(&index.to_string()).or_else(|| items.get(position?))
        }
        _ => None,
    }
}

/// A key that YAML made a boolean is held here in JSON's spelling, and is reached by any of YAML's.
fn typed_key<'a>(map: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    match key {
        "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => map.get("true"),
        "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => map.get("false"),
        _ => None,
    }
}

/// Python's `bool(value)`.
pub fn truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
    }
}

/// Python's `str(value)`.
pub fn python_str(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => python_repr(other),
    }
}

/// Python's `repr(value)`.
pub fn python_repr(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) => number_repr(number),
        Value::String(text) => text_repr(text),
        Value::Array(items) => format!("[{}]", items.iter().map(python_repr).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let pairs: Vec<_> =
                map.iter().map(|(k, v)| format!("{}: {}", text_repr(k), python_repr(v))).collect();
            format!("{{{}}}", pairs.join(", "))
        }
    }
}

fn number_repr(number: &Number) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return number.to_string() };
    // Rust turns to an exponent at the same sizes as Python, but writes it with no sign or padding.
    let text = format!("{float:?}");
    match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text,
    }
}

fn text_repr(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            c if c == quote || c == '\\' => out.extend(['\\', c]),
            c if c.is_control() || c == '\u{a0}' || c == '\u{ad}' => _ = write!(out, "\\x{:02x}", c as u32),
            c => out.push(c),
        }
    }
    out.push(quote);
    out
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_reaches_keys_positions_and_mappings_in_lists() {
        let data = json!({"a": [{"b": 1}, "x", {"80": "web"}], "true": null});
        assert_eq!(traverse(&data, "a:b", ":"), Some(&json!(1)));
        assert_eq!(traverse(&data, "a|-2", "|"), Some(&json!("x")));
        assert_eq!(traverse(&data, "a:80", ":"), Some(&json!("web")));
        assert_eq!(traverse(&data, "True", ":"), Some(&Value::Null));
        for missing in ["a:3", "a:-4", "a:1:0", "b", ""] {
            assert_eq!(traverse(&data, missing, ":"), None, "{missing}");
        }
    }

    #[test]
    fn values_print_as_python_prints_them() {
        let value = json!([null, true, 1, 2.0, 1e16, 1.5e-7, "it's", "a\n\"'", {"k": []}]);
        assert_eq!(
            python_str(&value),
            r#"[None, True, 1, 2.0, 1e+16, 1.5e-07, "it's", 'a\n"\'', {'k': []}]"#
        );
    }
}
