use futures::executor::block_on;
use proptest::prelude::*;
use serde_json::json;

use super::*;

fn parse(xml: &[u8]) -> Result<Element, Error> {
    block_on(read(xml, "", |_, _| {}))
}

#[test]
fn the_xsi_prefix_may_be_anything() {
    let xml =
        r#"<v xmlns:q="http://www.w3.org/2001/XMLSchema-instance" q:type="xsd:long" type="Folder">7</v>"#;
    let element = parse(xml.as_bytes()).unwrap();
    assert_eq!((element.kind.as_deref(), element.class.as_deref()), (Some("long"), Some("Folder")));
}

#[test]
fn items_are_handed_over_and_do_not_count_towards_the_size_limit() {
    let item = format!("<o><o>{}</o></o>", "x".repeat(1 << 20));
    let xml = format!("<r><f>1</f>{}<t/></r>", item.repeat(20));
    let mut seen = 0;
    let root = block_on(read(xml.as_bytes(), "o", |parent, item| {
        assert_eq!((parent.text_at("f"), item.children.len()), (Some("1"), 1));
        seen += 1;
    }));
    assert_eq!((seen, root.unwrap().children.len()), (20, 2));
}

#[test]
fn what_is_past_a_limit_is_refused() {
    assert!(matches!(parse("<a>".repeat(100).as_bytes()), Err(Error::TooDeep)));
    assert!(matches!(parse(format!("<a>{}</a>", "x".repeat(17 << 20)).as_bytes()), Err(Error::TooLarge)));
    assert!(matches!(parse(b"<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>"), Err(Error::Entity(_))));
}

#[test]
fn a_reply_without_end_is_refused() {
    async fn endless(start: &str, part: String) -> Result<Element, Error> {
        let parts =
            std::iter::once(start.to_owned().into()).chain(std::iter::repeat(bytes::Bytes::from(part)));
        let source = tokio_util::io::StreamReader::new(futures::stream::iter(parts.map(std::io::Result::Ok)));
        read(source, "o", |_, _| {}).await
    }
    assert!(matches!(block_on(endless("<r>", "<a/>".repeat(999))), Err(Error::TooLarge)));
    assert!(matches!(block_on(endless("<r a='", "x".repeat(999))), Err(Error::TooLarge)));
    let item = format!("<o><!--{}--></o>", "x".repeat(8 << 20));
    assert!(matches!(block_on(endless("<r>", item)), Err(Error::TooLong)));
}

#[test]
fn a_missing_child_is_added_in_the_order_of_the_schema() {
    let mut element = Element::node("e", [Element::leaf("a", 1), Element::leaf("c", 3)]);
    element.child_mut("b", &["a", "b", "c"]).text = "2".into();
    assert_eq!(element.to_string(), "<e><a>1</a><b>2</b><c>3</c></e>");
}

#[test]
fn text_that_only_resembles_a_number_stays_text() {
    let leaves =
        [Element::leaf("n", "7"), Element::leaf("n", "007"), Element::leaf("n", "7").typed("string")];
    assert_eq!(Element::node("e", leaves).to_json(), json!({"n": [7, "007", "7"]}));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_that_is_sent_reads_back_the_same(text in "[ -~\r\n\té\u{1F600}]{0,40}") {
        let call = Element::call("Do", &MoRef::new("A\"", "b"), [Element::leaf("value", &text).typed("string")]);
        let parsed = parse(call.envelope().as_bytes()).unwrap();
        prop_assert_eq!(parsed.get("Body.Do"), Some(&call));
    }

    #[test]
    fn where_the_network_splits_a_reply_makes_no_difference(sizes in proptest::collection::vec(1usize..24, 1..12)) {
        let xml = "<?xml version='1.0'?><s:r xmlns:s='s' xmlns:x='http://www.w3.org/2001/XMLSchema-instance'><!-- <o> -->\
                   <o x:type='a' type='b>'>é&lt;&#x1F600;\r\n<![CDATA[<o>]]></o><k><o/></k><t>end</t></s:r>\n";
        let read_all = |sizes: &[usize]| {
            let (mut rest, mut items) = (bytes::Bytes::from(xml), Vec::new());
            let parts = sizes.iter().cycle().map_while(|size| {
                (!rest.is_empty()).then(|| std::io::Result::Ok(rest.split_to(rest.len().min(*size))))
            });
            let source = tokio_util::io::StreamReader::new(futures::stream::iter(parts));
            (block_on(read(source, "o", |_, item| items.push(item))).unwrap(), items)
        };
        let (root, items) = read_all(&sizes);
        prop_assert_eq!(Vec::from_iter(items.iter().map(|item| &item.text)), ["é<\u{1F600}\n<o>", ""]);
        prop_assert_eq!((root, items), read_all(&[xml.len()]));
    }

    #[test]
    fn a_reply_that_is_cut_short_is_an_error(cut in 0usize..200) {
        let xml = Element::call("Do", &MoRef::new("A", "b"), []).envelope();
        prop_assert!(parse(&xml.as_bytes()[..xml.len() - 1 - cut]).is_err());
    }

    #[test]
    fn no_damage_panics_the_reader(damage in proptest::collection::vec((0usize..300, any::<u8>()), 1..8)) {
        let mut xml = Element::call("Do", &MoRef::new("A", "<&>"), []).envelope().into_bytes();
        for (at, byte) in damage {
            let at = xml.len() - 1 - at % xml.len();
            xml[at] = byte;
        }
        let _ = parse(&xml);
    }
}
