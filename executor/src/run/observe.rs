//! Telling the observers.

use std::time::Duration;

use crate::base::event::{Callback, Event, Moment};
use crate::base::site::Site;
use crate::run::guard::guarded;
use crate::state::observers::{Origin, Trigger};
use crate::state::ring::DrainQueue;
use crate::state::{Core, OBSERVED};

#[inline(always)]
pub(crate) fn emit<'a>(core: &Core, event: impl FnOnce() -> Event<'a>) {
    if core.is(OBSERVED) {
        tell_now(core, event());
    }
}

#[cold]
fn tell_now(core: &Core, event: Event<'_>) {
    tell(core, core.clock.elapsed(), event);
}

#[cold]
fn tell(core: &Core, now: Duration, event: Event<'_>) {
    core.observers.each().for_each(|observer| guarded(core, || observer.event(now, event)));
}

/// Names each task that is unfinished.
pub(crate) fn emit_abandoned(core: &Core) {
    if core.is(OBSERVED) {
        for task in <[_; 2]>::from(core.tasks.list(false)).concat() {
            emit(core, || Event::Abandoned(&task));
        }
    }
}

/// The origin of what was scheduled before there was an observer, or not by the loop at all.
fn unknown_origin(core: &Core, trigger: Trigger, at: Duration) -> Origin {
    let (kind, site, moment) = match trigger {
        Trigger::Item(queue, _) => (queue.name(), None, None),
        Trigger::Op(id) => {
            core.ops.with(id, |entry| (entry.kind.name, Some(entry.site.into()), None))
        }
        Trigger::EngineJob(site, queued) => ("job", site, queued),
        Trigger::Foreign(kind, site) => (kind, site, None),
    };
    Origin { kind, site, moment: moment.unwrap_or(Moment { callback: None, at }), due: None }
}

pub(crate) fn callback_begins(core: &Core, trigger: Trigger) {
    let (observers, began) = (&core.observers, core.clock.elapsed());
    let Origin { kind, site, moment, due } =
        observers.forget(&trigger).unwrap_or_else(|| unknown_origin(core, trigger.clone(), began));
    let number = observers.next_number();
    let in_drain = matches!(trigger, Trigger::Item(..) | Trigger::EngineJob(..));
    let is_tick = matches!(trigger, Trigger::Item(DrainQueue::Tick, _));
    if let Trigger::Op(_) = trigger {
        // If it fires again, as an interval does, this run is what scheduled that one.
        let moment = Moment { callback: Some(number), at: began };
        observers.set_origin(&trigger, Origin { kind, site: site.clone(), moment, due: None });
    }
    let (phase, parent, waited) =
        (core.phase.get(), moment.callback, began.saturating_sub(moment.at));
    let callback =
        Callback { number, kind, site, parent, phase, in_drain, is_tick, began, waited, due };
    tell(core, began, Event::Begin(&callback));
    observers.push_running(callback);
}

pub(crate) fn callback_renamed(core: &Core, kind: &'static str, site: Site) {
    if let Some(callback) = core.observers.pop_running() {
        let callback = Callback { kind, site: Some(site), ..callback };
        tell_now(core, Event::Renamed(&callback));
        core.observers.push_running(callback);
    }
}

pub(crate) fn callback_ends(core: &Core, threw: bool) {
    if let Some(callback) = core.observers.pop_running() {
        let now = core.clock.elapsed();
        tell(core, now, Event::End { callback: &callback, ran: now - callback.began, threw });
    }
}
