//! A server's open connections, and how they are told to close.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Poll, Waker};

use hyper::rt::Executor as _;
use slab::Slab;

use super::Executor;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Open,
    /// Each connection finishes the requests that it has begun.
    Closing,
    Dropped,
}

#[derive(Default)]
struct Shared {
    stage: Cell<Stage>,
    /// The task of each connection, once it has been polled.
    tasks: RefCell<Slab<Option<Waker>>>,
    /// Who waits for the last one to end.
    closer: Cell<Option<Waker>>,
}

/// Dropping it drops every connection.
#[derive(Default)]
pub struct Connections(Rc<Shared>);

/// Counts one connection, however its task ends.
struct Member(Rc<Shared>, usize);

impl Connections {
    /// Runs `connection` as a task, and calls `wind_down` on it once if the server closes.
    pub fn spawn<F: Future + 'static>(&self, connection: F, wind_down: fn(Pin<&mut F>)) {
        let member = Member(Rc::clone(&self.0), self.0.tasks.borrow_mut().insert(None));
        Executor.execute(async move {
            let Member(shared, key) = &member;
            // A task's own waker never changes.
            let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
            shared.tasks.borrow_mut()[*key] = Some(waker);

            let (mut connection, mut wind_down) = (pin!(connection), Some(wind_down));
            poll_fn(|cx| {
                match shared.stage.get() {
                    Stage::Open => {}
                    Stage::Closing => {
                        wind_down.take().into_iter().for_each(|f| f(connection.as_mut()))
                    }
                    Stage::Dropped => return Poll::Ready(()),
                }
                // An error is the peer's doing or the service's, and concerns this connection only.
                connection.as_mut().poll(cx).map(drop)
            })
            .await;
        });
    }

    pub async fn close(self) {
        self.announce(Stage::Closing);
        poll_fn(|cx| {
            self.0.closer.set(Some(cx.waker().clone()));
            if self.0.tasks.borrow().is_empty() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn announce(&self, stage: Stage) {
        self.0.stage.set(stage);
        self.0
            .tasks
            .borrow()
            .iter()
            .filter_map(|(_, task)| task.as_ref())
            .for_each(Waker::wake_by_ref);
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.announce(Stage::Dropped);
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.0.tasks.borrow_mut().remove(self.1);
        if self.0.tasks.borrow().is_empty() {
            self.0.closer.take().into_iter().for_each(Waker::wake);
        }
    }
}
