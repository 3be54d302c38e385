//! How other threads reach a loop, and wake it if it sleeps.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, PoisonError};
use std::task::Waker;

#[cfg(loom)]
use loom::sync::{Mutex, MutexGuard, atomic};
#[cfg(not(loom))]
use std::sync::{Mutex, MutexGuard, atomic};

use atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering, fence};
use concurrent_queue::ConcurrentQueue;

use crate::base::ids::{QueuedWake, TaskKey};
use crate::base::panic::Payload;
use crate::base::site::Caller;
use crate::state::pool_jobs::Done;

/// For each task, how many clones of its waker other threads have made that the loop has not counted.
pub(crate) type Clones = HashMap<TaskKey, i32, BuildHasherDefault<DefaultHasher>>;

pub(crate) enum Message {
    Wake(TaskKey),
    /// A wake that uses up its waker. As two messages, the loop might see only that the waker is gone.
    WakeAndDrop(TaskKey),
    /// A waker was dropped. It is a message, so that it is counted only after any wake that came before.
    Drop(TaskKey),
    /// A wake by tokio, on the loop's own thread. It goes straight to what has arrived.
    Woken(QueuedWake),
    Complete(Done),
    /// A user's callback.
    Post(Box<dyn FnOnce() + Send>, Caller),
    /// Bookkeeping, such as releasing a key.
    Chore(Box<dyn FnOnce() + Send>),
    /// An uncaught panic.
    Throw(Payload),
}

/// The loop will look at the inbox before it sleeps.
const AWAKE: u8 = 0;
/// The loop sleeps in its poll phase.
const ASLEEP: u8 = 1;
/// A host has control of the loop's thread.
const HOSTED: u8 = 2;
/// tokio has it.
const LENT: u8 = 3;

/// A sender pushes and then reads `state`; the loop writes `state` and then reads the queue. With a
/// `SeqCst` fence between each pair, one of them sees the other, so no wake is lost.
pub(crate) struct Inbox {
    queue: ConcurrentQueue<Message>,
    /// `AWAKE`, `ASLEEP`, `HOSTED` or `LENT`, which tells a sender whom to wake.
    state: AtomicU8,
    /// The next message has to wake the `sleeper` even if the loop is awake. That gives the inbox a place
    /// among the poller's events, as libuv's `uv_async_send` does.
    wants_place: AtomicBool,
    /// The task of a `Wake` that has not been taken yet, or 0. It merges a storm of wakes.
    last_wake: AtomicU64,
    /// Clones are no messages, and a drop cancels one if it can. So a thread that clones and drops a waker
    /// without end neither keeps the loop awake nor fills its memory.
    clones: Mutex<Clones>,
    /// False if `clones` is empty, which spares the lock.
    has_clones: AtomicBool,
    /// How many [`Door`]s there are.
    doors: AtomicUsize,
    /// Ends the poll phase's sleep.
    sleeper: Mutex<Waker>,
    /// Ends a loan to tokio.
    lender: Mutex<Waker>,
    /// Tell the host that there is work.
    hosts: Mutex<Vec<Waker>>,
}

impl Inbox {
    pub fn new(sleeper: Waker) -> Self {
        Inbox {
            queue: ConcurrentQueue::unbounded(),
            state: AtomicU8::new(AWAKE),
            wants_place: AtomicBool::new(false),
            last_wake: AtomicU64::new(0),
            clones: Mutex::default(),
            has_clones: AtomicBool::new(false),
            doors: AtomicUsize::new(0),
            sleeper: Mutex::new(sleeper),
            lender: Mutex::new(Waker::noop().clone()),
            hosts: Mutex::new(Vec::new()),
        }
    }

    /// Returns false, and drops the message here, if the loop has ended.
    pub fn post(&self, message: Message) -> bool {
        let accepted = self.queue.push(message).is_ok();
        if accepted {
            let wants_place = self.wants_place.load(Ordering::Relaxed)
                && self.wants_place.swap(false, Ordering::Relaxed);
            if wants_place && self.state.load(Ordering::Relaxed) == AWAKE {
                self.sleeper.lock().unwrap_or_else(PoisonError::into_inner).wake_by_ref();
            }
            self.notify();
        }
        accepted
    }

    pub fn set_wants_place(&self, on: bool) {
        if self.wants_place.load(Ordering::Relaxed) != on {
            self.wants_place.store(on, Ordering::Relaxed);
        }
    }

    pub fn wake(&self, key: TaskKey) {
        if self.last_wake.swap(key.bits(), Ordering::AcqRel) != key.bits() {
            self.post(Message::Wake(key));
        }
    }

