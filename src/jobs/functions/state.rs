//! `state.*`.

mod switches;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Function, value};
use crate::drift::{Compilation, Desired};
use crate::input::{self, Fields};
use crate::jobs::overrides::Overridden;
use crate::jobs::{Call, fire_as_minion};
use crate::salt::compiler::{Compiled, Lane, Request, Show};
use crate::salt::job::Reply;
use crate::salt::pillar::Pillar;
use crate::states::run::{self, Chunk, Options};
use crate::states::{ObjectRun, Result};

/// Runs on one object always queue, whatever `queue` and `concurrent` say.
const COMMON: &[&str] = &[
    "test",
    "cached",
    "pillar",
    "saltenv",
    "pillarenv",
    "exclude",
    "queue",
    "concurrent",
    "failhard",
    "orchestration_jid",
    "mock",
    "state_events",
    "sync_mods",
    "terse",
];

const fn runs(
    name: &'static str,
    parameters: &'static [&'static str],
    doc: &'static str,
    run: super::Run,
) -> Function {
    shows(name, parameters, doc, run).queued()
}

const fn shows(
    name: &'static str,
    parameters: &'static [&'static str],
    doc: &'static str,
    run: super::Run,
) -> Function {
    Function::new(name, parameters, doc, run).inheriting(COMMON).compiles()
}

pub const FUNCTIONS: &[Function] = &[
    runs(
        "state.apply",
        &["mods"],
        "Applies the SLS files `mods`, or the highstate. Like every `state` function it takes `test`, `pillar`, `saltenv`, \
         `pillarenv`, `exclude`, `failhard`, `mock`, `terse`, `state_events`, `sync_mods` and `queue`. With `test=True`, `cached=True` answers from the watched copy.",
        |call| Box::pin(apply(call, false)),
    ),
    runs("state.highstate", &["test"], "Applies the highstate.", |call| Box::pin(apply(call, false))),
    runs("state.sls", &["mods", "test"], "Applies the SLS files `mods`.", |call| {
        Box::pin(async move {
            call.args.need("mods", input::list).map(drop)?;
            apply(call, false).await
        })
    }),
    runs("state.test", &["mods"], "`state.apply` with `test=True`.", |call| Box::pin(apply(call, true))),
    runs(
        "state.sls_id",
        &["id_", "mods", "test"],
        "Applies one id of the SLS files `mods`, with what it requires.",
        |call| Box::pin(sls_id(call)),
    ),
    Function::new(
        "state.single",
        &["fun", "name", "**kwargs"],
        "Applies one state, given by its arguments.",
        |call| Box::pin(single(call)),
    )
    .queued(),
    shows("state.show_top", &[], "The SLS files that the top file gives the object.", |call| {
        Box::pin(show(call, Show::Top, |top| top))
    }),
    shows("state.show_highstate", &[], "The highstate, as high data.", |call| {
        Box::pin(show(call, Show::High, |high| high))
    }),
    shows("state.show_sls", &["mods"], "The SLS files `mods`, as high data.", |call| {
        Box::pin(async move {
            call.args.need("mods", input::list).map(drop)?;
            show(call, Show::High, |high| high).await
        })
    }),
    shows("state.show_lowstate", &[], "The highstate, as low chunks.", |call| {
        Box::pin(show(call, Show::Low, |low| low))
    }),
    shows("state.show_states", &[], "The SLS files that have a state in the highstate.", |call| {
        Box::pin(show(call, Show::Low, |low| {
            let files: indexmap::IndexSet<_> =
                input::items(&low).iter().filter_map(|chunk| chunk["__sls__"].as_str()).collect();
            json!(files)
        }))
    }),
    Function::new(
        "state.running",
        &["concurrent"],
        "A line for each `state` job that is running or queued.",
        value!(|call| switches::running(&call)?),
    ),
    Function::new(
        "state.disable",
        &["states"],
        "Refuses `highstate`, or these SLS files or state functions, until `state.enable`.",
        value!(|call| switches::switch(&call, true).await?),
    )
    .compiles(),
    Function::new(
        "state.enable",
        &["states"],
        "Undoes `state.disable`.",
        value!(|call| switches::switch(&call, false).await?),
    )
    .compiles(),
    Function::new(
        "state.list_disabled",
        &[],
        "What `state.disable` was given.",
        value!(|call| call.freeze().disabled()),
    ),
    Function::new(
        "state.clear_cache",
        &[],
        "Objects cache no highstate, so it returns an empty list.",
        value!(|_| json!([])),
    ),
];

