//! Lets the Python tests try the matcher: one JSON question a line in, one answer a line out.
//!
//! The first line is `{"subjects": [{id, grains, pillar}], "nodegroups": {}}`. Each further line is
//! `{tgt, tgt_type, delimiter}`, and is answered by `{"matches": [bool], "ids": [..]}` or `{"error": text}`.

use anyhow::Context;
use halosphere::salt::matcher::{Subject, Target};
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
struct World {
    subjects: Vec<Object>,
    nodegroups: Map<String, Value>,
}

#[derive(Deserialize)]
struct Object {
    id: String,
    grains: Value,
    pillar: Value,
}

#[derive(Deserialize)]
struct Question {
    tgt: Value,
    tgt_type: String,
    delimiter: Option<String>,
}

fn main() -> anyhow::Result<()> {
    let mut lines = std::io::stdin().lines();
    let world: World = serde_json::from_str(&lines.next().context("no subjects")??)?;
    let subjects: Vec<_> =
        world.subjects.iter().map(|o| Subject { id: &o.id, grains: &o.grains, pillar: &o.pillar }).collect();
    for line in lines {
        let Question { tgt, tgt_type, delimiter } = serde_json::from_str(&line?)?;
        let answer = match Target::parse(&tgt, &tgt_type, delimiter.as_deref(), &world.nodegroups) {
            Ok(target) => {
                let matches: Vec<_> = subjects.iter().map(|subject| target.matches(subject)).collect();
                json!({"matches": matches, "ids": target.ids()})
            }
            Err(error) => json!({"error": error.to_string()}),
        };
        println!("{answer}");
    }
    Ok(())
}
