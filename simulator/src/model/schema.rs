//! The API's types and methods, read from `schema.txt`.
//!
//! A row is `kind name base member…`. A field is `name:Type`, followed by `?` (optional), `*` (list)
//! or `+` (list of at least one). A method's row has its managed type and privilege in place of a base.

use std::collections::HashMap;
use std::sync::LazyLock;

pub const ANY: &str = "anyType";
pub const REFERENCE: &str = "ManagedObjectReference";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Managed,
    Data,
    Enum,
    Method,
}

#[derive(Debug)]
pub struct Type {
    pub name: &'static str,
    pub kind: Kind,
    /// Inherited fields first: the order on the wire.
    pub fields: Vec<Field>,
    /// The members of an enumeration.
    pub members: Vec<&'static str>,
    /// vCenter writes `xsi:type` on every value of a type that has subtypes.
    pub has_subtypes: bool,
    lineage: Vec<&'static str>,
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub ty: &'static str,
    pub many: bool,
    pub required: bool,
    pub position: usize,
}

#[derive(Debug)]
pub struct Method {
    /// The managed type that has the method.
    pub owner: &'static str,
    pub privilege: &'static str,
    /// The request element: `_this`, then the parameters.
    pub request: Type,
}

impl Type {
    pub fn is_a(&self, name: &str) -> bool {
        self.lineage.contains(&name)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The field at a property path. As in vCenter, a path follows declared types: it reaches
    /// neither into a list nor into the fields of a subtype.
    pub fn resolve(&self, path: &str) -> Option<&Field> {
        let Some((head, rest)) = path.split_once('.') else { return self.field(path) };
        find(self.field(head).filter(|field| !field.many)?.ty)?.resolve(rest)
    }
}

pub fn find(name: &str) -> Option<&'static Type> {
    SCHEMA.types.get(name)
}

/// The type that the simulator's own code names.
pub fn named(name: &str) -> &'static Type {
    find(name).unwrap_or_else(|| panic!("schema.txt has no type {name}"))
}

pub fn method(name: &str) -> Option<&'static Method> {
    SCHEMA.methods.get(name)
}

/// XML Schema's own types are the only ones that start in lower case.
pub fn is_primitive(name: &str) -> bool {
    name.as_bytes().first().is_some_and(u8::is_ascii_lowercase)
}

struct Schema {
    types: HashMap<&'static str, Type>,
    methods: HashMap<&'static str, Method>,
}

/// What the published API leaves out: the call that pyvmomi reads attributes with, and the transport of esxcli.
const UNPUBLISHED: [&str; 7] = [
    "method Fetch - System.Anonymous prop:string",
    "method RetrieveManagedMethodExecuter HostSystem System.Read",
    "method ExecuteSoap ReflectManagedMethodExecuter Host.Config.Settings moid:string version:string method:string argument:ReflectManagedMethodExecuterSoapArgument*",
    "managed ReflectManagedMethodExecuter -",
    "data ReflectManagedMethodExecuterSoapArgument - name:string val:string",
    "data ReflectManagedMethodExecuterSoapResult - response:string? fault:ReflectManagedMethodExecuterSoapFault?",
    "data ReflectManagedMethodExecuterSoapFault - faultMsg:string faultDetail:string?",
];

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let lines = include_str!("schema.txt").lines().filter(|line| !line.starts_with('#')).chain(UNPUBLISHED);
    let (methods, types): (Vec<Vec<_>>, Vec<_>) =
        lines.map(|line| line.split(' ').collect::<Vec<_>>()).partition(|row| row[0] == "method");
    let rows: HashMap<_, _> = types.iter().map(|row| (row[1], row)).collect();
    let bases: std::collections::HashSet<_> = types.iter().map(|row| row[2]).collect();
    let types = types.iter().map(|row| {
        let name = row[1];
        let chain: Vec<_> = std::iter::successors(Some(row), |row| rows.get(row[2]).copied()).collect();
        let members = chain.iter().rev().flat_map(|row| row[3..].iter().copied());
        let (kind, fields, members) = match row[0] {
            "enum" => (Kind::Enum, Vec::new(), members.collect()),
            "managed" => (Kind::Managed, fields(members), Vec::new()),
            _ => (Kind::Data, fields(members), Vec::new()),
        };
        let lineage = chain.iter().map(|row| row[1]).collect();
        (name, Type { name, kind, fields, members, has_subtypes: bases.contains(name), lineage })
    });
    let methods = methods.iter().map(|row| {
        let request = Type {
            name: row[1],
            kind: Kind::Method,
            fields: fields(["_this:ManagedObjectReference"].into_iter().chain(row[4..].iter().copied())),
            members: Vec::new(),
            has_subtypes: false,
            lineage: Vec::new(),
        };
        (row[1], Method { owner: row[2], privilege: row[3], request })
    });
    Schema { types: types.collect(), methods: methods.collect() }
});

fn fields(members: impl Iterator<Item = &'static str>) -> Vec<Field> {
    let field = |(position, member): (usize, &'static str)| {
        let (name, ty) = member.split_once(':').expect("a field is name:Type");
        let (many, required) = (ty.ends_with(['*', '+']), !ty.ends_with(['*', '?']));
        Field { name, ty: ty.trim_end_matches(['*', '+', '?']), many, required, position }
    };
    members.enumerate().map(field).collect()
}
