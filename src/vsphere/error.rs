//! What can go wrong with a call, worded for the operator.

use std::error::Error as _;
use std::time::Duration;

use super::{Element, xml};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Setup(String),
    /// This kind or version of server has no such thing.
    #[error("{0}")]
    Unsupported(String),
    #[error("cannot reach {address}: {cause}")]
    Transport { address: String, cause: String },
    #[error("it did not answer within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error(
        "it answered with HTTP status {0}; check that `host` is a vCenter or ESXi host and that it is up"
    )]
    Status(u16),
    #[error("its reply cannot be read: {0}")]
    Reply(String),
    #[error(
        "it refused the login of '{0}'; correct `user` or the password. To keep the account from being \
         locked, the same password is not tried again for 15 minutes or more, or for 5 if it has worked before"
    )]
    Login(String),
    #[error("this vCenter is set to `read_only: true`, which refuses every write")]
    ReadOnly,
    #[error("a value holds a control character that XML cannot carry; remove it")]
    Unwritable,
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl Error {
    pub fn is(&self, kind: &str) -> bool {
        matches!(self, Error::Fault(fault) if fault.kind == kind)
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let Error::Fault(fault) = self { Some(fault) } else { None }
    }

    pub fn lacks(what: &str) -> Self {
        Error::Reply(format!("it has no {what}"))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let text = cause.map_or_else(|| error.to_string(), ToString::to_string);
        // The TLS verifier's messages have this prefix, and a remedy of their own.
        let cause = match text.strip_prefix("unexpected error: ") {
            Some(own) => own.to_owned(),
            None if error.is_connect() => format!("{text}; check `host`, and that it is up"),
            None => text,
        };
        Error::Transport { address: error.url().map_or("it", |url| url.authority()).to_owned(), cause }
    }
}

impl From<xml::Error> for Error {
    fn from(error: xml::Error) -> Self {
        Error::Reply(error.to_string())
    }
}

/// A fault that vSphere raised. Decide by `kind`; `message` is localised.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: String,
    pub message: String,
    /// The privilege that a `NoPermission` asks for.
    pub privilege: Option<String>,
}

impl Fault {
    fn new(detail: Option<&Element>, message: Option<&str>) -> Self {
        let kind =
            detail.map(|detail| detail.kind.as_deref().unwrap_or(detail.name.trim_end_matches("Fault")));
        let field = |name| detail.and_then(|detail| detail.text_at(name));
        let mut message = message.unwrap_or_default().trim().to_owned();
        let extras =
            ["faultMessage.message", "invalidProperty", "reason", "name"].into_iter().filter_map(field);
        for extra in extras {
            if !message.contains(extra) {
                message = format!("{message} {extra}").trim().to_owned();
            }
        }
        Self {
            kind: kind.unwrap_or("Fault").into(),
            message,
            // From 7.0 U3 the first is optional, and the second may stand in its place.
            privilege: field("privilegeId")
                .or_else(|| field("missingPrivileges.privilegeIds"))
                .map(Into::into),
        }
    }

    /// Whether it is `InvalidLogin` or one of its subtypes.
    pub(super) fn refuses_login(&self) -> bool {
        matches!(&*self.kind, "InvalidLogin" | "PasswordExpired" | "InvalidClientCertificate")
    }

    pub(super) fn from_soap(fault: &Element) -> Self {
        Self::new(
            fault.get("detail").and_then(|detail| detail.children.first()),
            fault.text_at("faultstring"),
        )
    }

    /// From a `LocalizedMethodFault`, as tasks and missing properties carry.
    pub(super) fn from_localized(fault: &Element) -> Self {
        Self::new(fault.get("fault"), fault.text_at("localizedMessage"))
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.privilege, self.kind.as_str()) {
            (Some(privilege), "NoPermission") => {
                write!(out, "the account lacks the privilege {privilege}; add it to the account's role")
            }
            _ if self.message.is_empty() => write!(out, "vSphere answered {}", self.kind),
            _ => write!(out, "vSphere answered {}: {}", self.kind, self.message),
        }
    }
}

impl std::error::Error for Fault {}

#[cfg(test)]
mod tests {
    use super::*;

    fn raised(detail: Element) -> Fault {
        Fault::from_soap(&Element::node("Fault", [Element::node("detail", [detail])]))
    }

    #[test]
    fn an_expired_password_is_a_refused_login() {
        assert!(raised(Element::node("InvalidLoginFault", []).typed("PasswordExpired")).refuses_login());
    }

    #[test]
    fn a_privilege_is_named_from_the_newer_list_too() {
        let missing = Element::node("missingPrivileges", [Element::leaf("privilegeIds", "Global.Settings")]);
        let fault = raised(Element::node("NoPermissionFault", [missing]));
        assert!(fault.to_string().contains("lacks the privilege Global.Settings"));
    }
}
