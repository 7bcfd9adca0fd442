//! What Salt 3008 settles before it runs anything: the two turns of a `prereq`, and whether the graph is sound.

use super::Chunk;
use super::graph::{Graph, Need, Node};
use super::requisite::{Kind, Reference};

/// The target of a `prereq` is tried dry, and later requires the states that named it.
pub fn link_prereqs(graph: &mut Graph) {
    let mut askers = vec![Vec::new(); graph.nodes.len()];
    for (asker, node) in graph.nodes.iter().enumerate() {
        let prereqs = node.needs.iter().filter(|need| need.kind == Kind::Prereq);
        prereqs.flat_map(Need::targets).for_each(|&target| askers[target].push(asker));
    }
    let mut turns = vec![0; graph.nodes.len()];
    graph.sequence.iter().for_each(|&node| turns[node] += 1);
    for (target, askers) in askers.into_iter().enumerate().filter(|(_, askers)| !askers.is_empty()) {
        let chunk = graph.nodes[target].chunk;
        // A dry run heeds the state's own `prereq` only if Salt met an asker first.
        let chained = askers.iter().any(|&asker| declared_before(graph.nodes[asker].chunk, chunk));
        let heeded = |need: &&Need| {
            need.kind != Kind::Prereq || chained && need.targets().iter().all(|&next| next < target)
        };
        let node = &mut graph.nodes[target];
        node.probe_needs = Some(node.needs.iter().filter(heeded).cloned().collect());
        let reference = Reference { key: None, value: chunk.id() };
        node.needs.insert(0, Need { kind: Kind::Require, reference, found: Some(askers.into()) });
        if turns[target] == 1 {
            graph.sequence.push(target);
        }
    }
}

/// A lowstate does not keep the order of declaration. Includes and `order` are the evidence that is left.
fn declared_before(one: &Chunk, other: &Chunk) -> bool {
    let includes = |outer: &Chunk, inner: &Chunk| inner.included_from().any(|sls| Some(sls) == outer.sls());
    includes(one, other) || !includes(other, one) && one.get("order").as_f64() < other.get("order").as_f64()
}

/// Why nothing may run: requisites that name nothing, or a cycle.
pub fn errors(graph: &Graph) -> Vec<String> {
    graph.nodes.iter().filter_map(missing).chain(cycle(graph)).collect()
}

fn missing(node: &Node) -> Option<String> {
    let need = node.needs.iter().find(|need| need.is_lost())?;
    Some(format!(
        "Referenced state does not exist for requisite [{}: ({}: {})] in state [{}] in SLS [{}]",
        need.kind.keyword(),
        need.reference.scope(),
        need.reference.value,
        node.chunk.name(),
        node.chunk.sls().unwrap_or("None"),
    ))
}

/// Searches the turns: `2 * node` is a state's run, and the next number its dry run.
fn cycle(graph: &Graph) -> Option<String> {
    let before = |turn: usize| {
        let node = &graph.nodes[turn / 2];
        let needs = if turn % 2 == 1 { node.probe_needs.as_deref().unwrap_or_default() } else { &node.needs };
        needs
            .iter()
            .flat_map(|need| need.targets().iter().map(|n| 2 * n + usize::from(need.kind == Kind::Prereq)))
    };
    let turns = 2 * graph.nodes.len();
    let (mut entered, mut cleared) = (vec![false; turns], vec![false; turns]);
    for start in 0..turns {
        entered[start] = true;
        let mut path = vec![(start, before(start))];
        while let Some((turn, rest)) = path.last_mut() {
            match rest.find(|&next| !cleared[next]) {
                None => {
                    cleared[*turn] = true;
                    path.pop();
                }
                Some(next) if entered[next] => {
                    let ring =
                        path.iter().map(|(turn, _)| *turn).skip_while(|&turn| turn != next).chain([next]);
                    let ids: Vec<_> = ring.map(|turn| graph.nodes[turn / 2].chunk.id()).collect();
                    return Some(format!("Recursive requisites were found: {}", ids.join(" waits for ")));
                }
                Some(next) => {
                    entered[next] = true;
                    path.push((next, before(next)));
                }
            }
        }
    }
    None
}
