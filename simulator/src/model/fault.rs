//! The faults that calls end in.

use super::{Ref, Value, data};

pub type Outcome<T = Value> = Result<T, Fault>;

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub detail: Value,
    pub message: String,
}

impl Fault {
    pub fn new(detail: Value, message: impl Into<String>) -> Self {
        Self { detail, message: message.into() }
    }

    /// A fault of a type that needs no fields.
    pub fn plain(ty: &str, message: impl Into<String>) -> Self {
        Self::new(data!(ty {}), message)
    }

    pub fn invalid_argument(property: &str) -> Self {
        let message = format!("A specified parameter was not correct: {property}");
        Self::new(data!("InvalidArgument" { invalidProperty: property }), message)
    }

    pub fn invalid_name(name: &str) -> Self {
        Self::new(data!("InvalidName" { name: name }), format!("'{name}' is invalid or too long."))
    }

    pub fn invalid_state() -> Self {
        Self::plain("InvalidState", "The operation is not allowed in the current state.")
    }

    pub fn not_supported() -> Self {
        Self::plain("NotSupported", "The operation is not supported on the object.")
    }

    pub fn not_recorded() -> Self {
        Self::plain("NotSupported", "The recording does not hold this.")
    }

    /// What a host answers when its own configuration refuses a change.
    pub fn platform(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::new(data!("PlatformConfigFault" { text: text.as_str() }), text)
    }

    pub fn user_not_found(principal: &str) -> Self {
        let detail = data!("UserNotFound" { principal: principal, unresolved: false });
        Self::new(detail, format!("The user or group named '{principal}' does not exist."))
    }

    pub fn not_found(what: &str) -> Self {
        Self::plain("NotFound", format!("The object or item referred to could not be found: {what}"))
    }

    pub fn already_exists(name: &str) -> Self {
        Self::new(
            data!("AlreadyExists" { name: name }),
            format!("The specified key, name, or identifier '{name}' already exists."),
        )
    }

    pub fn in_use(name: &str) -> Self {
        Self::new(data!("ResourceInUse" { name: name }), format!("The resource '{name}' is in use."))
    }

    pub fn no_such_object(object: &Ref) -> Self {
        let message = format!("The object '{object:?}' has been deleted or never existed.");
        Self::new(data!("ManagedObjectNotFound" { obj: object }), message)
    }

    pub fn host_not_connected() -> Self {
        Self::plain("HostNotConnected", "Unable to communicate with the host, since it is disconnected.")
    }

    pub fn not_authenticated(object: &Ref) -> Self {
        let detail = data!("NotAuthenticated" { object: object, privilegeId: "System.View" });
        Self::new(detail, "The session is not authenticated.")
    }

    pub fn no_permission(object: &Ref, privilege: &str) -> Self {
        let detail = data!("NoPermission" { object: object, privilegeId: privilege });
        Self::new(detail, "Permission to perform this operation was denied.")
    }

    /// The form that a fault has inside a task or a `missingSet`.
    pub fn localized(&self) -> Value {
        data!("LocalizedMethodFault" { fault: &self.detail, localizedMessage: self.message.as_str() })
    }
}