    pub fn wake_and_drop(&self, key: TaskKey) {
        // If the loop has not heard of a clone, the drop can cancel that, and the wake can be merged.
        if self.has_clones.load(Ordering::Acquire) && self.clones().contains_key(&key) {
            self.wake(key);
            self.drop_waker(key);
        } else {
            self.post(Message::WakeAndDrop(key));
        }
    }

    pub fn clone_waker(&self, key: TaskKey) {
        let mut clones = self.clones();
        *clones.entry(key).or_default() += 1;
        self.has_clones.store(true, Ordering::Release);
    }

    pub fn drop_waker(&self, key: TaskKey) {
        let mut clones = self.clones();
        match clones.get_mut(&key) {
            Some(1) => _ = clones.remove(&key),
            Some(count) => *count -= 1,
            None => {
                drop(clones);
                self.post(Message::Drop(key));
            }
        }
    }

    /// Hands over the clones that the loop has not counted, if there may be any.
    #[inline]
    pub fn take_clones(&self) -> Option<Clones> {
        self.has_clones.load(Ordering::Acquire).then(|| {
            let mut clones = self.clones();
            self.has_clones.store(false, Ordering::Release);
            std::mem::take(&mut *clones)
        })
    }

    fn clones(&self) -> MutexGuard<'_, Clones> {
        self.clones.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_doors(&self) -> bool {
        self.doors.load(Ordering::Acquire) > 0
    }

    pub fn notify(&self) {
        fence(Ordering::SeqCst);
        if self.state.load(Ordering::Relaxed) == AWAKE {
            return;
        }
        match self.state.swap(AWAKE, Ordering::AcqRel) {
            ASLEEP => self.sleeper.lock().unwrap_or_else(PoisonError::into_inner).wake_by_ref(),
            LENT => self.lender.lock().unwrap_or_else(PoisonError::into_inner).wake_by_ref(),
            HOSTED => {
                let hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner).clone();
                hosts.into_iter().for_each(Waker::wake);
            }
            _ => {}
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// What has arrived so far, and no more.
    pub fn batch(&self) -> impl Iterator<Item = Message> {
        self.queue.try_iter().take(self.queue.len()).inspect(|message| {
            if matches!(message, Message::Wake(_)) {
                // A swap, so that the poll that follows sees what the merged wakers wrote.
                self.last_wake.swap(0, Ordering::AcqRel);
            }
        })
    }

    /// Returns false if there is a message, so that the loop must not sleep.
    pub fn fall_asleep(&self) -> bool {
        let quiet = self.announce(ASLEEP);
        if !quiet {
            self.wake_up();
        }
        quiet
    }

    /// Hands the thread to the host. Returns whether the inbox was empty.
    pub fn hand_to_host(&self) -> bool {
        self.announce(HOSTED)
    }

    /// Lends the thread to tokio, until `lender` is woken. Returns whether the inbox was empty.
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    pub fn lend(&self, lender: &Waker) -> bool {
        self.lender.lock().unwrap_or_else(PoisonError::into_inner).clone_from(lender);
        self.announce(LENT)
    }

    fn announce(&self, state: u8) -> bool {
        self.state.swap(state, Ordering::AcqRel);
        fence(Ordering::SeqCst);
        self.is_empty()
    }

    pub fn wake_up(&self) {
        self.state.store(AWAKE, Ordering::Relaxed);
    }

    pub fn set_sleeper(&self, sleeper: Waker) {
        *self.sleeper.lock().unwrap_or_else(PoisonError::into_inner) = sleeper;
    }

    pub fn add_host(&self, host: Waker) {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner).push(host);
    }

    /// Refuses further messages, and hands over those that were accepted.
    pub fn close(&self) -> Vec<Message> {
        self.queue.close();
        // A `Remote` may outlive the loop, and must not keep the reactor's descriptors open.
        self.set_sleeper(Waker::noop().clone());
        self.lender.lock().unwrap_or_else(PoisonError::into_inner).clone_from(Waker::noop());
        let hosts = std::mem::take(&mut *self.hosts.lock().unwrap_or_else(PoisonError::into_inner));
        drop(hosts);
        self.queue.try_iter().collect()
    }
}

/// An inbox in the hands of something that may post to it from another thread. While there is one,
/// main may yet be woken.
pub(crate) struct Door(pub Arc<Inbox>);

impl Door {
    pub fn new(inbox: Arc<Inbox>) -> Self {
        inbox.doors.fetch_add(1, Ordering::Relaxed);
        Door(inbox)
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.0.doors.fetch_sub(1, Ordering::Release);
    }
}
