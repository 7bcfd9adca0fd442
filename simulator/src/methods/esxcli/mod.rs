//! esxcli through the API: a command's arguments and its reply are XML inside XML.

mod commands;
mod replies;
mod writes;

use indexmap::IndexMap;
use serde_json::Value as Json;

use self::commands::Command;
pub use self::replies::{LEVELS, boot, initial, reply, rows, store, text};
use super::Call;
use crate::model::{Fault, Outcome, Ref, Value, data, encode, xml};
use crate::world::World;

pub const EXECUTER: &str = "ReflectManagedMethodExecuter";
const ID_PREFIX: &str = "ManagedMethodExecuter-";

pub type Arguments = IndexMap<String, String>;

pub fn executer(world: &mut World, call: &Call) -> Outcome {
    if !world.is_connected(&call.this) {
        return Err(Fault::host_not_connected());
    }
    Ok(Ref::new(EXECUTER, format!("{ID_PREFIX}{}", call.this.id)).into())
}

pub fn host_of(world: &World, executer: &Ref) -> Outcome<Ref> {
    let host =
        executer.id.strip_prefix(ID_PREFIX).and_then(|id| world.resolve(&Ref::new("HostSystem", id)).ok());
    host.ok_or_else(|| Fault::no_such_object(executer))
}

/// The dotted command that the arguments of `ExecuteSoap` name.
pub fn command(args: &Value) -> &str {
    args.get("method").text().strip_prefix("vim.EsxCLI.").unwrap_or_default()
}

pub fn only_reads(command: &str) -> bool {
    command.ends_with(".get") || command.ends_with(".list")
}

pub fn execute(world: &mut World, call: &Call) -> Outcome {
    let (host, name) = (&call.this, command(&call.args));
    let is_given = world.extras.get(host).is_some_and(|extras| extras.esxcli.contains_key(name));
    let handler = |name: &str| {
        format!("ha-cli-handler-{}", name.rsplit_once('.').unwrap_or_default().0.replace('.', "-"))
    };
    let moid = call.arg("moid").text();
    let known = commands::of(world, host).find(|it| it.name == name);
    if !(is_given && handler(name) == moid || commands::of(world, host).any(|it| handler(it.name) == moid)) {
        return Err(Fault::invalid_argument("moid"));
    }
    if call.arg("version").text() != "urn:vim25/5.0" {
        return Err(Fault::invalid_argument("version"));
    }
    if handler(name) != moid || known.is_none() && !is_given {
        return Err(Fault::invalid_argument("method"));
    }
    let arguments = known.map(|command| arguments(world, call, command)).transpose()?.unwrap_or_default();
    let outcome = match world.extras.get(host).and_then(|extras| extras.esxcli_error.clone()) {
        Some(error) => Err(Fault::platform(error)),
        None if only_reads(name) || known.is_none() => replies::answer(world, host, name, &arguments),
        None => writes::run(world, host, name, &arguments).map(|_| true.into()),
    };
    Ok(match outcome {
        Ok(reply) => {
            let ty = format!("VimEsxCLI{}{}", name.replace('.', ""), known.map_or("Result", |it| it.returns));
            data!("ReflectManagedMethodExecuterSoapResult" { response: response(&ty, &reply) })
        }
        Err(fault) => data!("ReflectManagedMethodExecuterSoapResult" { fault: failure(&fault.message) }),
    })
}

/// Each `val` is one element that has the argument's name and holds only text.
fn arguments(world: &World, call: &Call, command: Command) -> Outcome<Arguments> {
    let mut found = Arguments::new();
    let invalid = |index: usize| Fault::invalid_argument(&format!("argument[{index}]"));
    let declared: Vec<_> = command.parameters(commands::is_current(world, &call.this)).collect();
    for (index, argument) in call.arg("argument").items().iter().enumerate() {
        let name = argument.get("name").text();
        let parameter = declared.iter().find(|it| it.name == name).ok_or_else(|| invalid(index))?;
        let outer =
            xml::parse(&format!("<val>{}</val>", argument.get("val").text())).map_err(|_| invalid(index))?;
        let [element] = &outer.children[..] else { return Err(invalid(index)) };
        let fits = !parameter.is_flag || ["true", "false"].contains(&element.text.as_str());
        if !fits || element.name != name || !element.children.is_empty() || found.contains_key(name) {
            return Err(invalid(index));
        }
        found.insert(name.into(), element.text.clone());
    }
    let missing = declared.iter().position(|it| it.is_required && !found.contains_key(it.name));
    missing.map_or(Ok(found), |index| Err(invalid(index)))
}

fn response(ty: &str, reply: &Json) -> String {
    match reply {
        Json::Array(rows) if rows.iter().all(Json::is_object) => {
            let row = |row| format!(r#"<DataObject xsi:type="{ty}">{}</DataObject>"#, content(row));
            document("ArrayOfDataObject", &rows.iter().map(row).collect::<String>())
        }
        Json::Array(_) => document("ArrayOfString", &elements("string", reply)),
        Json::Object(_) => document(ty, &content(reply)),
        Json::Bool(_) => document("xsd:boolean", &content(reply)),
        Json::Number(_) => document("xsd:long", &content(reply)),
        _ => document("xsd:string", &content(reply)),
    }
}

/// A host sends fields in the order of their names.
fn content(value: &Json) -> String {
    let Json::Object(fields) = value else {
        let mut out = String::new();
        encode::text(&mut out, &text(value));
        return out;
    };
    let sorted: std::collections::BTreeMap<_, _> = fields.iter().collect();
    sorted.into_iter().map(|(name, value)| elements(name, value)).collect()
}

fn elements(name: &str, value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::Array(items) => items.iter().map(|item| elements(name, item)).collect(),
        _ => format!("<{name}>{}</{name}>", content(value)),
    }
}

fn failure(message: &str) -> Value {
    const SUMMARY: &str = "EsxCLI.CLIFault.summary";
    let detail = format!(
        r#"<fault xsi:type="VimEsxCLICLIFault">{}</fault><localizedMessage>{SUMMARY}</localizedMessage>"#,
        elements("errMsg", &message.into()),
    );
    data!("ReflectManagedMethodExecuterSoapFault" {
        faultMsg: SUMMARY, faultDetail: document("LocalizedMethodFault", &detail),
    })
}

fn document(ty: &str, content: &str) -> String {
    format!(
        "<obj xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\" xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" \
         xmlns=\"urn:vim25\" versionId=\"5.0\" xsi:type=\"{ty}\">{content}</obj>"
    )
}

/// Writes a result as vCenter does, with its fields in a namespace of their own.
pub fn encode_result(out: &mut String, result: &Value) {
    // Text is escaped by now, so each `<` starts a tag.
    let fields = encode::content(result).replace('<', "<reflect:").replace("<reflect:/", "</reflect:");
    out.push_str(&format!(r#"<returnval xmlns:reflect="urn:reflect">{fields}</returnval>"#));
}