pub(super) fn request(args: &Fields) -> Result<Request> {
    let not_a_map = || crate::invalid!("it must be a map, as in pillar='{{\"key\": \"value\"}}'");
    Ok(Request {
        show: Show::Low,
        mods: args.get("mods", input::list)?.filter(|mods| !mods.is_empty()),
        saltenv: args.get("saltenv", input::text)?,
        pillarenv: args.get("pillarenv", input::text)?,
        pillar_override: args
            .get("pillar", |pillar| pillar.is_object().then(|| pillar.clone()).ok_or_else(not_a_map))?
            .filter(|pillar| *pillar != json!({})),
        exclude: args.raw("exclude").cloned(),
        test: args.get("test", input::flag)?.unwrap_or(false),
    })
}

/// What a run needs beside its chunks.
pub(super) struct Context {
    pub pillar: Arc<Pillar>,
    /// Every SLS that was rendered.
    pub sls: Arc<[String]>,
}

/// The compile's value, or the reply that Salt gives when it fails.
async fn compile(
    call: &Call,
    request: &Request,
    writes: bool,
) -> std::result::Result<(Compiled, Context), Reply> {
    let Compilation { compiled, pillar, pillar_failed } =
        call.services.monitor.compile(&call.object, request, writes).await;
    if !compiled.errors.is_empty() {
        // An SLS that a job names and that is broken for everyone fails on the minions too.
        let reply = Reply::highstate(compiled.errors.into(), if pillar_failed { 5 } else { 1 });
        return Err(
            reply.for_minions(request.mods.is_some() && (!pillar_failed || call.names_only_others_sls()))
        );
    }
    let sls = compiled.low.sls.clone();
    Ok((compiled, Context { pillar, sls }))
}

/// Compiles for a run, which the object's freeze switches can refuse or make dry.
async fn compile_run(call: &Call, request: &mut Request) -> std::result::Result<(Compiled, Context), Reply> {
    let compiled = compile(call, request, !request.test).await;
    // Read only now, from the pillar that this compile brought, so that a freeze holds from the moment it is saved.
    let freeze = call.freeze();
    if let Some(refusal) =
        call.blackout(&freeze).or_else(|| switches::refusal(&freeze, request.mods.as_deref()))
    {
        return Err(refusal);
    }
    if !request.test && switches::is_dry(call, &freeze) {
        request.test = true;
        // Templates can read `opts['test']`.
        return compile(call, request, false).await;
    }
    compiled
}

async fn show(call: Call, show: Show, shape: fn(Value) -> Value) -> Result<Reply> {
    Ok(match compile(&call, &Request { show, ..request(&call.args)? }, false).await {
        Ok((compiled, _)) if show == Show::Low => Reply::ok(shape(compiled.low.unpack())),
        Ok((compiled, _)) => Reply::ok(shape(compiled.value)),
        Err(reply) => Reply { out: None, ..reply },
    })
}

async fn apply(call: Call, always_test: bool) -> Result<Reply> {
    let mut request = request(&call.args)?;
    request.test |= always_test;
    match compile_run(&call, &mut request).await {
        Ok((compiled, _)) if compiled.low.no_top => Ok(no_top()),
        Ok((compiled, context)) => {
            execute(&call, &parse(&call, &compiled)?.chunks, context, request.test).await
        }
        Err(reply) => Ok(reply),
    }
}

async fn sls_id(call: Call) -> Result<Reply> {
    let (id, mods) = (call.args.need("id_", input::text)?, call.args.need("mods", input::list)?);
    let mut request = request(&call.args)?;
    let (desired, context) = match compile_run(&call, &mut request).await {
        Ok((compiled, context)) => (parse(&call, &compiled)?, context),
        Err(reply) => return Ok(reply),
    };
    let all = &desired.chunks;
    let wanted: Vec<_> = (0..all.len()).filter(|index| all[*index].id() == id).collect();
    if wanted.is_empty() {
        let text = format!("ERROR: No matches for ID '{id}' found in SLS '{}'", mods.join(","));
        return Ok(Reply::failed(text, 1).for_minions(true));
    }
    execute(&call, &run::required(all, &wanted), context, request.test).await
}

