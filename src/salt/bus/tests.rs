use std::path::Path;
use std::time::Duration;

use bytes::BytesMut;
use futures::StreamExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rmpv::Value as Packed;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio_util::codec::{Decoder as _, FramedRead};

use super::frame::{Decoder, Frame, Framing};
use super::inbox::{BACKLOG, MAX_MISSED};
use super::*;

const LIMIT: usize = 1 << 20;
const FRAMINGS: [Framing; 2] = [Framing::Bare, Framing::Prefixed];

fn decode(stream: &[u8], chunk: usize, max_frame: usize) -> Result<Vec<Frame>, frame::Error> {
    let (mut decoder, mut buffer, mut frames) = (Decoder::new(max_frame), BytesMut::new(), Vec::new());
    for piece in stream.chunks(chunk) {
        buffer.extend_from_slice(piece);
        while let Some(frame) = decoder.decode(&mut buffer)? {
            frames.push(frame);
        }
        assert!(buffer.len() <= max_frame + 16);
    }
    Ok(frames)
}

fn fired(data: Value, limit: usize) -> Value {
    let body = value::pack("tag", data, limit);
    let (_, data) = value::split(&body).unwrap();
    assert!(data.len() <= limit);
    value::unpack(data).unwrap()
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((any::<String>(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// Bytes that mostly open a container or announce a length.
fn headers() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop_oneof![0xc0..=0xdfu8, 0x80..=0xa1u8, Just(0xff), Just(0), 78..=79u8], 0..8)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn frames_survive_any_split_and_an_oversized_one_costs_only_itself(
        bodies in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..300), 1..6),
        chunk in 1..400usize,
        framing in prop::sample::select(&FRAMINGS[..]),
    ) {
        let stream: Vec<u8> = bodies.iter().flat_map(|body| framing.wrap(body)).collect();
        let max_frame = Framing::Bare.wrap(&[0; 200]).len();
        let expected: Vec<_> =
            bodies.into_iter().map(|body| if body.len() > 200 { Frame::Refused } else { Frame::Body(body) }).collect();
        prop_assert_eq!(decode(&stream, chunk, max_frame).unwrap(), expected);
    }

    #[test]
    fn a_damaged_stream_never_panics_or_outgrows_the_limit(
        data in any_json(),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
        framing in prop::sample::select(&FRAMINGS[..]),
    ) {
        let mut stream = framing.wrap(&value::pack("tag", data, LIMIT)).repeat(8);
        for (at, byte) in damage {
            *at.get_mut(&mut stream) = byte;
        }
        for frame in decode(&stream, 7, 256).unwrap_or_default() {
            if let Frame::Body(body) = frame {
                value::split(&body).map(|(_, data)| value::unpack(data));
            }
        }
    }

    #[test]
    fn a_stream_with_pieces_cut_out_or_put_in_never_panics_or_outgrows_the_limit(
        data in any_json(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..9usize, headers()), 1..5),
        chunk in 1..64usize,
        framing in prop::sample::select(&FRAMINGS[..]),
    ) {
        let edit = |mut bytes: Vec<u8>| {
            for (at, cut, put) in &edits {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + cut), put.clone());
            }
            bytes
        };
        let body = value::pack("tag", data, LIMIT);
        let _ = decode(&edit(framing.wrap(&body).repeat(3)), chunk, 256);
        // Whatever a body holds, it costs no other frame.
        let body = edit(body);
        value::split(&body).map(|(_, data)| value::unpack(data));
        let frames = decode(&framing.wrap(&body).repeat(2), chunk, LIMIT).unwrap();
        prop_assert_eq!(frames, [Frame::Body(body.clone()), Frame::Body(body)]);
    }

    #[test]
    fn data_survives_packing(data in any_json()) {
        prop_assert_eq!(&fired(json!({"data": data}), LIMIT)["data"], &data);
    }
}

#[test]
fn a_body_is_found_under_text_or_binary_keys_and_after_a_header() {
    let frames = b"\x82\xc4\x04head\x81\xa3mid\xcd\x01\x00\xc4\x04body\xa2\xff\xfe\x81\xa4head\x80";
    assert_eq!(decode(frames, 1, LIMIT).unwrap(), [Frame::Body(vec![0xff, 0xfe]), Frame::Refused]);
}

#[test]
fn a_frame_that_announces_too_much_is_refused_on_its_header() {
    for header in [&b"\x3f\xff\xff\xff"[..], b"\x82\xa4head\x80\xa4body\xc6\xff\xff\xff\xff"] {
        assert_eq!(decode(&[header, &[0; 4096]].concat(), 1, 256).unwrap(), [Frame::Refused]);
    }
    for header in [&b"\x81\xdd\xff\xff\xff\xff"[..], b"\x81\xc6\xff\xff\xff\xff", &[0x81; 100]] {
        assert!(decode(header, 1, 256).is_err());
    }
}

