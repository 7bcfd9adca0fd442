//! Advanced options of hosts and of vCenter.

use super::Release;
use crate::model::{Value, data};

/// On 6.7 this option has a definition and, until it is set, no value.
const VALUELESS: &str = "Vpx.Vpxa.config.log.level";

/// Key, type, default, least and greatest value, and a note: `undefined`, `readonly`, or choices between bars.
type Row = [&'static str; 6];

/// A host's `config.option` and `config.optionDef`.
pub fn host(release: Release) -> (Value, Value) {
    let rows: Vec<Row> = release.options().collect();
    let values = rows.iter().filter(|[key, ..]| release != Release::V6 || *key != VALUELESS).map(setting);
    let definitions = rows.iter().filter(|[.., note]| *note != "undefined");
    (Value::list(values), Value::list(definitions.map(definition)))
}

/// The properties of `VpxSettings`.
pub fn vcenter() -> Value {
    const DEFINED: [Row; 11] = [
        ["VirtualCenter.InstanceName", "string", "vcenter", "", "", ""],
        ["VirtualCenter.VimPasswordExpirationInDays", "int", "30", "1", "2147483647", ""],
        ["event.maxAge", "int", "30", "1", "2147483647", ""],
        ["event.maxAgeEnabled", "boolean", "true", "", "", ""],
        ["mail.smtp.server", "string", "", "", "", ""],
        ["snmp.receiver.1.enabled", "boolean", "true", "", "", ""],
        ["snmp.receiver.2.enabled", "boolean", "false", "", "", ""],
        ["snmp.receiver.3.enabled", "boolean", "false", "", "", ""],
        ["snmp.receiver.4.enabled", "boolean", "false", "", "", ""],
        ["task.maxAge", "int", "30", "1", "2147483647", ""],
        ["vpxd.event.syslog.enabled", "boolean", "true", "", "", ""],
    ];
    const FREE: [Row; 5] = [
        ["config.log.compressOnRoll", "string", "true", "", "", ""],
        ["config.log.level", "string", "info", "", "", ""],
        ["config.log.maxFileNum", "string", "30", "", "", ""],
        ["config.vpxd.enableDebugBrowse", "boolean", "true", "", "", ""],
        ["config.vpxd.network.rollback", "string", "true", "", "", ""],
    ];
    data!("OptionManager" {
        supportedOption: Value::list(DEFINED.iter().map(definition)),
        setting: Value::list(DEFINED.iter().chain(&FREE).map(setting)),
    })
}

fn setting(&[key, ty, default, ..]: &Row) -> Value {
    data!("OptionValue" { key: key, value: Value::scalar(ty.trim_start_matches("xsd:"), default) })
        .prerendered()
}

fn definition(&[key, ty, default, min, max, note]: &Row) -> Value {
    let kind = match ty.trim_start_matches("xsd:") {
        "int" => data!("IntOption" { min: min, max: max, defaultValue: default }),
        "long" => data!("LongOption" { min: min, max: max, defaultValue: default }),
        "boolean" => data!("BoolOption" { supported: true, defaultValue: default }),
        _ if note.contains('|') => data!("ChoiceOption" {
            choiceInfo: Value::list(note.split('|').map(|key| data!("ElementDescription" { label: key, summary: key, key: key }))),
            defaultIndex: note.split('|').position(|choice| choice == default),
        }),
        _ => data!("StringOption" { defaultValue: default }),
    };
    let kind = kind.with("valueIsReadonly", note == "readonly");
    data!("OptionDef" { label: key, summary: format!("The advanced option {key}"), key: key, optionType: kind })
}
