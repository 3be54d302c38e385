//! Setting and clearing a timer, and the timers phase.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::time::Duration;

use nodeloop_executor::source::{self, OpId, Pass, Source};
use nodeloop_executor::{Compat, Instant, Phase};

use crate::delay::{Delay, next_millisecond};
use crate::lists::Lists;

/// This thread's timers.
struct Timers {
    /// The timers phase has been added to the loop, which happens with its first timer.
    installed: bool,
    /// The loop follows Node 10.
    node10: bool,
    lists: Lists,
    /// When the next pass is due. Node keeps one libuv timer for this, and does not move it when a timer is
    /// cleared. So a cleared timer still wakes the loop, here too.
    wake: Option<Duration>,
    /// The latest reading of the clock.
    latest: Duration,
    /// The delay of the timer whose callback is running.
    firing: Option<Delay>,
    /// That timer is an interval, and has been reset. So the pass must not set it again.
    was_reset: bool,
    /// The cached result of `Lists::last_in_millisecond`, which poll asks for before each sleep.
    group_end: Option<Duration>,
    /// The timers phase is running.
    in_pass: bool,
    /// The lists of `sleep_until`s that were called during this pass, and are due already. They wait for
    /// the next pass, or a loop of such calls could starve everything else.
    overdue: Vec<u32>,
}

thread_local! {
    // It has no destructor, because `process::exit` inside a callback runs thread-local destructors, and
    // must not drop what is in use. `close` frees the contents.
    static TIMERS: ManuallyDrop<RefCell<Timers>> =
        const { ManuallyDrop::new(RefCell::new(Timers::new())) };
}

#[inline(always)]
fn with<R>(f: impl FnOnce(&mut Timers) -> R) -> R {
    // `LocalKey::with` is not inlined around a large closure, which makes a timer a tenth slower.
    let timers = TIMERS.with(|timers| std::ptr::from_ref::<RefCell<Timers>>(timers));
    // SAFETY: the value is this thread's, and lives until the thread ends, which is not during `f`.
    f(&mut unsafe { &*timers }.borrow_mut())
}

/// Starts a timer now, or starts it afresh. The caller arms it.
#[inline]
pub(crate) fn set(id: OpId, delay: Delay) {
    let now = source::clock();
    with(|timers| {
        if !timers.installed {
            timers.install();
        }
        timers.latest = now;
        timers.append(id, delay, delay.after(now));
    });
}

/// Starts a timer that is due exactly at `deadline`. The caller arms it.
#[inline]
pub(crate) fn set_exact(id: OpId, deadline: Instant) {
    if source::has_chooser() {
        // The explorer may let time pass at each reading of the clock, and its stored tokens expect one
        // for every timer that is set.
        read_clock();
    }
    let deadline = source::time_of(deadline);
    with(|timers| {
        if !timers.installed {
            timers.install();
        }
        let list = timers.append(id, Delay::EXACT, deadline);
        if let Some(list) = list.filter(|_| timers.in_pass && deadline <= timers.latest) {
            timers.lists.postpone(list, Duration::MAX);
            timers.overdue.push(list);
        }
        timers.group_end = timers.group_end.filter(|end| *end <= deadline);
    });
}

/// Takes a timer out of its list: Node's `unenroll`.
pub(crate) fn cancel(id: OpId) {
    let referenced = id.has_ref();
    with(|timers| {
        // A timer in no list is the one that is running.
        let list = timers.lists.unlink(id).or_else(|| timers.lists.find(timers.firing?));
        // Node keeps an unreferenced timer's list until it expires, and that shows in the order.
        if let Some(list) =
            list.filter(|it| referenced || timers.lists.delay_of(*it) == Delay::EXACT)
        {
            timers.lists.delete_if_empty(list);
        }
    });
}

/// Takes an awaited timer out of its list, before it is set afresh.
pub(crate) fn withdraw(id: OpId) {
    if !id.is_armed() {
        return;
    }
    with(|timers| match timers.lists.unlink(id) {
        Some(list) => timers.lists.delete_if_empty(list),
        // Only an interval whose tick is running is armed, but in no list.
        None => timers.was_reset = true,
    });
}

impl Timers {
    const fn new() -> Self {
        Timers {
            installed: false,
            node10: false,
            lists: Lists::new(),
            wake: None,
            latest: Duration::ZERO,
            firing: None,
            was_reset: false,
            group_end: None,
            in_pass: false,
            overdue: Vec::new(),
        }
    }

    #[cold]
    fn install(&mut self) {
        self.installed = true;
        self.node10 = source::compat() == Compat::Node10;
        source::install(Rc::new(TimersPhase));
    }

    #[inline(always)]
    fn append(&mut self, id: OpId, delay: Delay, deadline: Duration) -> Option<u32> {
        let made = self.lists.append(id, delay, deadline);
        if made.is_some() && self.wake.is_none_or(|wake| deadline < wake) {
            self.wake = Some(deadline);
        }
        if self.group_end.is_some_and(|end| end < deadline && deadline < next_millisecond(end)) {
            self.group_end = None;
        }
        made
    }

