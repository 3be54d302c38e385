//! Asking a loop, from another thread, why it is still running.

use std::fmt;
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::describe;
use crate::observe::{Callback, Event, Observer, add_observer};
use crate::source::LoopId;
use crate::{ActiveResources, Remote, active_resources};

/// Calls [`active_resources`] for another thread, such as a watchdog. It does not hold the loop.
///
/// ```
/// use nodeloop::{KeepAlive, diagnostics::Inspector};
/// use std::time::Duration;
///
/// let watchdog = nodeloop::block_on(async {
///     let (inspector, forgotten) = (Inspector::new(), KeepAlive::new());
///     std::thread::spawn(move || {
///         let answer = inspector.active_resources(Duration::from_secs(60));
///         drop(forgotten);
///         answer
///     })
/// });
/// assert_eq!(watchdog.join().unwrap().unwrap().holding[0].kind, "KeepAlive");
/// ```
#[doc(alias = "why-is-node-running")]
#[derive(Clone, Debug)]
pub struct Inspector {
    remote: Remote,
    home: Option<LoopId>,
    running: Running,
}

/// The callback that is running, or else the latest of a drain that has not ended.
#[derive(Clone, Debug, Default)]
struct Running(Arc<Mutex<Option<Callback>>>);

impl Running {
    fn lock(&self) -> MutexGuard<'_, Option<Callback>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Running {
    fn event(&self, _: Duration, event: Event<'_>) {
        match event {
            Event::Begin(callback) => *self.lock() = Some(callback.clone()),
            Event::End { callback, .. } if callback.in_drain => {}
            Event::End { .. } | Event::Phase(_) => *self.lock() = None,
            _ => {}
        }
    }
}

impl Inspector {
    /// An inspector of this thread's loop. It costs the loop nothing until it is asked.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn new() -> Self {
        let (remote, home) = (Remote::unreferenced(), LoopId::current());
        Inspector { remote, home, running: Running::default() }
    }

    /// As [`new`](Self::new), but [`InspectError::Blocked`] names the callback, if that began after
    /// this call. For that it observes every callback for the rest of the loop's life.
    #[track_caller]
    pub fn watching() -> Self {
        let inspector = Inspector::new();
        add_observer(Rc::new(inspector.running.clone()));
        inspector
    }

    /// Has the loop list what holds it, in its next poll phase, and blocks for up to `patience`.
    /// On the loop's own thread it answers at once.
    ///
    /// # Errors
    /// If the loop has ended, or does not answer in time.
    pub fn active_resources(&self, patience: Duration) -> Result<ActiveResources, InspectError> {
        if self.home.is_some_and(LoopId::is_current) {
            return Ok(active_resources());
        }
        let (sender, answer) = mpsc::channel();
        // If the loop has ended, this drops the sender.
        let _ = self.remote.post(move || drop(sender.send(active_resources())));
        answer.recv_timeout(patience).map_err(|error| match error {
            RecvTimeoutError::Disconnected => InspectError::Ended,
            RecvTimeoutError::Timeout => {
                InspectError::Blocked(self.running.lock().clone().map(Box::new))
            }
        })
    }
}

impl Default for Inspector {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

/// Why an [`Inspector`] got no answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum InspectError {
    /// The loop has ended.
    Ended,
    /// The loop did not reach its poll phase. [`Inspector::watching`] says what it was running.
    Blocked(Option<Box<Callback>>),
}

impl fmt::Display for InspectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            InspectError::Ended => f.write_str("the loop has ended"),
            InspectError::Blocked(Some(callback)) => {
                write!(f, "the loop did not answer: it is running the {}", describe(callback))
            }
            InspectError::Blocked(None) => f.write_str(
                "the loop did not answer: a callback or endless ticks block it, or its host is not \
                 running it",
            ),
        }
    }
}

impl std::error::Error for InspectError {}
