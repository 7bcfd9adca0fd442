//! Writes SLS in which every value stays what it is, through YAML and through Jinja.

use std::fmt::Write;

use serde_json::{Value, json};

use super::compare::is_own;
use super::resource::Context;
use super::secret::{MASK, is_secret, shown};
use super::{Family, Setting, Table};
use crate::input::{self, join};

/// What YAML 1.1 would not read as text.
const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// Text as one YAML scalar on one line, which is also safe in a comment and on a terminal.
pub fn text(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/ ".contains(c))
        && !WORDS.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.into();
    }
    let (mut quoted, mut chars) = (String::from('"'), text.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '{' if chars.peek().is_some_and(|next| "{%#".contains(*next)) => quoted.push_str("\\x7b"),
            _ if matches!(c, ' '..='~') || c.is_alphanumeric() => quoted.push(c),
            '\0'..='\u{ffff}' => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => quoted.push_str(&format!("\\U{:08x}", u32::from(c))),
        }
    }
    quoted + "\""
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => format!("[{}]", join(items.iter().map(flow))),
        Value::Object(map) => {
            format!("{{{}}}", join(map.iter().map(|(key, value)| format!("{}: {}", text(key), flow(value)))))
        }
        other => other.to_string(),
    }
}

/// One family of the object that is being captured, beside that of the others that the SLS may be applied to.
pub struct Original<'a> {
    pub family: &'a Family,
    pub table: &'a Table,
    pub peers: Vec<&'a Table>,
    /// What the resource's `capture_reads` asks for.
    pub context: &'a Context,
    /// Values that are at their defaults are wanted too.
    pub with_defaults: bool,
}

impl Original<'_> {
    /// The key's value as a state takes it; null if it has none. What is from pillar gives [`from_pillar`].
    pub fn value(&self, key: &str) -> Value {
        let held = self.table.get(key).map(|held| self.family.type_of(key).tidy(held).to_json());
        match held {
            _ if self.family.is_write_only(key) => from_pillar(&self.family.path(key), Value::Null),
            Some(held) if self.is_from_pillar(key) => from_pillar(&self.family.path(key), held),
            held => held.unwrap_or_default(),
        }
    }

    pub fn is_from_pillar(&self, key: &str) -> bool {
        let is_set_secret = || shown(key, self.table.json(key)) == MASK;
        self.family
            .field(key)
            .is_some_and(|field| field.is_from_pillar || (field.name == key && is_set_secret()))
    }

    pub fn values(&self, keys: &[&str]) -> Value {
        keys.iter().map(|key| (*key, self.value(key))).collect()
    }

    /// A state fails whole on an object that lacks one of its keys, so such a key gets a state of its own.
    pub fn is_everywhere(&self, key: &str) -> bool {
        self.peers.iter().all(|peer| peer.get(key).is_some())
    }

    /// Those of `entries` that can be given to another object. A comment names the secrets among the rest.
    pub fn copyable<'a>(
        &self,
        sls: &mut Sls,
        entries: impl Iterator<Item = (&'a str, &'a Setting)>,
    ) -> Vec<(&'a str, Value)> {
        let (mut kept, mut secret, mut line_ends, mut missing) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (key, value) in entries.filter(|(key, _)| !is_own(self.family, key)) {
            match value {
                Setting::Bool(_) => kept.push((key, value.to_json())),
                _ if is_secret(key) => secret.push(key),
                Setting::Text(text) if text.contains("\r\n") => line_ends.push(key),
                Setting::Text(text) if input::looks_missing(text) => missing.push(key),
                _ => kept.push((key, value.to_json())),
            }
        }
        sls.leave_out("since they are secret (set them from pillar)", secret);
        sls.leave_out("since a state would change their Windows line ends", line_ends);
        sls.leave_out(HOLDS_NONE, missing);
        kept
    }
}

/// The pillar map in which a captured SLS looks for an object's own values, by their paths.
const PILLAR: &str = "own_settings";

/// An argument that is taken from pillar, and is left out where pillar lacks it. `here` is the original's value.
pub fn from_pillar(path: &str, here: Value) -> Value {
    json!({PILLAR: [path, shown(path, here)]})
}

/// Text as a literal of Jinja's, in which nothing can end a tag.
fn jinja(text: &str) -> String {
    let escaped = |c: char| match c.is_ascii_alphanumeric() || "._-: ".contains(c) {
        true => c.to_string(),
        false if c == '\n' => "\\n".into(),
        false => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escaped)))
}

const HOLDS_NONE: &str = "since they hold the text None, which a state refuses as a missing value";

/// An SLS file in the making.
#[derive(Default)]
pub struct Sls {
    notes: Vec<String>,
    states: String,
    /// A line for each key that is looked for in pillar.
    pillar: String,
}

