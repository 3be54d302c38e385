//! Linux's fast path: the `Poller`'s own epoll instance, used directly and in edge mode.
//!
//! `Poller::wait` makes up to five system calls where one will do, and `Poller::add` cannot ask for
//! `EPOLLRDHUP`, without which an end of stream that arrives with the last data would be lost.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::task::Wake;
use std::time::Instant;

use nodeloop_executor::source::Wait;
use polling::Poller;
use rustix::event::epoll::{self, EventData, EventFlags as Flags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::descriptor::{Descriptor, Event, MESSAGES};

/// Whether an event leaves its descriptor disarmed.
pub const ONESHOT: bool = false;

const NOTIFIER: u64 = MESSAGES as u64;
const TIMER: u64 = NOTIFIER - 1;
const ZERO: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };
const BROKEN: Flags = Flags::HUP.union(Flags::ERR);
const UNUSUAL: Flags = BROKEN.union(Flags::RDHUP).union(Flags::PRI);
/// Room to write is asked for only once a writer has had to wait. Until then its events would be noise.
const READING: Flags = UNUSUAL.union(Flags::IN).union(Flags::ET);

/// In edge mode every write to the notifier and every expiry of the timer is a new event, so
/// neither is ever read.
pub struct Driver {
    pub poller: Poller,
    notifier: OwnedFd,
    /// More punctual than the timeout of `epoll_pwait2`, to which the kernel adds 50 µs of slack.
    timer: OwnedFd,
}

/// What one waiting thread keeps between waits.
pub struct Buffer {
    events: Vec<libc::epoll_event>,
    /// The time that the timer was last set for.
    pub alarm: Option<Instant>,
}

impl Buffer {
    pub fn new() -> Self {
        Buffer { events: vec![libc::epoll_event { events: 0, u64: 0 }; 1024], alarm: None }
    }
}

impl Driver {
    pub fn new() -> io::Result<Self> {
        let poller = Poller::new()?;
        let notifier = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        epoll::add(&poller, &notifier, EventData::new_u64(NOTIFIER), Flags::IN | Flags::ET)?;
        epoll::add(&poller, &timer, EventData::new_u64(TIMER), Flags::IN | Flags::ET)?;
        Ok(Driver { poller, notifier, timer })
    }

    /// # Safety
    /// None here; the portable driver needs `delete` to come before the descriptor is closed.
    pub unsafe fn add(&self, descriptor: Descriptor<'_>, index: usize) -> io::Result<()> {
        Ok(epoll::add(&self.poller, descriptor, EventData::new_u64(index as u64), READING)?)
    }

    /// Has the descriptor report again if it is ready now. It always reports what there is to read.
    pub fn arm(
        &self,
        descriptor: Descriptor<'_>,
        index: usize,
        [_, write]: [bool; 2],
    ) -> io::Result<()> {
        let flags = if write { READING | Flags::OUT } else { READING };
        Ok(epoll::modify(&self.poller, descriptor, EventData::new_u64(index as u64), flags)?)
    }

    #[inline]
    pub fn wait(
        &self,
        buffer: &mut Buffer,
        wait: Wait,
        mut report: impl FnMut(Event),
    ) -> io::Result<()> {
        loop {
            let block = match wait {
                Wait::No => false,
                Wait::Until(deadline) => self.set_alarm(&mut buffer.alarm, deadline)?,
                Wait::Forever => true,
            };
            let events = self.take_events(&mut buffer.events, block)?;
            for &libc::epoll_event { events: flags, u64: token } in events {
                let flags = Flags::from_bits_retain(flags);
                if token != TIMER {
                    report(Event {
                        index: token as usize,
                        readable: flags.intersects(Flags::IN | UNUSUAL),
                        writable: flags.intersects(Flags::OUT | BROKEN),
                        unusual: flags.intersects(UNUSUAL),
                    });
                }
            }
            // An alarm that was set for an earlier wait is no reason to turn the loop.
            let only_alarm = events.iter().all(|event| event.u64 == TIMER);
            let due = matches!(wait, Wait::Until(deadline) if buffer.alarm == Some(deadline));
            if !block || !only_alarm || due {
                return Ok(());
            }
        }
    }

    /// rustix would call `epoll_pwait`, which takes a tenth longer.
    #[inline]
    fn take_events<'a>(
        &self,
        room: &'a mut [libc::epoll_event],
        block: bool,
    ) -> io::Result<&'a [libc::epoll_event]> {
        let (epoll, timeout) = (self.poller.as_raw_fd(), if block { -1 } else { 0 });
        loop {
            // SAFETY: the call writes no more events than `room` holds.
            match unsafe { libc::epoll_wait(epoll, room.as_mut_ptr(), room.len() as i32, timeout) }
            {
                count @ 0.. => return Ok(&room[..count as usize]),
                _ => match io::Error::last_os_error() {
                    // Even a mere look is made again, since a host takes it to have found all events.
                    error if error.kind() == io::ErrorKind::Interrupted => {}
                    error => return Err(error),
                },
            }
        }
    }

    /// Sees to it that the timer rings by `deadline`. Returns false if that has passed.
    pub fn set_alarm(&self, alarm: &mut Option<Instant>, deadline: Instant) -> io::Result<bool> {
        let now = Instant::now();
        if deadline <= now {
            return Ok(false);
        }
        if alarm.is_none_or(|alarm| alarm <= now || alarm > deadline) {
            let it_value = Timespec::try_from(deadline - now).map_err(io::Error::other)?;
            let setting = Itimerspec { it_interval: ZERO, it_value };
            time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)?;
            *alarm = Some(deadline);
        }
        Ok(true)
    }
}

impl Wake for Driver {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // It fails only after 2^64 writes.
        let _ = rustix::io::write(&self.notifier, &1u64.to_ne_bytes());
    }
}
