//! A vSphere client: SOAP, sessions, the property collector, tasks and tags.

mod activity;
mod client;
mod collector;
mod error;
pub mod esxcli;
#[cfg(test)]
mod fuzz;
mod login;
mod method;
mod paging;
mod rest;
mod session;
pub mod tags;
mod task;
pub mod tls;
mod watcher;
pub mod xml;

pub use activity::Activity;
pub use client::{Client, Endpoint, urgently};
pub use collector::{Properties, Selection};
pub use error::{Error, Fault};
pub use login::Password;
pub use method::ReadMethod;
pub use rest::Rest;
pub use session::{Content, Session};
pub use watcher::{Update, Watcher};
pub use xml::{Element, MoRef};

/// A name as vSphere holds it.
pub fn encode_name(name: &str) -> String {
    name.replace('%', "%25").replace('/', "%2f").replace('\\', "%5c")
}

/// Undoes the escaping of `/`, `\` and `%` in a name, exactly once.
pub fn decode_name(name: &str) -> String {
    let mut parts = name.split('%');
    let mut decoded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (character, rest) = match part.get(..2).map(str::to_ascii_lowercase).as_deref() {
            Some("2f") => ('/', &part[2..]),
            Some("5c") => ('\\', &part[2..]),
            Some("25") => ('%', &part[2..]),
            _ => ('%', part),
        };
        decoded.push(character);
        decoded.push_str(rest);
    }
    decoded
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_name_is_decoded_exactly_once(name in r"[a%/\\2f5Fcé]{0,12}") {
            let escaped = name.replace('%', "%25").replace('/', "%2F").replace('\\', "%5c");
            prop_assert_eq!(&super::decode_name(&escaped), &name);
            prop_assert_eq!(super::decode_name(&super::encode_name(&name)), name);
        }
    }
}
