//! The count of a server's open sockets, and its cap.
//!
//! It is atomic because an upgraded socket can be dropped on any thread, and because a cluster
//! accepts on one thread for the servers of others.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll};

use futures::task::AtomicWaker;

/// Places for sockets. There are none until [`set_cap`](Self::set_cap) is called.
#[derive(Debug, Default)]
pub struct Capacity {
    cap: AtomicUsize,
    taken: AtomicUsize,
    /// The task that accepts, while it waits for a free place.
    acceptor: AtomicWaker,
}

/// One socket's place, which is free again when this is dropped.
#[derive(Debug)]
pub struct Place(Arc<Capacity>);

impl Capacity {
    pub fn set_cap(&self, cap: usize) {
        self.cap.store(cap, SeqCst);
        self.acceptor.wake();
    }

    pub fn taken(&self) -> usize {
        self.taken.load(SeqCst)
    }

    /// Ready while a place is free. Only one task takes places, so it stays free until that does.
    pub fn poll_free(&self, cx: &mut Context<'_>) -> Poll<()> {
        let is_free = || self.taken() < self.cap.load(SeqCst);
        if !is_free() {
            self.acceptor.register(cx.waker());
        }
        // Another thread may have freed one just before the waker was there.
        if is_free() { Poll::Ready(()) } else { Poll::Pending }
    }

    pub fn take(self: &Arc<Self>) -> Place {
        self.taken.fetch_add(1, SeqCst);
        Place(Arc::clone(self))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, SeqCst);
        self.0.acceptor.wake();
    }
}
