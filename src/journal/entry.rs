//! One change as the journal and the `changed` event give it.

use serde_json::{Value, json};

use super::Signature;
use crate::settings::Setting;
use crate::settings::secret::shown;

/// The most of one value that is kept, in bytes.
const MAX_VALUE: usize = 2048;

pub(super) struct Change {
    pub path: String,
    pub old: Value,
    pub new: Value,
    pub while_down: bool,
    /// The write of ours that made it.
    pub ours: Option<Signature>,
    /// It is another's, and vCenter told of it as it happened, so its tasks or events may say whose.
    pub is_traceable: bool,
}

impl Change {
    pub fn entry(self, changed_by: Option<&str>) -> Value {
        let mut entry =
            json!({"path": self.path, "old": self.old, "new": self.new, "while_down": self.while_down});
        if let Some(author) = self.ours {
            (entry["jid"], entry["user"]) = (author.jid.into(), json!(author.user));
            if author.mend {
                entry["mend"] = true.into();
            }
        }
        if let Some(user) = changed_by {
            entry["changed_by"] = user.into();
        }
        entry
    }
}

/// Masked if it is a secret, and cut if it is long.
pub(super) fn show(key: &str, value: Option<&Setting>) -> Value {
    match shown(key, value.map(Setting::to_json).unwrap_or_default()) {
        Value::String(text) if text.len() > MAX_VALUE => {
            let end = (0..=MAX_VALUE).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
            format!("{}… ({} bytes in all)", &text[..end], text.len()).into()
        }
        Value::Array(mut items) => {
            let (all, mut size) = (items.len(), 0);
            items.retain(|item| {
                size += item.to_string().len();
                size <= MAX_VALUE
            });
            if items.len() < all {
                items.push(format!("… ({all} items in all)").into());
            }
            items.into()
        }
        value => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_is_cut_and_says_so() {
        let text = show("k", Some(&Setting::Text("€".repeat(1000))));
        assert_eq!(text, format!("{}… (3000 bytes in all)", "€".repeat(682)));
        let list = show("k", Some(&Setting::List(vec!["x".repeat(1000); 5])));
        assert_eq!(list, json!(["x".repeat(1000), "x".repeat(1000), "… (5 items in all)"]));
    }
}
