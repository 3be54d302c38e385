//! Watching the loop: every turn, phase and callback. With no observer, each costs one branch.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use crate::jobs::Lane;
use crate::op::OpId;
use crate::phase::Phase;
use crate::resources::Resource;
use crate::state::{Core, OBSERVED, here, loop_for};

pub(crate) type Location = &'static std::panic::Location<'static>;

/// A line of Rust, or of a hosted script.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The file's path.
    pub file: Cow<'static, str>,
    /// The line, counted from 1.
    pub line: u32,
}

impl From<Location> for Site {
    fn from(location: Location) -> Self {
        Site { file: location.file().into(), line: location.line() }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One run of a callback, or one poll of a task. Times count from the loop's start, on its clock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Callback {
    /// Counts callbacks from 1.
    pub number: u64,
    /// What it is, such as `sleep`, `tick` or `spawn`.
    pub kind: &'static str,
    /// The line that scheduled it; for a woken task, the line that spawned that.
    pub site: Option<Site>,
    /// The number of the callback that scheduled it.
    pub parent: Option<u64>,
    /// The phase that it runs in.
    pub phase: Phase,
    /// Whether it is a tick, a microtask or an engine's job, and so part of a drain.
    pub in_drain: bool,
    /// When it began.
    pub began: Duration,
    /// How long before that it was scheduled.
    pub waited: Duration,
}

/// What an [`Observer`] is told.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A turn begins.
    Turn,
    /// A phase begins, whether or not it has anything to run.
    Phase(Phase),
    /// The poll phase begins to wait in real time.
    Sleep,
    /// That wait is over.
    Wake,
    /// A callback is about to run.
    Begin(&'a Callback),
    /// It has returned.
    End {
        /// The callback.
        callback: &'a Callback,
        /// How long it ran.
        ran: Duration,
        /// Whether it left an uncaught panic.
        threw: bool,
    },
    /// The loop is ending, and this task is unfinished.
    Abandoned(&'a Resource),
    /// The last event: the loop has ended with this exit code, and the process may be about to.
    Exit(i32),
}

/// Hears what the loop does. A panic in it is an uncaught panic.
pub trait Observer {
    /// Called on the loop's thread; `now` counts from the loop's start, on its clock.
    fn event(&self, now: Duration, event: Event<'_>);
}

/// Adds an observer for the rest of this loop's life. It does not hold the loop.
///
/// What was scheduled earlier is reported without its parent, and a tick without its line too.
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn add_observer(observer: Rc<dyn Observer>) {
    loop_for("add_observer").add_observer(observer);
}

/// Has observers see what `schedule` schedules as `kind`, made at `site`.
///
/// It is for code that schedules on behalf of other code, as a promise or a script host does.
/// `site` is called only if there is an observer.
#[inline]
pub fn attribute<R>(
    kind: &'static str,
    site: impl FnOnce() -> Site,
    schedule: impl FnOnce() -> R,
) -> R {
    struct Restore(Option<(&'static str, Site)>);

    impl Drop for Restore {
        fn drop(&mut self) {
            here().observers.label.replace(self.0.take());
        }
    }

    let label = here().is(OBSERVED).then(|| (kind, site()));
    let _restore = label.map(|label| Restore(here().observers.label.replace(Some(label))));
    schedule()
}

/// What a callback comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Entry {
    Job(Lane, u64),
    Op(OpId),
    /// Something that was never in one of the loop's queues.
    Foreign(&'static str, Option<Site>),
}

struct Origin {
    kind: &'static str,
    site: Option<Site>,
    parent: Option<u64>,
    at: Duration,
}

pub(crate) struct Observers {
    list: RefCell<Vec<Rc<dyn Observer>>>,
    /// Kept here, so that queue entries stay small when nobody watches.
    origins: RefCell<Option<HashMap<Entry, Origin>>>,
    /// The callbacks that are running. There are two only when `exit` runs its hooks.
    running: RefCell<Vec<Callback>>,
    label: RefCell<Option<(&'static str, Site)>>,
    count: Cell<u64>,
}

impl Observers {
    pub const fn new() -> Self {
        Observers {
            list: RefCell::new(Vec::new()),
            origins: RefCell::new(None),
            running: RefCell::new(Vec::new()),
            label: RefCell::new(None),
            count: Cell::new(0),
        }
    }

    /// Empties everything, and hands over the observers.
    pub fn reset(&self) -> Vec<Rc<dyn Observer>> {
        self.origins.take();
        self.running.take();
        self.count.set(0);
        self.list.take()
    }
}

impl Core {
    pub(crate) fn add_observer(&self, observer: Rc<dyn Observer>) {
        self.observers.list.borrow_mut().push(observer);
        self.set(OBSERVED, true);
    }

    #[inline(always)]
    pub(crate) fn emit<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.is(OBSERVED) {
            self.tell_now(event());
        }
    }

    #[cold]
    fn tell_now(&self, event: Event<'_>) {
        self.tell(self.clock.elapsed(), event);
    }

    #[cold]
    fn tell(&self, now: Duration, event: Event<'_>) {
        let each = (0..).map_while(|index: usize| self.observers.list.borrow().get(index).cloned());
        each.for_each(|observer| self.guarded(|| observer.event(now, event)));
    }

    pub(crate) fn emit_abandoned(&self) {
        if self.is(OBSERVED) {
            for task in [self.list_tasks(true), self.list_tasks(false)].concat() {
                self.emit(|| Event::Abandoned(&task));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn scheduled(
        &self,
        entry: impl FnOnce() -> Entry,
        kind: &'static str,
        site: Location,
    ) {
        if self.is(OBSERVED) {
            self.remember(entry(), kind, site);
        }
    }

    #[cold]
    fn remember(&self, entry: Entry, kind: &'static str, site: Location) {
        let observers = &self.observers;
        let mut origins = observers.origins.borrow_mut();
        let origins = origins.get_or_insert_default();
        // An entry that is armed again keeps the name that it was given.
        let (kind, site) = match (origins.remove(&entry), observers.label.borrow().clone()) {
            (Some(origin), _) => (origin.kind, origin.site),
            (None, Some((kind, site))) => (kind, Some(site)),
            (None, None) => (kind, Some(site.into())),
        };
        let parent = observers.running.borrow().last().map(|callback| callback.number);
        origins.insert(entry, Origin { kind, site, parent, at: self.clock.elapsed() });
    }

    #[inline(always)]
    pub(crate) fn unscheduled(&self, entry: impl FnOnce() -> Entry) {
        if self.is(OBSERVED) {
            self.forget(&entry());
        }
    }

    #[cold]
    fn forget(&self, entry: &Entry) -> Option<Origin> {
        self.observers.origins.borrow_mut().as_mut()?.remove(entry)
    }

    pub(crate) fn callback_begins(&self, entry: Entry) {
        let observers = &self.observers;
        let began = self.clock.elapsed();
        let unknown = |kind, site| Origin { kind, site, parent: None, at: began };
        let Origin { kind, site, parent, at } =
            self.forget(&entry).unwrap_or_else(|| match &entry {
                Entry::Job(Lane::Tick, _) => unknown("tick", None),
                Entry::Job(Lane::Microtask, _) => unknown("microtask", None),
                Entry::Foreign(kind, site) => unknown(kind, site.clone()),
                Entry::Op(id) => {
                    let mut ops = self.ops.borrow_mut();
                    let record = ops.get(*id);
                    unknown(record.kind.name, Some(record.site.into()))
                }
            });
        let number = observers.count.get() + 1;
        observers.count.set(number);
        let in_drain = matches!(entry, Entry::Job(..) | Entry::Foreign("job", _));
        if let Entry::Op(_) = entry {
            // If it fires again, as an interval does, this run is what scheduled that one.
            let next = Origin { kind, site: site.clone(), parent: Some(number), at: began };
            observers.origins.borrow_mut().get_or_insert_default().insert(entry, next);
        }
        let (phase, waited) = (self.phase.get(), began - at);
        let callback = Callback { number, kind, site, parent, phase, in_drain, began, waited };
        self.tell(began, Event::Begin(&callback));
        observers.running.borrow_mut().push(callback);
    }

    pub(crate) fn callback_ends(&self, threw: bool) {
        let callback = self.observers.running.borrow_mut().pop();
        if let Some(callback) = callback {
            let now = self.clock.elapsed();
            self.tell(now, Event::End { callback: &callback, ran: now - callback.began, threw });
        }
    }
}