#[test]
fn a_tag_is_refused_past_the_limit() {
    let is_read = |length| value::split(&value::pack(&"t".repeat(length), json!({}), LIMIT)).is_some();
    assert!(is_read(value::MAX_TAG) && !is_read(value::MAX_TAG + 1));
}

#[test]
fn nesting_is_refused_past_the_limit() {
    let nested = |depth| [vec![0x91; depth], b"\xa1x".to_vec()].concat();
    assert!(value::unpack(&nested(value::MAX_NESTING)).is_some());
    assert!(value::unpack(&nested(value::MAX_NESTING + 1)).is_none());
    assert!(value::unpack(&nested(1_000_000)).is_none());
    assert!(value::unpack(b"\xdd\xff\xff\xff\xff").is_none());
}

#[test]
fn what_json_lacks_becomes_text() {
    let packed = Packed::Map(vec![
        (Packed::Binary(b"bin".to_vec()), Packed::Binary(b"a\xff".to_vec())),
        (7.into(), Packed::Ext(78, b"20260102T03:04:05.000006".to_vec())),
        (Packed::Nil, Packed::Ext(79, b"\x92\xa7NOT_SET\xc2".to_vec())),
        (true.into(), f64::INFINITY.into()),
    ]);
    let expected =
        json!({"bin": "a\u{fffd}", "7": "2026-01-02T03:04:05.000006", "null": false, "true": "inf"});
    assert_eq!(to_json(packed), expected);
}

#[test]
fn trimming_replaces_large_values_and_keeps_the_id() {
    let one_large = fired(json!({"id": "a", "return": {"small": 1, "large": "x".repeat(2000)}}), 1000);
    assert_eq!(one_large["return"], json!({"small": 1, "large": "VALUE_TRIMMED"}));

    let many: Value = (0..500).map(|n| (n.to_string(), n)).collect();
    let many_small = fired(json!({"id": "a", "return": many}), 1000);
    assert_eq!((&many_small["id"], &many_small["return"]), (&json!("a"), &json!("VALUE_TRIMMED")));
}

#[test]
fn both_kinds_of_address_are_read() {
    let read = |value| serde_json::from_value::<Address>(value).unwrap();
    assert_eq!(
        read(json!({"kind": "ipc", "publish": "/run/pub", "pull": "/run/pull"})),
        address("/run".as_ref())
    );
    let tcp = read(json!({"kind": "tcp", "publish": "127.0.0.1:1", "pull": "127.0.0.1:2"}));
    assert!(matches!(tcp, Address::Tcp { pull, .. } if pull.port() == 2));
}

fn address(folder: &Path) -> Address {
    Address::Ipc { publish: folder.join("pub"), pull: folder.join("pull") }
}

/// The master's two sockets, with one subscriber. A frame in the wrong form is lost in silence.
struct Relay {
    raw: mpsc::UnboundedSender<Vec<u8>>,
    tasks: JoinSet<()>,
}

impl Relay {
    fn start(folder: &Path, publishes: Framing, expects: Framing) -> Self {
        let [publish, pull] = ["pub", "pull"].map(|name| {
            std::fs::remove_file(folder.join(name)).ok();
            UnixListener::bind(folder.join(name)).unwrap()
        });
        let (raw, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let mut subscriber = publish.accept().await.unwrap().0;
            loop {
                tokio::select! {
                    biased;
                    next = publish.accept() => subscriber = next.unwrap().0,
                    Some(bytes) = queue.recv() => drop(subscriber.write_all(&bytes).await),
                }
            }
        });
        let out = raw.clone();
        tasks.spawn(async move {
            let mut writers = JoinSet::new();
            loop {
                writers.spawn(Self::forward(pull.accept().await.unwrap().0, out.clone(), publishes, expects));
            }
        });
        Self { raw, tasks }
    }

    async fn forward(
        stream: UnixStream,
        out: mpsc::UnboundedSender<Vec<u8>>,
        publishes: Framing,
        expects: Framing,
    ) {
        let mut stream = tokio::io::BufReader::new(stream);
        let first = tokio::io::AsyncBufReadExt::fill_buf(&mut stream).await.unwrap().first().copied();
        let understood = (first == Some(0)) == (expects == Framing::Prefixed);
        let mut frames = FramedRead::new(stream, Decoder::new(LIMIT));
        while let Some(Ok(Frame::Body(body))) = frames.next().await {
            if understood {
                out.send(publishes.wrap(&body)).ok();
            }
        }
    }
}

async fn until(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.unwrap();
}