async fn single(mut call: Call) -> Result<Reply> {
    let (fun, name) = (call.args.need("fun", input::text)?, call.args.need("name", Ok)?.clone());
    let kwargs = call.args.need("kwargs", input::map)?.clone();
    let (common, own): (serde_json::Map<_, _>, _) =
        kwargs.into_iter().partition(|(key, _)| COMMON.contains(&key.to_lowercase().as_str()));
    call.args = Fields::new(&common, COMMON, "an argument of state.single")?;
    let mut request = request(&call.args)?;
    request.test |= switches::is_dry(&call, &call.freeze());
    let identity = call.object.identity();
    let compiled =
        call.services.compiler.turn(Lane::Job).await.single(identity.subject(), &fun, &name, &own).await?;
    if !compiled.errors.is_empty() {
        return Ok(Reply::highstate(compiled.errors.into(), 1));
    }
    let pillar = match request.pillar_override.is_some() || request.pillarenv.is_some() {
        true => call.services.monitor.pillar(&call.object, &request).await.identity.pillar,
        false => identity.pillar,
    };
    let chunks: std::result::Result<Vec<_>, _> =
        compiled.low.chunks.iter().map(|it| Chunk::new(it.unpack())).collect();
    let chunks = chunks.map_err(|error| error.to_string())?;
    execute(&call, &chunks, Context { pillar, sls: Arc::default() }, request.test).await
}

fn parse(call: &Call, compiled: &Compiled) -> Result<Arc<Desired>> {
    Ok(call.services.monitor.parse(&compiled.low)?)
}

pub(super) async fn execute(call: &Call, chunks: &[Chunk], context: Context, test: bool) -> Result<Reply> {
    let cached = call.args.get("cached", input::flag)?.unwrap_or(false);
    if cached && !test {
        return Err("cached=True needs test=True: a real run always reads the live values".to_owned().into());
    }
    let master = &call.services.master;
    let failhard = call.args.get("failhard", input::flag)?.unwrap_or(master.failhard);
    let backend =
        ObjectRun::new(&call.services.states, &call.object).with(context.pillar, cached).of_sls(context.sls);
    let flag = |name| call.args.get(name, input::flag);
    let (mock, freeze) = (flag("mock")?.unwrap_or(false), call.freeze());
    let (progress, terse) = (flag("state_events")?.unwrap_or(false) || master.state_events, flag("terse")?);
    if !mock {
        backend.read_ahead(chunks).await;
    }
    let backend = Overridden { backend: &backend, freeze: &freeze, mock };
    let mut report = run::run(chunks, &backend, &Options { test, failhard, salt_line: master.line() }).await;
    if !switches::is_dry(call, &freeze) {
        call.services.index.learn_of_run(&call.job, &call.object.id(), &report.value);
    }
    if let Value::Object(results) = &mut report.value {
        if progress {
            announce_progress(call, results).await;
        }
        if terse == Some(true) || switches::is_terse(call) {
            results.retain(|_, state| state["result"] != true || state["changes"] != json!({}));
        }
    }
    Ok(Reply::highstate(report.value, report.retcode).for_minions(are_for_minions(chunks)))
}

/// None is a state of vSphere's, and there are either none at all or some that only minions have.
fn are_for_minions(chunks: &[Chunk]) -> bool {
    chunks.iter().all(|chunk| !is_ours(chunk.state()))
        && (chunks.is_empty()
            || chunks.iter().any(|chunk| chunk.state() != "test" || run::unsupported(chunk).is_some()))
}

/// By module, so that a misspelt state of ours still fails.
fn is_ours(module: &str) -> bool {
    module.starts_with("vmware_") || module == "vsphere" || module == "esxi"
}

async fn announce_progress(call: &Call, results: &serde_json::Map<String, Value>) {
    let (id, jid) = (call.object.id(), &call.job.jid);
    for result in results.values() {
        let tag = format!("salt/job/{jid}/prog/{id}/{}", result["__run_num__"]);
        fire_as_minion(&call.services, &id, &tag, jid, json!({"ret": result, "len": results.len()})).await;
    }
}

fn no_top() -> Reply {
    let result = json!({
        "result": false, "name": "No States", "changes": {}, "__run_num__": 0,
        "comment": "No Top file or master_tops data matches found. Please see master log for details.",
    });
    Reply::highstate(json!({"no_|-states_|-states_|-None": result}), 2).for_minions(true)
}
