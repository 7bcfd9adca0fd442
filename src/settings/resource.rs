//! How a kind of setting describes itself. `crate::resources` has one description a file.
//!
//! No part has a default, so one that is forgotten stops the build.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::live::Handle;
use super::sls::{Original, Sls};
use super::{Call, Change, Field, Refusal, Risk, Table};
use crate::kind::Kind;
use crate::vsphere::{self, Element, MoRef, Properties, ReadMethod, esxcli};

pub struct Resource {
    /// The first part of its settings' paths.
    pub name: &'static str,
    pub kinds: &'static [Kind],
    /// What its methods are called on.
    pub manager: Manager,
    pub source: Source,
    pub live: Live,
    pub layout: Layout,
    pub fields: &'static [Field],
    /// Globs of the keys that rightly differ from one object to the next. Each also takes all below it.
    pub own: &'static [&'static str],
    /// What reading and writing it takes, beyond a read-only role.
    pub privileges: &'static [&'static str],
    /// What the `descriptionId` of a task that writes it contains, in lower case.
    pub tasks: &'static [&'static str],
    /// Pure. It is called for each property of the source alone, and the tables are joined.
    pub read: fn(&Raw) -> Result<Table, ReadError>,
    /// What `calls` needs beside the table. It is read just before each write.
    pub context: &'static [Input],
    /// Pure. The changes are those of one state, in its order.
    pub calls: fn(&[Change], &Now) -> Result<Vec<Call>, Refusal>,
    pub risk: fn(&Change, &Table) -> Risk,
    pub states: States,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    /// The object itself.
    Object,
    /// One of a host's, by its name in `configManager`.
    OfHost(&'static str),
    /// One of the server's, by its name in the service content.
    OfServer(&'static str),
    /// The one that this method of the object returns.
    Returned(ReadMethod),
}

/// Always set on a VM that has a `config`. Among [`Source::Optional`]'s paths, it tells unset from unreadable.
pub const SIGN_OF_VM: &str = "config.template";

#[derive(Clone, Copy)]
pub enum Source {
    /// The object's own properties, which vCenter pushes. Each must be set.
    Properties(&'static [&'static str]),
    /// Properties of a host that are lists, and so are unset when they are empty.
    HostLists(&'static [&'static str]),
    /// Properties that may be unset, or that an older vCenter does not have.
    Optional(&'static [&'static str]),
    /// These properties of each distributed port group in the object, which is one item. The first must be set.
    Portgroups(&'static [&'static str]),
    /// The object's `customValue`, beside vCenter's definitions.
    CustomValues,
    /// A property of the manager. vCenter pushes its own managers', and a host's are polled.
    OfManager(&'static str),
    /// A method of the manager. Polled.
    Method(ReadMethod),
    /// An esxcli command, run through vCenter. Polled.
    Esxcli(esxcli::ReadCommand),
    /// What several reads give, put together under this name. Polled.
    Gathered(&'static str, Gather),
}

pub type Gather = for<'a> fn(&'a Handle<'a>) -> BoxFuture<'a, Result<Element, ReadError>>;

/// How to get past vCenter's copy, which can miss a change that was made on the host itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Live {
    /// The source is the truth.
    AsWatched,
    /// This method of the manager has vCenter look again.
    AfterRefresh(ReadMethod),
    /// This method of the manager asks the host, and gives what the source would.
    Ask(ReadMethod),
    /// The source is the truth, and is polled only for objects whose states use it, or if `watch` names it.
    OnDemand,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Each key is a field.
    Fields,
    /// Keys are `<item>.<field>`. Every item has the first field.
    Items,
}

pub enum States {
    /// States, a function that lists it, and `capture` all follow from the fields.
    Derived {
        present: &'static str,
        /// For a resource whose items can be deleted.
        absent: Option<&'static str>,
        getter: &'static str,
        /// What one item is called, or else the whole.
        noun: &'static str,
        /// What the reference says beside the fields' own lines.
        doc: &'static str,
    },
    /// Its states keep other tools' names and arguments, and are in `crate::states::catalogue`.
    Written { capture: fn(&mut Sls, &Original), capture_reads: &'static [Input] },
    /// As `Written`, with the function that lists it derived.
    Listed {
        getter: &'static str,
        noun: &'static str,
        capture: fn(&mut Sls, &Original),
        capture_reads: &'static [Input],
    },
    /// As `Written`, for what is wholly an object's own, and so is never captured.
    NotCaptured,
}

#[derive(Clone, Copy)]
pub enum Input {
    Property(&'static str),
    OfManager(&'static str),
    /// A property of the object that the first property refers to. It is found under the first's name.
    Through(&'static str, &'static str),
    /// These properties of each distributed port group in the object.
    Portgroups(&'static [&'static str]),
    /// The second paths, of each object that the first lead to, one after another. `network[Network]` keeps one class.
    Each(&'static [&'static str], &'static [&'static str]),
    /// What these reads give, found under the name.
    Gathered(&'static str, Gather),
}

/// One value that a source gave.
pub struct Raw<'a> {
    /// The property's path, the method, the command or the REST path.
    pub name: &'a str,
    pub value: &'a Element,
}

/// What was read for some [`Input`]s.
#[derive(Default)]
pub struct Context {
    pub values: Vec<(&'static str, Element)>,
    /// Each with its name as an item.
    pub portgroups: Vec<(String, Properties)>,
    /// By the paths that lead to them.
    pub linked: Vec<(&'static [&'static str], Vec<Properties>)>,
    /// The engine's own account, as vSphere names it.
    pub account: String,
}

impl Context {
    pub fn get(&self, path: &str) -> Option<&Element> {
        self.values.iter().find(|(known, _)| *known == path).map(|(_, value)| value)
    }

    /// The objects that an [`Input::Each`] led to.
    pub fn each(&self, links: &[&str]) -> &[Properties] {
        self.linked.iter().find(|(known, _)| *known == links).map_or(&[], |(_, objects)| objects)
    }

    /// The items of a property that is a list.
    pub fn list(&self, path: &str) -> &[Element] {
        self.get(path).map_or(&[], |list| &list.children)
    }
}

/// An object as it is at the moment of a write.
pub struct Now<'a> {
    pub object: &'a MoRef,
    pub table: &'a Table,
    pub context: &'a Context,
    pub is_template: bool,
}

/// Why a family cannot be read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Call(Arc<vsphere::Error>),
    #[error("vSphere gives no {0} for it")]
    Unset(&'static str),
    #[error("{0}")]
    Unavailable(&'static str),
    /// This kind or version of object has no such setting.
    #[error("{0}")]
    Unsupported(Arc<str>),
    /// vSphere answered, and a reader found no sense in the reply.
    #[error("{reason}")]
    NotUnderstood { reason: Arc<str>, reply: Arc<Element> },
    /// A property path that does not fit the object.
    #[error("{0}")]
    Path(Arc<str>),
}

impl ReadError {
    pub fn fault(&self) -> Option<&vsphere::Fault> {
        if let ReadError::Call(error) = self { error.fault() } else { None }
    }
}

impl From<vsphere::Error> for ReadError {
    fn from(error: vsphere::Error) -> Self {
        match error {
            vsphere::Error::Unsupported(reason) => Self::Unsupported(reason.into()),
            error => Self::Call(error.into()),
        }
    }
}

impl From<vsphere::Fault> for ReadError {
    fn from(fault: vsphere::Fault) -> Self {
        vsphere::Error::from(fault).into()
    }
}
