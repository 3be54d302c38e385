//! The error of a write or another change, which must not pass in silence.
//!
//! | What becomes of a [`Failure`] | Who hears of it |
//! |---|---|
//! | A call returns it | The caller |
//! | It is dropped, after its future was polled | Nobody: giving up was the caller's choice |
//! | It is dropped otherwise | Its loop, as an uncaught panic. With no loop left, the dropping thread panics |
//! | None of these, by the time that the process exits | stderr, and the exit code is 101 |

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, thread};

use nodeloop_executor::source::{self, LoopId};

use super::label::Label;
use super::unheard::{Record, Unheard};
use crate::sys::exit::is_exiting_here;
use crate::sys::file::FileId;

thread_local!(static IS_POOL_THREAD: Cell<bool> = const { Cell::new(false) });

/// Notes that no user's code is up this thread's stack, so that a panic here would reach nobody.
pub fn mark_pool_thread() {
    IS_POOL_THREAD.set(true);
}

/// Whether a future has been polled, shared with the work that may fail.
#[derive(Clone, Default)]
pub struct Polled(Arc<AtomicBool>);

impl Polled {
    pub fn set(&self) {
        self.0.store(true, Ordering::Release);
    }

    pub fn get(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// Whose call it would be if the work failed. It is made at the call, on the caller's thread.
pub struct Blame {
    label: Label,
    home: Option<LoopId>,
    /// `None` if the failure has to be heard even by a caller who gives up.
    polled: Option<Polled>,
}

impl Blame {
    pub fn new(label: Label, polled: Option<Polled>) -> Self {
        Blame { label, home: LoopId::current(), polled }
    }

    /// The failure of this call. `damaged` is the file that it has left incomplete, if any.
    pub fn fail(self, error: io::Error, damaged: Option<FileId>) -> Failure {
        self.fail_with_cure("`.await` it", error, damaged)
    }

    /// As [`fail`](Self::fail), with other words for how the caller could have heard of it.
    pub fn fail_with_cure(self, cure: &str, error: io::Error, damaged: Option<FileId>) -> Failure {
        let Label(kind, site) = self.label;
        let message = format!(
            "`{}` at {site} failed, and nobody waited: {error}; {cure} to handle its error",
            kind.name()
        );
        let waived = self.polled.clone().map(|polled| polled.0);
        let record = Record { message: message.clone(), kind: error.kind(), damaged, waived };
        Failure(Some(Box::new(Details {
            error,
            message,
            blame: self,
            entry: Unheard::add(record),
        })))
    }
}

/// An error that somebody has to hear of. It is `None` once somebody has.
pub struct Failure(Option<Box<Details>>);

struct Details {
    error: io::Error,
    message: String,
    blame: Blame,
    entry: Unheard,
}

impl Failure {
    pub fn into_error(mut self) -> io::Error {
        self.0.take().expect("only this and `drop` take it").error
    }
}

impl Drop for Failure {
    fn drop(&mut self) {
        let Some(details) = self.0.take() else { return };
        let Details { message, blame, entry, .. } = *details;
        if blame.polled.is_some_and(|polled| polled.get()) {
            return;
        }
        match blame.home.filter(|home| !home.has_ended()) {
            // Nobody can be told now, so the entry stays for the exit to report.
            _ if thread::panicking() || is_exiting_here() => mem::forget(entry),
            None if IS_POOL_THREAD.get() => mem::forget(entry),
            None => panic!("{message}"),
            Some(home) => home.throw(source::uncaught_error_with(format_args!("{message}"), entry)),
        }
    }
}
