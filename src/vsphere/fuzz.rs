//! Damaged replies, made from whole ones of the simulator, against the reader and all that reads its output.

use std::sync::LazyLock;

use futures::executor::block_on;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Element, Fault, Properties, Update, xml};
use crate::settings::Path;

/// Long lists are cut to a few items in these, so that damage falls on every kind of element.
const REPLIES: [&str; 3] = [
    include_str!("replies/updates.xml"),
    include_str!("replies/missing.xml"),
    include_str!("replies/fault.xml"),
];
const SCRAPS: [&str; 14] = [
    "",
    "<",
    "</val>",
    "<objectSet>",
    "<objects/>",
    "&#0;",
    "&#x110000;",
    "&x;",
    "<![CDATA[",
    "%2é",
    "-2147483648",
    "99999999999999999999",
    " xmlns:xsi=\"\" ",
    "<!DOCTYPE a [<!ENTITY x \"y\">]>",
];

static TREES: LazyLock<[Element; 3]> =
    LazyLock::new(|| REPLIES.map(|reply| block_on(xml::read(reply.as_bytes(), "", |_, _| {})).unwrap()));

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another run.
fn config() -> ProptestConfig {
    let asked = ProptestConfig::default();
    match asked.rng_seed {
        RngSeed::Random => crate::seeded(),
        rng_seed => ProptestConfig { rng_seed, ..crate::seeded() },
    }
}

fn size(element: &Element) -> usize {
    1 + element.children.iter().map(size).sum::<usize>()
}

/// Reads a reply as the engine does, and counts the settings that it gives.
fn consume(reply: &[u8], item: &str) -> Result<usize, xml::Error> {
    let (mut settings, mut elements) = (0, 0);
    let root = block_on(xml::read(reply, item, |parent, object| {
        elements += size(&object);
        let update = Update::new(parent, object);
        let _ = update.properties.check_session();
        settings += update.paths.iter().map(|path| read_all(path, &update.properties)).sum::<usize>();
    }))?;
    assert!(elements + size(&root) <= reply.len() / 4, "a tree is no larger than its XML");
    root.get("Body.Fault").map(|fault| Fault::from_soap(fault).to_string());
    Ok(settings)
}

fn read_all(path: &str, properties: &Properties) -> usize {
    static ANY: LazyLock<Path> =
        LazyLock::new(|| Path::parse("config.network.portgroup[*].spec[name!=b*]").unwrap());
    let value = properties.values.get(path);
    let _ = ANY.route(crate::kind::Kind::Esxi).unwrap().select(properties);
    value.map(Element::to_json);
    // Every reader is given every value, its own or not.
    let resources = crate::resources::ALL.iter();
    let tables = resources.filter_map(|resource| resource.family().read_value(path, value?).ok());
    tables.map(|table| table.iter().count()).sum()
}

fn item_of(reply: usize) -> &'static str {
    ["objectSet", "objects", ""][reply]
}

/// The element at a place in document order.
fn nth(element: &mut Element, mut place: usize) -> &mut Element {
    if place == 0 {
        return element;
    }
    place -= 1;
    for child in &mut element.children {
        match place.checked_sub(size(child)) {
            Some(rest) => place = rest,
            None => return nth(child, place),
        }
    }
    unreachable!("the place is within the tree")
}

/// As XML that reads back as the same tree.
fn written(root: &Element) -> String {
    root.to_string().replacen('>', " xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">", 1)
}

#[test]
fn the_whole_replies_reach_the_readers_of_settings() {
    let settings = consume(REPLIES[0].as_bytes(), "objectSet").unwrap();
    assert!(settings > 40, "{settings}");
    assert_eq!(consume(written(&TREES[0]).as_bytes(), "objectSet").unwrap(), settings);
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_damage_to_the_bytes_panics(
        reply in prop_oneof![6 => Just(0), 1 => 1usize..3],
        damage in proptest::collection::vec((any::<Index>(), 0usize..12, any::<Index>(), any::<Option<u8>>()), 1..4),
    ) {
        let mut bytes = REPLIES[reply].as_bytes().to_vec();
        for (at, length, scrap, byte) in damage {
            let at = at.index(bytes.len());
            let new = byte.map_or_else(|| scrap.get(&SCRAPS).as_bytes().to_vec(), |byte| vec![byte]);
            bytes.splice(at..(at + length).min(bytes.len()), new);
        }
        let _ = consume(&bytes, item_of(reply));
    }

    #[test]
    fn a_reply_that_is_well_formed_but_wrong_is_read_without_a_panic(
        reply in prop_oneof![6 => Just(0), 1 => 1usize..3],
        damage in proptest::collection::vec((any::<Index>(), any::<Index>(), 0..6), 1..30),
    ) {
        let mut tree = TREES[reply].clone();
        for (at, other, how) in damage {
            let all = size(&tree);
            let donor = nth(&mut tree, other.index(all));
            let (name, kind, text) = (donor.name.clone(), donor.kind.clone(), donor.text.clone());
            let donor = Element { name, kind, text, ..Element::default() };
            let element = nth(&mut tree, at.index(all));
            match how {
                0 => element.text = (*other.get(&SCRAPS)).into(),
                1 => element.text = donor.text,
                2 => element.name = donor.name,
                3 => element.kind = donor.kind,
                4 => element.children.push(donor),
                _ => drop(element.children.pop()),
            }
        }
        tree.kind = None;
        prop_assert!(consume(written(&tree).as_bytes(), item_of(reply)).is_ok());
    }

    #[test]
    fn a_reply_that_is_cut_anywhere_is_an_error(reply in 0usize..3, at in any::<Index>()) {
        let whole = REPLIES[reply].trim_end().as_bytes();
        let read = block_on(xml::read(&whole[..at.index(whole.len())], item_of(reply), |_, _| {}));
        prop_assert!(read.is_err());
    }
}