impl Sls {
    /// Names, at the top of the file, settings that were left out.
    pub fn leave_out(&mut self, why: &str, settings: impl IntoIterator<Item = impl AsRef<str>>) {
        let lines: Vec<_> =
            settings.into_iter().map(|name| format!("#   {}\n", text(name.as_ref()))).collect();
        if !lines.is_empty() {
            self.notes.push(format!("#\n# Left out, {why}:\n{}", lines.concat()));
        }
    }

    /// Adds a state. `arguments` is a map, whose nulls are left out; with none left, so is the state.
    pub fn state(&mut self, id: &str, function: &str, arguments: Value) {
        let (mut lines, mut optional, mut tests) = (String::new(), String::new(), Vec::new());
        for (name, value) in arguments.as_object().into_iter().flatten() {
            if let Some(path) = value[PILLAR][0].as_str() {
                let (key, here) = (jinja(path), &value[PILLAR][1]);
                let here = if here.is_null() || here == MASK { "(a secret)".into() } else { flow(here) };
                let _ = writeln!(self.pillar, "#     {}: {here}", text(path));
                let _ = writeln!(optional, "    # {{{{ from_pillar({}, {key}) }}}}", jinja(name));
                tests.push(format!("{key} in own"));
                continue;
            }
            if !value.is_null() && input::refuse_missing(name, value).is_err() {
                if name == "name" {
                    return self.leave_out(HOLDS_NONE, [id]);
                }
                self.leave_out(HOLDS_NONE, [format!("{id}: {name}")]);
                continue;
            }
            let rows: Vec<_> = match value {
                Value::Null => continue,
                Value::Object(map) => {
                    map.iter().map(|(key, value)| format!("{}: {}", text(key), flow(value))).collect()
                }
                Value::Array(items) if items.iter().any(Value::is_object) => {
                    items.iter().map(|item| format!("- {}", flow(item))).collect()
                }
                _ => Vec::new(),
            };
            let _ = match rows.is_empty() {
                true => writeln!(lines, "    - {name}: {}", flow(value)),
                false => writeln!(lines, "    - {name}:\n        {}", rows.join("\n        ")),
            };
        }
        let head = format!("\n{}:\n  {function}:", text(id));
        if !lines.is_empty() {
            let _ = write!(self.states, "{head}\n{lines}{optional}");
        } else if !optional.is_empty() {
            let _ = write!(
                self.states,
                "\n# {{{{ {} if {} else \"\" }}}}\n{optional}",
                jinja(&head),
                tests.join(" or ")
            );
        }
    }

    /// All Jinja is in comments, so that a program can still read the file as plain YAML.
    pub fn finish(self, title: &str) -> String {
        let (notes, Self { states, pillar, .. }) = (self.notes.concat(), self);
        if pillar.is_empty() {
            return format!("#!yaml\n# {title}\n{notes}{states}");
        }
        format!(
            "#!jinja|yaml\n# {title}\n{notes}#\n# Each object takes these from its pillar, and one that is not there is left \
             alone. The original has:\n#   {PILLAR}:\n{pillar}#\n# {{% set own = pillar.get(\"{PILLAR}\") or {{}} %}}\n\
             # {MACRO}\n{states}"
        )
    }
}

/// Its line break ends the comment that it is called in. The empty text at its end keeps `trim_blocks` from joining two lines.
const MACRO: &str = r#"{% macro from_pillar(argument, key) %}{% if key in own %}{{ "\n" }}    - {{ argument }}: {{ own[key] | json }}{% endif %}{% endmacro %}{{ "" }}"#;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_from_pillar_leaves_plain_yaml_and_no_secret(item in r#"(?s)([{}%#:"'\\ \n]|.){1,6}"#) {
            let (mut sls, path) = (Sls::default(), format!("accounts.{item}.password"));
            sls.state("one", "a.b", json!({"name": "x", "password": from_pillar(&path, "hunter2".into())}));
            sls.state(&item, "a.b", json!({"gateway": from_pillar(&item, "192.0.2.1".into())}));
            let written = sls.finish("A title");
            prop_assert_eq!(serde_yaml_ng::from_str::<Value>(&written).unwrap(), json!({"one": {"a.b": [{"name": "x"}]}}));
            prop_assert!(!written.contains("hunter2") && written.contains(&jinja(&path)));
        }

        #[test]
        fn any_text_is_read_back_and_holds_no_jinja(given in r#"(?s)([{}%#:,"'\\ \n\r\x85\u{2028}a1-]|on|null|.){0,8}"#) {
            let mut sls = Sls::default();
            sls.leave_out("for a reason", [&given]);
            let arguments = json!({"configs": {&given: [&given]}});
            sls.state(&given, "a.b", arguments.clone());
            let written = sls.finish("A title");
            prop_assert_eq!(serde_yaml_ng::from_str::<Value>(&written).unwrap(), json!({&given: {"a.b": [arguments]}}));
            let has_jinja = ["{{", "{%", "{#"].iter().any(|opening| written.contains(opening));
            prop_assert!(!has_jinja);
        }
    }
}
