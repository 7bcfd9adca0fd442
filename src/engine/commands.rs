//! What the control socket can be asked.

use std::sync::Arc;

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::control::Request;
use super::status;
use crate::capture;
use crate::jobs::Services;

pub(super) async fn answer(
    services: Arc<Services>,
    Request { command, args }: Request,
) -> anyhow::Result<Value> {
    let index = &services.index;
    let text = |name| argument::<String>(&args, name);
    match command.as_str() {
        "status" => Ok(status::status(&services)),
        "inventory" => Ok(status::inventory(&services)),
        "capture" => Ok(capture::capture(&services.inventory, &text("id")?, args["all"] == true).await?),
        "diff" => {
            Ok(capture::diff(&services.inventory, &text("a")?, &text("b")?, args["all"] == true).await?)
        }
        "find" => Ok(json!(index.find(serde_json::from_value(args)?, &services.master).await?)),
        "index" => Ok(index.coverage(args["minions"] == true)),
        "index_show" => index.show(&argument::<String>(&args, "id")?),
        "index_counts" => Ok(index
            .counts(argument(&args, "field")?, argument::<Option<_>>(&args, "source")?.unwrap_or_default())),
        "index_refresh" => index.refresh(argument(&args, "ids")?, args["all"] == true).await,
        other => {
            anyhow::bail!("the running engine has no command '{other}'; restart the master after an upgrade")
        }
    }
}

fn argument<T: DeserializeOwned>(args: &Value, name: &str) -> anyhow::Result<T> {
    T::deserialize(&args[name]).with_context(|| format!("'{name}' is missing or wrong"))
}
