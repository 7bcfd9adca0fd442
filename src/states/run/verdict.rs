//! What the results of its requisites mean for a state.

use super::graph::Need;
use super::report::Entry;
use super::requisite::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// A requisite has not run yet, or names nothing.
    Unmet,
    Failed,
    /// No `prereq` would change.
    NothingAhead,
    /// `onfail` is not satisfied.
    NothingFailed,
    /// `onchanges` is not satisfied.
    NothingChanged,
    /// Run, and a watched state has changed.
    Watched,
    Run,
}

/// Whether any requisite of a sort came out each way.
#[derive(Default)]
struct Seen {
    broken: bool,
    watched: bool,
    ahead: bool,
    not_ahead: bool,
    changed: bool,
    not_changed: bool,
    not_failed: bool,
}

/// `result_of` gives the dry run for a `prereq`, and the real result for any other kind.
pub fn judge<'a>(needs: &[Need], result_of: impl Fn(Kind, usize) -> Option<&'a Entry>) -> Verdict {
    let mut seen = Seen::default();
    for group in needs.chunk_by(|a, b| a.kind == b.kind) {
        let kind = group[0].kind;
        // `met` is a requisite that holds because of a state that really ran.
        let (mut met, mut missed) = (false, false);
        if group.iter().any(Need::is_lost) {
            return Verdict::Unmet;
        }
        for &target in group.iter().flat_map(Need::targets) {
            let Some(entry) = result_of(kind, target) else { return Verdict::Unmet };
            let (result, changes) = (entry.outcome.result, !entry.outcome.changes.is_empty());
            match kind.base() {
                Kind::Onfail if result == Some(true) => missed = true,
                Kind::Onfail => met |= entry.ran,
                Kind::Onchanges if changes && result != Some(false) => seen.changed = true,
                Kind::Onchanges => seen.not_changed = true,
                _ if result == Some(false) => missed = true,
                Kind::Watch if changes => (met, seen.watched) = (true, true),
                Kind::Prereq if result.is_none() => seen.ahead = true,
                Kind::Prereq => seen.not_ahead = true,
                _ => met |= entry.ran,
            }
        }
        let one_will_do = matches!(kind, Kind::RequireAny | Kind::WatchAny | Kind::Onfail | Kind::OnfailAny);
        if missed && !(met && one_will_do) {
            *(if kind.base() == Kind::Onfail { &mut seen.not_failed } else { &mut seen.broken }) = true;
        }
    }
    match seen {
        Seen { broken: true, .. } => Verdict::Failed,
        // A `prereq` that mixes both answers runs the state, whatever its other conditions say.
        Seen { not_ahead: true, ahead: true, .. } => Verdict::Run,
        Seen { not_ahead: true, .. } => Verdict::NothingAhead,
        Seen { not_failed: true, changed: false, .. } => Verdict::NothingFailed,
        Seen { not_changed: true, changed: false, .. } => Verdict::NothingChanged,
        Seen { watched: true, .. } => Verdict::Watched,
        Seen { not_failed: true, .. } => Verdict::NothingFailed,
        _ => Verdict::Run,
    }
}
