//! A server's tasks, and how they are told to end.
//!
//! A *member* is one such task: a handshake, a connection, or a handler whose client has left.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures::FutureExt;
use slab::Slab;

use super::runtime::spawn_in;
use crate::AsyncContext;
use crate::source::local_waker;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// The server is accepting.
    #[default]
    Open,
    /// Each connection finishes the requests that it has begun.
    Closing,
    /// The server has ended, and leaves its last handlers running.
    Closed,
    /// The server's future was dropped, and so every member is.
    Dropped,
}

/// The list of a server's members, which each of them shares.
#[derive(Default)]
pub struct Roster {
    /// The context in which the server was started, and its members run.
    pub context: AsyncContext,
    stage: Cell<Stage>,
    /// Each member's task, once it has been polled.
    tasks: RefCell<Slab<Option<Waker>>>,
    /// How many of those are connections. The others are handlers whose clients have left.
    connections: Cell<usize>,
    /// Who waits for members to end.
    closer: Cell<Option<Waker>>,
}

/// The server's own handle to its roster. Dropping it drops every member.
pub struct Members(pub Rc<Roster>);

/// Counts one member, however its task ends.
struct Member {
    roster: Rc<Roster>,
    key: usize,
    is_connection: bool,
}

impl Roster {
    pub fn is_closing(&self) -> bool {
        self.stage.get() != Stage::Open
    }

    /// Runs a connection or a handshake. `poll` is told whether the server is closing.
    pub fn add_connection(
        self: &Rc<Self>,
        poll: impl FnMut(&mut Context<'_>, bool) -> Poll<()> + 'static,
    ) {
        self.add(true, poll);
    }

    /// Runs the rest of a handler whose client has left.
    pub fn add_handler(self: &Rc<Self>, mut handler: impl Future + Unpin + 'static) {
        if self.stage.get() != Stage::Dropped {
            self.add(false, move |cx, _| handler.poll_unpin(cx).map(drop));
        }
    }

    fn add(
        self: &Rc<Self>,
        is_connection: bool,
        mut poll: impl FnMut(&mut Context<'_>, bool) -> Poll<()> + 'static,
    ) {
        self.connections.set(self.connections.get() + usize::from(is_connection));
        let key = self.tasks.borrow_mut().insert(None);
        let member = Member { roster: Rc::clone(self), key, is_connection };
        spawn_in(&self.context, async move {
            let Member { roster, key, .. } = &member;
            // A task's own waker never changes.
            let waker = poll_fn(|cx| Poll::Ready(local_waker(cx.waker()))).await;
            roster.tasks.borrow_mut()[*key] = Some(waker);
            // Moved in, so that a connection hands over its handler while it still counts.
            poll_fn(move |cx| match roster.stage.get() {
                Stage::Dropped => Poll::Ready(()),
                stage => poll(cx, stage != Stage::Open),
            })
            .await;
        });
    }

    fn announce(&self, stage: Stage) {
        self.stage.set(stage);
        self.tasks
            .borrow()
            .iter()
            .filter_map(|(_, task)| task.as_ref())
            .for_each(Waker::wake_by_ref);
    }

    async fn until(&self, done: impl Fn() -> bool) {
        poll_fn(|cx| {
            self.closer.set(Some(local_waker(cx.waker())));
            if done() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl Members {
    pub fn new() -> Self {
        Members(Rc::new(Roster { context: AsyncContext::current(), ..Roster::default() }))
    }

    /// Waits for the connections, and then for up to `patience` for the handlers that are left.
    pub async fn close(self, patience: Duration) {
        let roster = &self.0;
        roster.announce(Stage::Closing);
        roster.until(|| roster.connections.get() == 0).await;
        // An HTTP/2 stream learns in a microtask of its own that its connection has gone.
        crate::immediate().await;
        let _ = crate::timeout(patience, roster.until(|| roster.tasks.borrow().is_empty())).await;
        roster.stage.set(Stage::Closed);
    }
}

impl Drop for Members {
    fn drop(&mut self) {
        if self.0.stage.get() != Stage::Closed {
            self.0.announce(Stage::Dropped);
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let roster = &self.roster;
        roster.tasks.borrow_mut().remove(self.key);
        roster.connections.set(roster.connections.get() - usize::from(self.is_connection));
        if let Some(closer) = roster.closer.take() {
            closer.wake();
        }
    }
}