/// Passes over the news of a broken connection.
async fn next(events: &mut Inbox) -> Event {
    loop {
        match tokio::time::timeout(Duration::from_secs(60), events.recv()).await.unwrap().unwrap() {
            Ok(event) => return event,
            Err(missed) => assert_eq!(missed, Missed::Unknown),
        }
    }
}

#[tokio::test]
async fn an_event_fired_while_the_master_is_away_arrives_whatever_framing_it_returns_with() {
    let folder = tempfile::tempdir().unwrap();
    let (bus, mut events) = connect(address(folder.path()), LIMIT, |tag, _| tag == "wanted");
    for (publishes, expects) in FRAMINGS.into_iter().flat_map(|a| FRAMINGS.map(|b| (a, b))) {
        let sender = bus.clone();
        let firing = tokio::spawn(async move {
            sender.fire("other", json!({})).await;
            sender.fire("wanted", json!({"n": 1})).await;
        });
        tokio::task::yield_now().await;
        assert!(!firing.is_finished());

        let mut relay = Relay::start(folder.path(), publishes, expects);
        let event = next(&mut events).await;
        assert_eq!((event.tag.as_str(), &event.data().unwrap()["n"]), ("wanted", &json!(1)));
        assert!(event.data().unwrap()["_stamp"].is_string() && bus.connected());

        relay.tasks.shutdown().await;
        until(|| !bus.connected()).await;
    }
}

#[tokio::test]
async fn junk_is_counted_and_later_events_arrive() {
    let folder = tempfile::tempdir().unwrap();
    let relay = Relay::start(folder.path(), Framing::Bare, Framing::Bare);
    let (bus, mut events) = connect(address(folder.path()), LIMIT, |tag, _| tag == "wanted");
    until(|| bus.connected()).await;
    for body in [&b"no tag"[..], b"wanted\n\n\x92", b"unwanted\n\n\x92"] {
        relay.raw.send(Framing::Bare.wrap(body)).unwrap();
    }
    relay.raw.send(b"\xc1 not a frame".to_vec()).unwrap();
    until(|| !bus.connected()).await;
    bus.fire("wanted", json!({"n": 2})).await;
    assert_eq!(next(&mut events).await.data(), None);
    assert_eq!(next(&mut events).await.data().unwrap()["n"], 2);
    assert_eq!(bus.dropped(), 1);
}

#[tokio::test]
async fn a_lagging_receiver_is_told_what_it_lost_and_the_socket_is_still_drained() {
    let folder = tempfile::tempdir().unwrap();
    let relay = Relay::start(folder.path(), Framing::Bare, Framing::Bare);
    let (bus, mut events) = connect(address(folder.path()), LIMIT, |tag, _| tag == "wanted");
    until(|| bus.connected()).await;
    relay.raw.send(Framing::Bare.wrap(b"wanted\n\n\x80").repeat(BACKLOG + 10)).unwrap();
    until(|| bus.dropped() == 10).await;
    assert_eq!(events.waiting(), BACKLOG);
    assert_eq!(events.recv().await.unwrap().unwrap_err(), Missed::Tags(vec!["wanted".into(); 10]));

    relay.raw.send(Framing::Bare.wrap(b"wanted\n\n\x80").repeat(MAX_MISSED + 1)).unwrap();
    until(|| bus.dropped() == 11 + MAX_MISSED as u64).await;
    assert_eq!(events.recv().await.unwrap().unwrap_err(), Missed::Unknown);
}

#[tokio::test]
async fn an_event_that_the_master_took_and_never_published_is_delivered_to_the_next() {
    let folder = tempfile::tempdir().unwrap();
    let mut relay = Relay::start(folder.path(), Framing::Bare, Framing::Bare);
    let (bus, mut events) = connect(address(folder.path()), LIMIT, |tag, _| tag == "wanted");
    until(|| bus.connected()).await;
    // All that follows is taken for the rest of this frame, and so is never heard.
    relay.raw.send(Framing::Bare.wrap(&[0; 10_000])[..100].to_vec()).unwrap();
    let sender = bus.clone();
    let delivery = tokio::spawn(async move { sender.deliver([("wanted".into(), json!({"n": 1}))]).await });
    until(|| !bus.health.awaited.lock().is_empty()).await;
    bus.fire("behind it", json!({})).await;
    assert!(!delivery.is_finished());

    relay.tasks.shutdown().await;
    assert_eq!(events.recv().await.unwrap().unwrap_err(), Missed::Unknown);
    let _relay = Relay::start(folder.path(), Framing::Bare, Framing::Bare);
    assert_eq!(next(&mut events).await.data().unwrap()["n"], 1);
    delivery.await.unwrap();
}
