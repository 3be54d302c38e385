//! Work of several steps that goes on whether or not its future is polled, as connecting does.
//!
//! The steps run in a background task. The future owns an `Op`, which holds the loop in the task's
//! place, and which the task fires at its end. So the caller resumes inside the callback of the
//! last step, as if it had polled the steps itself.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use futures::future::FusedFuture;
use nodeloop_executor::observe::attribute;
use nodeloop_executor::source::Op;
use nodeloop_executor::{JoinHandle, spawn_eager};

use super::begun::Begun;
use super::label::Label;
use crate::sys::lock;

/// Dropping it stops the work.
pub struct Eager<T>(Begun<Running<T>>);

struct Running<T> {
    /// `None` once the work has finished or has been detached.
    parts: Option<(Op, JoinHandle<()>)>,
    /// The task has it weakly, so it fires the `Op` only while this future exists.
    output: Arc<Mutex<Option<T>>>,
}

impl<T: Send + 'static> Eager<T> {
    /// Polls `work` now, or with no loop, when the future is first polled.
    pub fn start(Label(kind, site): Label, work: impl Future<Output = T> + Send + 'static) -> Self {
        Eager(Begun::new(move || {
            let (op, output) = (Op::new(kind, site), Arc::new(Mutex::new(None)));
            let (id, slot) = (op.id(), Arc::downgrade(&output));
            id.arm();
            let work = async move {
                let value = work.await;
                if slot.upgrade().map(|slot| *lock(&slot) = Some(value)).is_some() {
                    id.resume();
                }
            };
            let task = attribute(kind.name(), || site.into(), || spawn_eager(work));
            task.set_ref(false);
            Some(Running { parts: Some((op, task)), output })
        }))
    }

    /// Whether the work is under way on this thread's loop.
    pub fn is_running_here(&self) -> bool {
        let Begun::Started(Running { parts: Some((op, _)), .. }) = &self.0 else { return false };
        op.home().is_current()
    }

    /// Lets the work go on with nobody to take its result. `holds` says whether it holds the loop.
    pub fn detach(mut self, holds: bool) {
        if let Begun::Started(running) = &mut self.0 {
            running.parts.take().inspect(|(_, task)| task.set_ref(holds));
        }
    }
}

impl<T> Future for Eager<T> {
    type Output = T;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.0.poll(cx)
    }
}

impl<T> Future for Running<T> {
    type Output = T;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let Running { parts, output } = self.get_mut();
        let (op, _) =
            parts.as_mut().expect("a nodeloop future was polled after it gave its result");
        if lock(output).is_none() {
            ready!(op.poll(cx));
        }
        // The task is ending, further up the stack, and needs no abort.
        *parts = None;
        Poll::Ready(lock(output).take().expect("the task stores its result before it fires the op"))
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        if let Some((_op, task)) = self.parts.take() {
            task.abort();
        }
    }
}

impl<T> FusedFuture for Eager<T> {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}

impl<T> FusedFuture for Running<T> {
    fn is_terminated(&self) -> bool {
        self.parts.is_none()
    }
}
