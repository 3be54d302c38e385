//! Naming the callback that blocked the loop.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::describe;
use crate::observe::{Callback, Event, Observer, add_observer};

/// A callback that ran for too long. Its `Display` names the line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SlowCallback {
    /// The callback. For a task, its site is that of the timer or I/O after which it blocked, or
    /// where it was spawned if another crate's future woke it.
    pub callback: Callback,
    /// How long it ran.
    pub ran: Duration,
}

impl fmt::Display for SlowCallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (culprit, phase) = (describe(&self.callback), self.callback.phase);
        write!(f, "{culprit} blocked the loop for {:.1?} in the {phase} phase", self.ran)
    }
}

/// Calls `hook` right after each callback or poll of a task that ran for `threshold` or longer.
///
/// It watches those that begin after this call, for the rest of the loop's life, and does not hold
/// the loop. A panic in `hook` is uncaught. Node has no such hook.
///
/// ```
/// use nodeloop::diagnostics::on_slow_callback;
/// use nodeloop::testing::{Log, busy_wait};
/// use std::time::Duration;
///
/// let slow = Log::record(async |log| {
///     on_slow_callback(Duration::from_millis(50), move |slow| log.push(slow.callback.kind));
///     nodeloop::set_immediate(|| busy_wait(Duration::from_millis(80)));
/// });
/// assert_eq!(slow, ["set_immediate"]);
/// ```
///
/// # Panics
/// On a thread with no loop.
#[track_caller]
pub fn on_slow_callback(threshold: Duration, hook: impl FnMut(&SlowCallback) + 'static) {
    add_observer(Rc::new(Stopwatch { threshold, hook: RefCell::new(hook) }));
}

struct Stopwatch<F> {
    threshold: Duration,
    hook: RefCell<F>,
}

impl<F: FnMut(&SlowCallback)> Observer for Stopwatch<F> {
    fn event(&self, _: Duration, event: Event<'_>) {
        match event {
            Event::End { callback, ran, .. } if ran >= self.threshold => {
                // It is borrowed if the hook has called `exit`, and this was an exit hook.
                if let Ok(mut hook) = self.hook.try_borrow_mut() {
                    hook(&SlowCallback { callback: callback.clone(), ran });
                }
            }
            _ => {}
        }
    }
}
