use std::collections::HashMap;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use super::*;

#[test]
fn a_name_with_brackets_is_found_as_it_is_written() {
    let mut graph = Graph::default();
    graph.set(0, Layer::Highstate, &[(Field::Name, "level[Hostsvc]".into())].into(), &mut Delta::default());
    assert_eq!(graph.find(&[Layer::Highstate], Field::Name, "level[Hostsvc]").len(), 1);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn it_answers_as_plain_sets_would_and_again_after_a_restart(
        steps in vec((0u32..4, 0usize..3, btree_set("[ab]{0,3}", 0..4)), 1..20),
        pattern in "[ab*?]{1,4}",
    ) {
        let (mut graph, mut model, mut stored) = (Graph::default(), HashMap::new(), HashMap::new());
        for (minion, layer, names) in steps {
            let terms: Terms = names.into_iter().map(|name| (Field::Name, name)).collect();
            let mut delta = Delta::default();
            graph.set(minion, Layer::ALL[layer], &terms, &mut delta);
            stored.extend(delta.made.into_iter().map(|(number, class, text)| (number, (number, class, text.to_string()))));
            stored.retain(|number, _| !delta.freed.contains(number));
            model.insert((minion, layer), terms);
        }
        prop_assert_eq!(stored.len(), graph.term_count());
        let restored = Graph::restore(stored.into_values().collect(), (0..4).map(|minion| graph.numbers(minion)).collect());
        for (graph, layer) in [&graph, &restored].into_iter().flat_map(|graph| Layer::ALL.map(|layer| (graph, layer))) {
            let own = |minion| model.get(&(minion, layer as usize)).cloned().unwrap_or_default();
            let expected = (0..4).filter(|minion| own(*minion).iter().any(|(_, name)| Glob::new(&pattern).matches(name)));
            prop_assert_eq!(graph.find(&[layer], Field::Name, &pattern), expected.collect::<RoaringBitmap>());
            prop_assert!((0..4).all(|minion| graph.of(minion, layer) == own(minion)));
        }
    }
}
