//! Advanced options of hosts and of vCenter.
//!
//! The keys, types, defaults and ranges in `esxi-options.tsv` are facts read from a recording in
//! `lamw/govc-recordings` on GitHub.

use crate::model::{Value, data};

/// Keys under this prefix have a value and no definition…
const UNDEFINED: &str = "Vpx.Vpxa.";
/// …except this one, which has a definition and, until it is set, no value.
const VALUELESS: &str = "Vpx.Vpxa.config.log.level";
const READ_ONLY: &str = "ScratchConfig.CurrentScratchLocation";
const LOG_LEVELS: [&str; 8] = ["none", "quiet", "panic", "error", "warning", "info", "verbose", "trivia"];

/// Key, type, default, least and greatest value.
type Row = [&'static str; 5];

/// A host's `config.option` and `config.optionDef`.
pub fn host() -> (Value, Value) {
    let rows: Vec<Row> = include_str!("esxi-options.tsv").lines().skip(1).map(row).collect();
    let values = rows.iter().filter(|[key, ..]| *key != VALUELESS).map(setting);
    let definitions = rows.iter().filter(|[key, ..]| *key == VALUELESS || !key.starts_with(UNDEFINED));
    (Value::list(values), Value::list(definitions.map(definition)))
}

/// The properties of `VpxSettings`.
pub fn vcenter() -> Value {
    const DEFINED: [Row; 11] = [
        ["VirtualCenter.InstanceName", "string", "vcenter", "", ""],
        ["VirtualCenter.VimPasswordExpirationInDays", "int", "30", "1", "2147483647"],
        ["event.maxAge", "int", "30", "1", "2147483647"],
        ["event.maxAgeEnabled", "boolean", "true", "", ""],
        ["mail.smtp.server", "string", "", "", ""],
        ["snmp.receiver.1.enabled", "boolean", "true", "", ""],
        ["snmp.receiver.2.enabled", "boolean", "false", "", ""],
        ["snmp.receiver.3.enabled", "boolean", "false", "", ""],
        ["snmp.receiver.4.enabled", "boolean", "false", "", ""],
        ["task.maxAge", "int", "30", "1", "2147483647"],
        ["vpxd.event.syslog.enabled", "boolean", "true", "", ""],
    ];
    const FREE: [Row; 4] = [
        ["config.log.compressOnRoll", "string", "true", "", ""],
        ["config.log.level", "string", "info", "", ""],
        ["config.log.maxFileNum", "string", "30", "", ""],
        ["config.vpxd.enableDebugBrowse", "boolean", "true", "", ""],
    ];
    data!("OptionManager" {
        supportedOption: Value::list(DEFINED.iter().map(definition)),
        setting: Value::list(DEFINED.iter().chain(&FREE).map(setting)),
    })
}

fn row(line: &'static str) -> Row {
    let mut cells = line.split('\t');
    let [key, ty, default, min, max] = std::array::from_fn(|_| cells.next().unwrap_or_default());
    // The table has no default for an option that is a choice.
    let default = if is_log_level(key) { "info" } else { default };
    [key, ty.trim_start_matches("xsd:"), default, min, max]
}

fn is_log_level(key: &str) -> bool {
    key == "Config.HostAgent.log.level" || key == VALUELESS
}

fn setting(&[key, ty, default, ..]: &Row) -> Value {
    data!("OptionValue" { key: key, value: Value::scalar(ty, default) }).prerendered()
}

fn definition(&[key, ty, default, min, max]: &Row) -> Value {
    let kind = match ty {
        "int" => data!("IntOption" { min: min, max: max, defaultValue: default }),
        "long" => data!("LongOption" { min: min, max: max, defaultValue: default }),
        "boolean" => data!("BoolOption" { supported: true, defaultValue: default }),
        _ if is_log_level(key) => data!("ChoiceOption" {
            choiceInfo: LOG_LEVELS.map(|key| data!("ElementDescription" { label: key, summary: key, key: key })),
            defaultIndex: LOG_LEVELS.iter().position(|level| *level == default),
        }),
        _ => data!("StringOption" { defaultValue: default }),
    };
    let kind = kind.with("valueIsReadonly", key == READ_ONLY);
    data!("OptionDef" { label: key, summary: format!("The advanced option {key}"), key: key, optionType: kind })
}
