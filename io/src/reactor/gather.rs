//! Has the kernel gather a run of small writes to a TCP socket into one packet.
//!
//! Sending a packet costs many times more than the call that asks for it. So from the third write that
//! one poll of a task makes to a socket, small writes carry `MSG_MORE`. Each is still a system call: its
//! bytes are the kernel's, and its error comes at once. The kernel only *holds* them, until a packet is
//! full or we *push*.
//!
//! A push ends the runs of all the thread's sockets. It comes when that poll returns, and before then
//! at any read or flush, and at the exit. A socket that leaves the loop pushes its own bytes.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, OnceLock};

use nodeloop_executor::source;
use socket2::SockRef;

use crate::sys::exit::{self, Duty};
use crate::sys::lock;

/// How many writes of a run are sent as usual. Holding the second would save no packet, and cost a push.
const SENT_AT_ONCE: u8 = 2;
/// A longer write fills packets by itself.
const SMALL: usize = 4096;

/// A socket's descriptor, for as long as the kernel holds bytes of it. The socket and its loop's thread
/// share this, since the socket may be dropped on another thread before the poll returns.
type Held = Arc<Mutex<Option<BorrowedFd<'static>>>>;

thread_local! {
    /// How many pushes the thread has made. Writes that see the same count are in one run.
    static PUSHES: Cell<u64> = const { Cell::new(0) };
    /// What the next push has to send. It has no destructor, so that the exit can still use it.
    static HELD: ManuallyDrop<RefCell<Vec<Held>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// One socket's latest run of writes. Only its loop's thread uses the atomics.
#[derive(Debug, Default)]
pub struct Run {
    /// The value of `PUSHES` during the run.
    pushes: AtomicU64,
    /// How many small writes it has had, up to 255.
    writes: AtomicU8,
    held: OnceLock<Held>,
}

impl Run {
    /// Counts a write of `length` bytes that is about to be made, and returns the flags for it.
    ///
    /// # Safety
    /// The socket must stay open until this is dropped.
    #[inline]
    pub unsafe fn flags(&self, socket: BorrowedFd<'_>, length: usize) -> i32 {
        // Outside a task, nothing would push.
        if length > SMALL || !source::after_this_poll(push) {
            return 0;
        }
        let is_same_run = self.pushes.load(Relaxed) == PUSHES.get();
        let earlier = if is_same_run { self.writes.load(Relaxed) } else { 0 };
        self.pushes.store(PUSHES.get(), Relaxed);
        self.writes.store(earlier.saturating_add(1), Relaxed);
        if earlier == SENT_AT_ONCE {
            // SAFETY: it is open until `drop`, which takes it out of `held` again.
            let socket =
                unsafe { std::mem::transmute::<BorrowedFd<'_>, BorrowedFd<'static>>(socket) };
            self.hold(socket);
        }
        if earlier < SENT_AT_ONCE { 0 } else { libc::MSG_MORE }
    }

    /// Has the next push send this socket's bytes.
    fn hold(&self, socket: BorrowedFd<'static>) {
        static AT_EXIT: Once = Once::new();
        AT_EXIT.call_once(|| exit::at_exit(Duty::PushWrites, push));
        let held = self.held.get_or_init(Held::default);
        *lock(held) = Some(socket);
        HELD.with(|all| all.borrow_mut().push(Arc::clone(held)));
    }
}

/// Closing a socket that has unread input resets it, which would throw the held bytes away.
impl Drop for Run {
    fn drop(&mut self) {
        self.held.get().into_iter().for_each(send_held);
    }
}

/// Sends what the kernel holds for this thread's sockets, and ends their runs.
#[inline]
pub fn push() {
    PUSHES.set(PUSHES.get() + 1);
    if HELD.with(|all| !all.borrow().is_empty()) {
        send_all();
    }
}

#[inline(never)]
fn send_all() {
    HELD.with(|all| all.take()).iter().for_each(send_held);
}

fn send_held(held: &Held) {
    // The lock lasts through the calls, so that no other thread closes the socket meanwhile.
    let mut held = lock(held);
    let Some(socket) = held.take() else { return };
    let socket = SockRef::from(&socket);
    // Taking the cork out sends what is held, even if none was in. One that the user has put in stays.
    // The calls fail only if it is no TCP socket, and then nothing is held.
    if !socket.tcp_cork().unwrap_or(false) {
        let _ = socket.set_tcp_cork(false);
    }
}
