//! One phase: the ops in its queue, and then its sources.
//!
//! These are inlined at each of their calls in a turn, except in a debug build, which that only makes longer.

use std::marker::PhantomData;
use std::time::Duration;

use crate::base::event::Event;
use crate::base::phase::Phase;
use crate::base::traits::Pass;
use crate::run::drain::drain;
use crate::run::observe::emit;
use crate::run::op::fire;
use crate::run::virtual_time::read_clock;
use crate::state::{Core, OBSERVED};

/// Whether any of `phases` has something to run, or an observer has to hear of it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_needed(core: &Core, phases: &[Phase]) -> bool {
    core.phases.has_work(phases) || core.is(OBSERVED)
}

/// Runs the phase. One that has nothing to run is skipped unless there is an observer, and then this returns false.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn run(core: &Core, phase: Phase) -> bool {
    let is_needed = is_needed(core, &[phase]);
    if is_needed {
        enter(core, phase);
        run_work(core, phase);
    }
    is_needed
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn enter(core: &Core, phase: Phase) {
    core.phase.set(phase);
    emit(core, || Event::Phase(phase));
}

/// Runs what was queued before the phase began, and then the sources that are due.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn run_work(core: &Core, phase: Phase) {
    if core.phases.has_queued(phase) {
        run_queue(core, phase);
    }
    if core.phases.has_sources(phase) {
        run_sources(core, phase);
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn run_queue(core: &Core, phase: Phase) {
    let is_check = phase == Phase::Check;
    // After an exception Node calls `processImmediate` afresh. That skips the drain before the next
    // immediate, and if there is none, goes on to those that were set meanwhile.
    let mut afresh = false;
    loop {
        for left in (0..core.phases.begin_pass(phase)).rev() {
            let Some(id) = core.phases.pop(phase) else { break };
            let cleared = afresh && !core.ops.is_armed(id);
            afresh = (fire(core, id).threw && is_check) || cleared;
            // Node 10 drains only after the last immediate.
            if !afresh && (left == 0 || !(is_check && core.is_node10())) {
                drain(core);
            }
        }
        if !afresh || !core.phases.has_queued(phase) {
            break;
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn run_sources(core: &Core, phase: Phase) {
    let mut next = 0;
    let may_be_due = |deadline: &Duration| deadline.is_zero() || !core.clock.is_far_from(*deadline);
    while let Some((source, deadline)) = core.phases.next_source(phase, &mut next, may_be_due) {
        let now = (!deadline.is_zero()).then(|| read_clock(core));
        if now.is_some_and(|now| now < deadline) {
            continue;
        }
        source.run(&Pass { now, scope: PhantomData });
        drain(core);
    }
}
