//! What the comparison with Salt in `tests/test_run_semantics.py` cannot show: what reaches the object.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

use super::*;

const LINES: [u16; 3] = [3006, 3007, 3008];

/// `host.set` changes, `host.fail` fails, and `service.*` holds and can react.
#[derive(Default)]
struct Host(Mutex<Vec<String>>);

#[async_trait]
impl Backend for Host {
    async fn call(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.0.lock().push(format!("{} {}", if test { "try" } else { "apply" }, chunk.id()));
        let changes = Map::from_iter([("value".to_owned(), json!({"old": "secret", "new": 2}))]);
        match chunk.fun() {
            "set" => Outcome { result: (!test).then_some(true), changes, ..Outcome::passed("set") },
            "fail" => Outcome::failed("no"),
            _ => Outcome::passed("holds"),
        }
    }

    async fn on_watch(&self, chunk: &Chunk, test: bool) -> Outcome {
        self.0.lock().push(format!("{} {}", if test { "try restart" } else { "restart" }, chunk.id()));
        Outcome::passed("restarted")
    }

    fn has_watch(&self, chunk: &Chunk) -> bool {
        chunk.state() == "service"
    }

    fn pillar(&self) -> &Value {
        &Value::Null
    }
}

fn chunk(id: &str, function: &str, mut low: Value) -> Chunk {
    let (state, fun) = function.split_once('.').unwrap();
    for (key, value) in [("state", state), ("fun", fun), ("__id__", id), ("name", id), ("__sls__", "s")] {
        low[key] = value.into();
    }
    Chunk::new(low).unwrap()
}

async fn calls(chunks: &[Chunk], test: bool, salt_line: u16) -> (Vec<String>, Report) {
    let host = Host::default();
    let report = run(chunks, &host, &Options { test, failhard: false, salt_line }).await;
    (host.0.into_inner(), report)
}

#[test]
fn a_chunk_gives_its_own_arguments_and_a_typed_name_as_text() {
    let low = json!({"state": "a", "fun": "b", "__id__": "c", "name": 80, "value": 1, "order": 1, "watch_in": [],
        "require_any": [], "retry": true, "control": "V-1", "__env__": "base"});
    let chunk = Chunk::new(low).unwrap();
    assert_eq!(chunk.tag(), "a_|-c_|-80_|-b");
    assert_eq!(Value::Object(chunk.args()), json!({"value": 1}));
    assert_eq!(Chunk::new(json!({"state": "a"})), Err(Error::Missing("fun")));
}

#[tokio::test]
async fn what_cannot_apply_fails_by_name_and_never_reaches_the_object() {
    let refused = json!({"onlyif": "true", "unless": false, "creates": "/x", "check_cmd": ["x"], "runas": "root",
        "fire_event": true, "value": [{"a": "__slot__:salt:cmd.run(id)"}], "onfail": "a", "require": [{"host": 1}],
        "retry": {"attempt": 3}, "test": "maybe"});
    for (key, value) in refused.as_object().unwrap() {
        let low = json!({key: value, "watch": ["a"], "listen": ["a"]});
        let chunks = [chunk("a", "host.set", json!({})), chunk("b", "service.running", low)];
        let (calls, report) = calls(&chunks, false, 3006).await;
        assert_eq!((calls, report.retcode), (vec!["apply a".to_owned()], 2), "{key}");
        let comment = report.value[chunks[1].tag()]["comment"].as_str().unwrap();
        assert!(comment.starts_with(&format!("'{key}' ")), "{comment}");
    }
}

#[tokio::test]
async fn a_states_own_test_can_only_make_it_dry() {
    let chunks =
        [chunk("a", "host.set", json!({"test": "True"})), chunk("b", "host.set", json!({"test": false}))];
    assert_eq!(calls(&chunks, false, 3006).await.0, ["try a", "apply b"]);
    assert_eq!(calls(&chunks, true, 3006).await.0, ["try a", "try b"]);
}

#[tokio::test]
async fn a_watcher_reacts_at_once_and_a_listener_at_the_end() {
    let chunks = [
        chunk("late", "service.running", json!({"listen": [{"host": "a"}]})),
        chunk("a", "host.set", json!({})),
        chunk("now", "service.running", json!({"watch": ["a"]})),
        chunk("deaf", "host.holds", json!({"watch": ["a"]})),
    ];
    for line in LINES {
        let real = ["apply late", "apply a", "apply now", "restart now", "apply deaf", "restart late"];
        assert_eq!(calls(&chunks, false, line).await.0, real);
        assert!(calls(&chunks, true, line).await.0.iter().all(|call| call.starts_with("try ")));
    }
}