    /// Begins to run the first list, if it has expired by `now`.
    fn start_list(&mut self, now: Duration) -> bool {
        let first = self.lists.first().filter(|(_, expiry)| *expiry <= now);
        self.lists.running = first.map(|(list, _)| list);
        first.is_some()
    }

    /// The running list's first timer, if it is due.
    #[inline]
    fn due(&self, now: Duration) -> Option<(OpId, Duration)> {
        self.lists.head(self.lists.running?).filter(|(_, deadline)| *deadline <= now)
    }

    #[inline]
    fn take_due(&mut self, now: Duration) -> Option<(OpId, Duration, Delay)> {
        let (id, deadline) = self.due(now)?;
        let list = self.lists.unlink(id)?;
        (self.firing, self.was_reset) = (Some(self.lists.delay_of(list)), false);
        Some((id, deadline, self.firing?))
    }

    /// Deletes the running list if it is empty, and otherwise gives it the deadline of its first timer.
    fn finish_list(&mut self) {
        let Some(list) = self.lists.running.take() else { return };
        match self.lists.head(list) {
            None => self.lists.delete_if_empty(list),
            Some((_, deadline)) if self.node10 => {
                self.latest = source::clock();
                let overdue = deadline <= self.latest;
                self.lists
                    .postpone(list, if overdue { next_millisecond(self.latest) } else { deadline });
            }
            Some((_, deadline)) => self.lists.postpone(list, deadline),
        }
    }

    /// Ends the pass that began at `now`, and sets when the next is due.
    ///
    /// If a list became due during the pass, Node's `RunTimers` waits 1 ms for it. Node counts in whole
    /// milliseconds, so that can only happen if a new millisecond began during the pass.
    fn schedule_wake(&mut self, now: Duration) {
        let slow = next_millisecond(now) <= self.latest;
        self.group_end = None;
        self.in_pass = false;
        for list in std::mem::take(&mut self.overdue) {
            if let Some(deadline) = self.lists.exact_deadline(list) {
                self.lists.postpone(list, deadline);
            }
        }
        self.wake = self.lists.first().map(|(list, expiry)| {
            let waits = slow && expiry <= self.latest && self.lists.delay_of(list) != Delay::EXACT;
            if waits { next_millisecond(self.latest) } else { expiry }
        });
    }
}

fn read_clock() -> Duration {
    let now = source::clock();
    with(|timers| timers.latest = now);
    now
}

struct TimersPhase;

impl Source for TimersPhase {
    fn phase(&self) -> Phase {
        Phase::Timers
    }

    fn acts_alone(&self) -> bool {
        false
    }

    fn deadline(&self) -> Option<Duration> {
        with(|timers| if timers.node10 { Some(timers.lists.first()?.1) } else { timers.wake })
    }

    /// Timers of one millisecond fire in one pass in Node, so they must not be split apart here.
    fn sleep_until(&self, deadline: Duration) -> Duration {
        with(|timers| {
            let known =
                timers.group_end.filter(|end| (deadline..next_millisecond(deadline)).contains(end));
            *timers
                .group_end
                .insert(known.unwrap_or_else(|| timers.lists.last_in_millisecond(deadline)))
        })
    }

    /// Node's `processTimers`.
    fn run(&self, pass: &Pass<'_>) {
        let now = pass.now();
        let node10 = with(|timers| {
            (timers.latest, timers.in_pass) = (now, true);
            timers.node10
        });
        // A timer has thrown, and so one drain is skipped: see `run_list`.
        let mut afresh = false;
        while with(|timers| timers.start_list(if node10 { timers.latest } else { now })) {
            if node10 {
                run_list(pass, read_clock(), true);
                pass.drain();
            } else {
                if !afresh {
                    pass.drain();
                }
                afresh = run_list(pass, now, false);
            }
        }
        with(|timers| timers.schedule_wake(now));
    }

    fn shrink(&self) {
        with(|timers| timers.lists.shrink());
    }

    fn close(&self) {
        with(|timers| *timers = Timers::new());
    }
}

/// Fires the due timers of the running list: Node's `listOnTimeout`. An interval is set again after its
/// callback, but before that callback's ticks and microtasks.
///
/// After an exception Node starts the pass afresh, and so skips the next drain. That is usually one in
/// this function. But if the timer that threw had deleted its list, it is the caller's drain before the
/// next list, and then this returns true.
fn run_list(pass: &Pass<'_>, now: Duration, node10: bool) -> bool {
    let mut threw = false;
    while let Some((id, deadline, delay)) = with(|timers| timers.take_due(now)) {
        // An interval counts from the start of its callback, so it drifts and never catches up.
        let restart = id.repeats().then(read_clock);
        let fired = pass.fire_timer(id, deadline);
        if let Some(start) = restart.filter(|_| fired.waiting) {
            if node10 {
                read_clock();
            }
            with(|timers| {
                if !timers.was_reset {
                    timers.append(id, delay, delay.after(start));
                }
            });
        }
        threw = fired.threw;
        if !node10 && !threw && with(|timers| timers.due(now).is_some()) {
            pass.drain();
        }
    }
    with(|timers| {
        let deleted = timers.lists.running.is_none();
        timers.finish_list();
        threw && deleted
    })
}
