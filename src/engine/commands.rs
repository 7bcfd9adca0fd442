//! What the control socket can be asked.

use std::sync::Arc;

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::control::{Answer, Request, whole};
use super::status;
use crate::capture;
use crate::drift::record::Cause;
use crate::jobs::Services;
use crate::{dates, mend, store};

pub(super) async fn answer(
    services: Arc<Services>,
    Request { command, args }: Request,
) -> anyhow::Result<Answer> {
    // These two can be long, so they go straight to text.
    if command == "find" {
        return Ok(whole(serde_json::to_string(
            &services.index.find(serde_json::from_value(args)?, &services.master).await?,
        )?));
    }
    if command != "report" {
        return Ok(whole(value(&services, &command, args).await?.to_string()));
    }
    // A day alone means its last moment, or now if that is today.
    let as_of = args.get("as_of").filter(|as_of| !as_of.is_null()).map(dates::parse).transpose()?;
    anyhow::ensure!(
        as_of.is_none_or(|as_of| as_of.start <= store::now()),
        "{} is in the future",
        args["as_of"]
    );
    let as_of = as_of.map(|as_of| as_of.start.max(as_of.end - 1).min(store::now()));
    Ok(Box::new(services.monitor.clone().report(as_of).await?))
}

async fn value(services: &Arc<Services>, command: &str, args: Value) -> anyhow::Result<Value> {
    let mender = &services.mender;
    let index = &services.index;
    let text = |name| argument::<String>(&args, name);
    match command {
        "status" => Ok(status::status(services)),
        "inventory" => Ok(status::inventory(services)),
        "capture" => Ok(capture::capture(&services.inventory, &text("id")?, args["all"] == true).await?),
        "diff" => {
            Ok(capture::diff(&services.inventory, &text("a")?, &text("b")?, args["all"] == true).await?)
        }
        "index" => Ok(index.coverage(args["minions"] == true)),
        "index_show" => index.show(&text("id")?),
        "index_counts" => Ok(index
            .counts(argument(&args, "field")?, argument::<Option<_>>(&args, "source")?.unwrap_or_default())),
        "index_refresh" => index.refresh(argument(&args, "ids")?, args["all"] == true).await,
        "journal" => services.journal.query(serde_json::from_value(args)?).await,
        "pause" => {
            mender
                .switch(Some(argument::<Option<_>>(&args, "reason")?.unwrap_or("no reason was given".into())))
                .await
        }
        "resume" => mender.switch(None).await,
        "event" => {
            let event = mender.event(&text("event_id")?).await.map_err(anyhow::Error::msg)?;
            Ok(json!({"tag": event.tag, "time": store::time(event.time), "data": event.data}))
        }
        "mend" => {
            let object = mender.confirm_drift(&text("event_id")?).await.map_err(anyhow::Error::msg)?;
            Ok(mender
                .mend_unasked(
                    &object,
                    &mend::Request {
                        causes: vec![Cause::Change],
                        whole: false,
                        user: argument(&args, "user")?,
                    },
                )
                .await)
        }
        other => {
            anyhow::bail!("the running engine has no command '{other}'; restart the master after an upgrade")
        }
    }
}

fn argument<T: DeserializeOwned>(args: &Value, name: &str) -> anyhow::Result<T> {
    T::deserialize(&args[name]).with_context(|| format!("'{name}' is missing or wrong"))
}