#[tokio::test]
async fn the_target_of_a_prereq_is_tried_and_then_applied_however_often_it_is_listed() {
    let (drain, patch) =
        (chunk("drain", "host.set", json!({"prereq": ["patch"]})), chunk("patch", "host.set", json!({})));
    for listed in [&[&patch, &drain, &patch][..], &[&patch, &drain], &[&drain, &patch]] {
        let chunks: Vec<_> = listed.iter().copied().cloned().collect();
        assert_eq!(calls(&chunks, false, 3008).await.0, ["try patch", "apply drain", "apply patch"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_its_interval_and_takes_quoted_numbers() {
    let chunks =
        [chunk("a", "host.fail", json!({"retry": {"attempts": "3", "interval": "7"}, "parallel": true}))];
    let started = tokio::time::Instant::now();
    let (calls, report) = calls(&chunks, false, 3006).await;
    assert_eq!((calls.len(), started.elapsed()), (3, Duration::from_secs(14)));
    assert_eq!(report.value[chunks[0].tag()]["duration"], 14_000.0);
}

#[tokio::test]
async fn no_log_hides_the_values_on_every_line() {
    let (_, report) = calls(&[chunk("a", "host.set", json!({"no_log": true}))], false, 3006).await;
    assert_eq!(report.value["host_|-a_|-a_|-set"]["changes"]["value"]["old"], "**********");
}

#[tokio::test]
async fn a_chain_of_five_thousand_runs_from_its_far_end() {
    let link = |n: usize| if n == 4999 { json!({}) } else { json!({"require": [(n + 1).to_string()]}) };
    let chunks: Vec<_> = (0..5000).map(|n| chunk(&n.to_string(), "host.set", link(n))).collect();
    for line in [3006, 3008] {
        let expected: Vec<_> = (0..5000).rev().map(|n| format!("apply {n}")).collect();
        assert_eq!(calls(&chunks, false, line).await.0, expected);
    }
    assert_eq!(related(&chunks, &[0]).len(), 5000);
}

#[tokio::test]
async fn cycles_and_missing_states_fail_with_nothing_applied() {
    let all =
        |keyword: &str| (0..12).map(|n| chunk(&n.to_string(), "host.set", json!({keyword: ["*"]}))).collect();
    let missing = vec![chunk("a", "host.set", json!({"require": ["b"]}))];
    for chunks in [all("require"), all("prerequired"), all("prereq"), missing] {
        for line in LINES {
            let (calls, report) = calls(&chunks, false, line).await;
            assert!(calls.iter().all(|call| call.starts_with("try ")), "{line}: {calls:?}");
            assert_ne!(report.retcode, 0, "{line}: {}", report.value);
        }
    }
}

#[test]
fn related_states_are_those_needed_or_triggered() {
    let chunks = [
        chunk("base", "host.set", json!({})),
        chunk("drifted", "host.set", json!({"require": ["base"], "listen_in": [{"service": "listener"}]})),
        chunk("dependant", "host.set", json!({"require": ["drifted"]})),
        chunk("tool", "host.set", json!({})),
        chunk("reaction", "host.set", json!({"onchanges": ["drift*"], "require": ["tool"]})),
        chunk("watcher", "service.running", json!({"watch": ["base"]})),
        chunk("listener", "service.running", json!({})),
        chunk("before", "host.set", json!({"prereq": ["drifted"]})),
        chunk("other", "host.set", json!({"onfail": []})),
    ];
    let kept = related(&chunks, &[1]);
    let ids: Vec<_> = kept.iter().map(Chunk::id).collect();
    assert_eq!(ids, ["base", "drifted", "tool", "reaction", "watcher", "listener", "before"]);
    let conditional: Vec<_> = (0..chunks.len()).filter(|&index| is_conditional(&chunks[index])).collect();
    assert_eq!(conditional, [4, 7]);
}

#[tokio::test]
async fn every_documented_test_state_exists_and_bad_arguments_fail_it_alone() {
    for (function, _) in crate::states::testing::FUNCTIONS {
        let chunks = [chunk("a", function, json!({"changes": "perhaps"})), chunk("b", "host.set", json!({}))];
        let (calls, report) = calls(&chunks, false, 3006).await;
        assert!(!report.value.to_string().contains("was not found"), "{function}");
        assert_eq!(calls, ["apply b"]);
    }
}
