//! esxcli through the API, with the one command `system version get`.

use quick_xml::escape::escape;

use super::Call;
use crate::model::{Fault, Outcome, Ref, Value, data, encode};
use crate::world::World;

pub const EXECUTER: &str = "ReflectManagedMethodExecuter";
const ID_PREFIX: &str = "ManagedMethodExecuter-";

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

pub fn execute(world: &mut World, call: &Call) -> Outcome {
    let only = [
        ("moid", "ha-cli-handler-system-version"),
        ("version", "urn:vim25/5.0"),
        ("method", "vim.EsxCLI.system.version.get"),
    ];
    if let Some((argument, _)) = only.iter().find(|(argument, known)| call.arg(argument).text() != *known) {
        return Err(Fault::invalid_argument(argument));
    }
    if call.arg("argument").is_set() {
        return Err(Fault::invalid_argument("argument[0]"));
    }
    if let Some(error) = world.extras.get(&call.this).and_then(|extras| extras.esxcli_error.as_deref()) {
        const SUMMARY: &str = "EsxCLI.CLIFault.summary";
        let detail = format!(
            r#"<fault xsi:type="VimEsxCLICLIFault"><errMsg>{}</errMsg></fault><localizedMessage>{SUMMARY}</localizedMessage>"#,
            escape(error),
        );
        let fault = data!("ReflectManagedMethodExecuterSoapFault" {
            faultMsg: SUMMARY, faultDetail: document("LocalizedMethodFault", &detail),
        });
        return Ok(data!("ReflectManagedMethodExecuterSoapResult" { fault: fault }));
    }
    let product = |field| escape(world.get(&call.this, "config.product").get(field).text());
    let (build, name, version) = (product("build"), product("name"), product("version"));
    let update = version.rsplit('.').next().unwrap_or_default();
    let fields = format!(
        "<Build>Releasebuild-{build}</Build><Patch>0</Patch><Product>{name}</Product>\
         <Update>{update}</Update><Version>{version}</Version>"
    );
    let response = document("VimEsxCLIsystemversiongetVersionGet", &fields);
    Ok(data!("ReflectManagedMethodExecuterSoapResult" { response: response }))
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
