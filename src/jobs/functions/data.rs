//! `grains.*`, `pillar.*` and `config.get`.

use serde_json::{Map, Value, json};

use super::{Function, state, value};
use crate::input::{self, Fields};
use crate::jobs::Call;
use crate::salt::compiler::Lane;
use crate::salt::data::{traverse, truthy};
use crate::states::Result;

/// Of a set grain. The store must read it back, and it is sent with every compile.
const MAX_DEPTH: usize = 32;
const MAX_BYTES: usize = 64 << 10;

const MASK: &str = "**********";

pub const FUNCTIONS: &[Function] = &[
    Function::new("grains.items", &[], "All grains.", value!(|call| grains(&call))),
    Function::new("grains.item", &["*keys"], "The grains named.", value!(|call| items(&grains(&call), &call.args)?))
        .inheriting(&["default", "delimiter"]),
    Function::new(
        "grains.get",
        &["key", "default", "delimiter"],
        "One grain; `vsphere:cluster` reaches into a map.",
        value!(|call| get(&grains(&call), &call.args.need("key", input::text)?, &call.args)?),
    ),
    Function::new(
        "grains.ls",
        &[],
        "The names of the grains.",
        value!(|call| {
            let mut names: Vec<_> = input::map(&grains(&call))?.keys().cloned().collect();
            names.sort();
            names
        }),
    ),
    Function::new(
        "grains.setval",
        &["key", "val", "destructive"],
        "Sets a grain, which is kept across restarts and renames. Core grains are refused.",
        value!(|call| set(&call, call.args.raw("val").cloned()).await?),
    )
    .inheriting(&["refresh_pillar"])
    .compiles(),
    Function::new(
        "grains.delval",
        &["key", "destructive"],
        "Sets a grain to None, or with `destructive` removes it.",
        value!(|call| {
            set(&call, None).await?;
            json!({"result": true, "comment": "", "changes": {call.args.need("key", input::text)?: null}})
        }),
    )
    .inheriting(&["force"])
    .compiles(),
    Function::new(
        "pillar.items",
        &["*keys"],
        "The pillar, freshly compiled. From Salt 3008 on, every `pillar` function masks values unless `unmask=True`.",
        value!(|call| {
            let pillar = fresh_pillar(&call).await?;
            let whole = call.args.need("keys", input::list)?.is_empty();
            shown(&call, if whole { pillar } else { items(&pillar, &call.args)?.into() })?
        }),
    )
    .inheriting(&["pillar", "pillarenv", "saltenv", "unmask"])
    .compiles(),
    Function::new(
        "pillar.item",
        &["*keys"],
        "The pillar values named.",
        value!(|call| shown(&call, items(&pillar(&call).await?, &call.args)?.into())?),
    )
    .inheriting(&["default", "delimiter", "pillarenv", "saltenv", "unmask"])
    .compiles(),
    Function::new(
        "pillar.get",
        &["key", "default"],
        "One pillar value, as last compiled; `a:b` reaches into a map.",
        value!(|call| {
            let key = call.args.need("key", input::text)?;
            shown(&call, get(&pillar(&call).await?, &key, &call.args)?)?
        }),
    )
    .inheriting(&["delimiter", "pillarenv", "saltenv", "unmask"])
    .compiles(),
    Function::new(
        "config.get",
        &["key", "default", "delimiter", "merge"],
        "A value from grains, pillar or site data. Salt's own master options and the engine's block are hidden.",
        value!(|call| config(&call).await?),
    )
    .inheriting(&["omit_opts", "omit_pillar", "omit_master", "omit_grains"])
    .compiles(),
];

fn grains(call: &Call) -> Value {
    (*call.object.identity().grains).clone()
}

pub(super) fn get(data: &Value, key: &str, args: &Fields) -> Result<Value> {
    let delimiter = args.get("delimiter", input::text)?.unwrap_or_else(|| ":".into());
    let default = args.given("default").cloned().unwrap_or_else(|| "".into());
    Ok(traverse(data, key, &delimiter).cloned().unwrap_or(default))
}

fn items(data: &Value, args: &Fields) -> Result<Map<String, Value>> {
    args.need("keys", input::list)?.into_iter().map(|key| Ok((key.clone(), get(data, &key, args)?))).collect()
}

async fn set(call: &Call, value: Option<Value>) -> Result<Value> {
    let key = call.args.need("key", input::text)?;
    if let Some(value) = &value
        && (depth(value) > MAX_DEPTH || key.len() + value.to_string().len() > MAX_BYTES)
    {
        let limits = format!("{MAX_DEPTH} levels and {} KiB", MAX_BYTES >> 10);
        return Err(format!("a set grain may have at most {limits}; keep larger data in pillar").into());
    }
    let destructive = call.args.get("destructive", input::flag)?.unwrap_or(false);
    call.services.inventory.set_grain(
        &call.object,
        &key,
        value.clone().or((!destructive).then_some(Value::Null)),
    )?;
    call.services.monitor.refresh(&call.object).await;
    Ok(json!({key: value}))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

async fn fresh_pillar(call: &Call) -> Result<Value> {
    let prepared = call.services.monitor.pillar(&call.object, &state::request(&call.args)?).await;
    let mut pillar = Value::clone(&prepared.identity.pillar.value());
    if !prepared.errors.is_empty() {
        pillar["_errors"] = prepared.errors.into();
    }
    Ok(pillar)
}

async fn pillar(call: &Call) -> Result<Value> {
    if call.args.raw("pillarenv").or(call.args.raw("saltenv")).is_some() {
        return fresh_pillar(call).await;
    }
    Ok(Value::clone(&call.object.pillar().value()))
}

/// Returns reach the bus and the job cache, so pillar is masked wherever a minion of the master's release masks it.
fn shown(call: &Call, value: Value) -> Result<Value> {
    let unmask = call.args.get("unmask", input::flag)?.unwrap_or(call.services.master.line() < 3008);
    Ok(if unmask { value } else { masked(value) })
}

fn masked(value: Value) -> Value {
    match value {
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, masked(value))).collect(),
        Value::Array(items) => items.into_iter().map(masked).collect(),
        leaf if truthy(&leaf) => MASK.into(),
        empty => empty,
    }
}

async fn config(call: &Call) -> Result<Value> {
    call.args.need("key", input::text)?;
    let identity = call.object.identity();
    let turn = call.services.compiler.turn(Lane::Job).await;
    Ok(turn.config_get(identity.subject(), &identity.pillar, call.args.clone().into()).await?)
}
