//! Watching the loop: every turn, phase and callback. With no observer, each costs one branch.
//!
//! ```
//! use nodeloop::observe::{Event, Observer, add_observer};
//! use nodeloop::testing::Log;
//!
//! struct Names(Log);
//!
//! impl Observer for Names {
//!     fn event(&self, _now: std::time::Duration, event: Event<'_>) {
//!         if let Event::Begin(callback) = event {
//!             self.0.push(format!("{} in {}", callback.kind, callback.phase));
//!         }
//!     }
//! }
//!
//! let seen = Log::record(async |log| {
//!     add_observer(std::rc::Rc::new(Names(log)));
//!     nodeloop::set_immediate(|| nodeloop::queue_tick(|| {}));
//! });
//! assert_eq!(seen, ["set_immediate in check", "tick in check"]);
//! ```

use std::rc::Rc;

pub use crate::base::event::{Callback, Event, Moment, Observer};
pub use crate::base::site::Site;
use crate::run::observe::callback_renamed;
use crate::state::{OBSERVED, current, loop_for};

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

/// This moment, if there is an observer, for [`DrainHook::job_queued`](crate::host::DrainHook::job_queued).
pub fn moment() -> Option<Moment> {
    let core = current();
    core.is(OBSERVED).then(|| core.observers.moment(&core.clock))
}

/// Has observers see the running callback as `kind`, made at `site`. It is for an engine that knows
/// what a job is only once that has begun.
pub fn rename(kind: &'static str, site: Site) {
    if current().is(OBSERVED) {
        callback_renamed(current(), kind, site);
    }
}

/// Has observers see what `schedule` schedules as `kind`, made at `site`.
///
/// It is for code that schedules on behalf of other code, as a promise or a script host does.
/// `site` is called only if there is an observer, and then `active_resources` uses both too.
#[inline(always)]
pub fn attribute<R>(
    kind: &'static str,
    site: impl FnOnce() -> Site,
    schedule: impl FnOnce() -> R,
) -> R {
    struct Restore(Option<(&'static str, Site)>);

    impl Drop for Restore {
        fn drop(&mut self) {
            current().observers.replace_label(self.0.take());
        }
    }

    let label = current().is(OBSERVED).then(|| (kind, site()));
    let _restore = label.map(|label| Restore(current().observers.replace_label(Some(label))));
    schedule()
}
