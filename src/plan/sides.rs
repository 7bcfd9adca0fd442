//! Compiles an object from today's files and from the candidate's. Each is rendered only once it is needed.

use std::sync::Arc;

use super::Candidate;
use super::compare::Side;
use crate::inventory::Object;
use crate::salt::compiler::{Compiled, Lane, Renderer, Request, Subject};
use crate::salt::link::Error;
use crate::salt::pillar::Pillar;

/// Today's side and the planned one, or `None` if the edit does not reach the object.
pub(super) async fn of(candidate: &Candidate, object: &Object) -> Result<Option<[Side; 2]>, Error> {
    let (services, identity, request) = (&candidate.services, object.identity(), &Request::default());
    let turn = services.compiler.turn(Lane::Job).await;
    let (subject, today, planned) = (identity.subject(), *turn, turn.planning(&candidate.renders));
    // With the pillar that the object has, most that the edit does not reach need no fresh one.
    let mut states = None;
    if !candidate.has_pillar && services.monitor.desired(object).is_some() {
        states = if_reached([today, planned], subject, &identity.pillar).await?;
        if states.is_none() {
            return Ok(None);
        }
    }
    let old = today.pillar(subject, request).await?.0;
    let new = if candidate.has_pillar { planned.pillar(subject, request).await?.0 } else { old.clone() };
    let states = match states.filter(|_| old == identity.pillar) {
        None if old == new && !new.has_errors() => if_reached([today, planned], subject, &new).await?,
        None => Some([
            today.compile(subject, &old, request).await?,
            planned.compile(subject, &new, request).await?,
        ]),
        known => known,
    };
    drop(turn);
    Ok(states.map(|[before, after]| [(old, before), (new, after)].map(|side| Side::new(services, side))))
}

/// A template that gives other text each time must not pass for an edit.
async fn if_reached(
    [today, planned]: [Renderer<'_>; 2],
    subject: Subject<'_>,
    pillar: &Arc<Pillar>,
) -> Result<Option<[Compiled; 2]>, Error> {
    let request = &Request::default();
    let after = planned.compile(subject, pillar, request).await?;
    if !after.is_recorded && !after.is_touched {
        return Ok(None);
    }
    let before = today.compile(subject, pillar, request).await?;
    let is_same = before.is_recorded && after.is_recorded && before.low == after.low;
    Ok((!is_same).then_some([before, after]))
}
