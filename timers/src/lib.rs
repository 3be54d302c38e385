//! Node's timers, for nodeloop, which re-exports everything here.
//!
//! ```
//! use nodeloop::{set_timeout, sleep, testing::Log};
//! use std::time::Duration;
//!
//! let order = Log::record(async |log| {
//!     set_timeout(Duration::from_secs(2), log.later("callback"));
//!     sleep(Duration::from_secs(1)).await;
//!     log.push("task");
//! });
//! assert_eq!(order, ["task", "callback"]);
//! ```
//!
//! As in Node, timers with the same delay share a *list*, oldest first, and so in the order of their
//! *deadlines*. A list has an *expiry*: the deadline that its first timer had when the list was last
//! looked at. One run of the timers phase is a *pass*. It takes the lists in the order of their expiry,
//! and fires all that is due in one before it starts the next. Programs can see that, which is why one
//! heap of all timers would not do.
//!
//! Each file imports only from those below it:
//!
//! | File | Has |
//! |---|---|
//! | `timeout`, `future`, `callback` | What users call |
//! | `pass` | Setting and clearing a timer, and the timers phase |
//! | `lists` | All the lists, and the timers in them |
//! | `heap`, `index` | Finding a list by its expiry, and by its delay |
//! | `list`, `delay` | One list's record, and the rounding of delays |

mod callback;
mod delay;
mod future;
mod heap;
mod index;
mod list;
mod lists;
mod pass;
mod timeout;

pub use callback::{TimerHandle, set_interval, set_timeout, set_timeout_mut};
pub use delay::js_delay;
pub use future::{Interval, Sleep, Tick, interval, sleep, sleep_until};
pub use timeout::{Elapsed, Timeout, timeout, timeout_at};
