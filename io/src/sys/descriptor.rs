//! Descriptors that can be polled, and what the system says about them.

use std::io;
#[cfg(unix)]
pub use std::os::fd::{AsFd as Pollable, BorrowedFd as Descriptor};
#[cfg(windows)]
pub use std::os::windows::io::{AsSocket as Pollable, BorrowedSocket as Descriptor};

use rustix::event::Timespec;

/// Reading or writing. As a number, it indexes pairs that have one element for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// What the driver reports about one descriptor.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// The number under which the descriptor was added, or [`MESSAGES`].
    pub index: usize,
    pub readable: bool,
    pub writable: bool,
    /// A short read may leave something behind that no further event will announce: the end of the
    /// stream, an error, or the bytes after urgent data.
    pub unusual: bool,
}

/// The index of the event by which another thread says that it has sent the loop a message.
pub const MESSAGES: usize = usize::MAX - 1;

#[inline]
pub fn descriptor(io: &impl Pollable) -> Descriptor<'_> {
    #[cfg(unix)]
    return io.as_fd();
    #[cfg(windows)]
    return io.as_socket();
}

/// Fails with `WouldBlock` unless a call in this direction would return at once.
pub fn check_ready(io: &impl Pollable, direction: Direction) -> io::Result<()> {
    poll_one(descriptor(io), direction, Some(Timespec::default()))
}

/// Blocks the thread until a call in this direction would return at once.
#[cfg(unix)]
pub fn wait_until_ready(io: &impl Pollable, direction: Direction) -> io::Result<()> {
    poll_one(descriptor(io), direction, None)
}

/// Blocks the thread for `limit` at most. Returns whether a call in this direction would return at once.
pub fn wait_at_most(io: Descriptor<'_>, direction: Direction, limit: std::time::Duration) -> bool {
    poll_one(io, direction, limit.try_into().ok()).is_ok()
}

fn poll_one(io: Descriptor<'_>, direction: Direction, limit: Option<Timespec>) -> io::Result<()> {
    match which_are_ready([(io, direction)], limit)? {
        [true] => Ok(()),
        [false] => Err(io::ErrorKind::WouldBlock.into()),
    }
}

/// Blocks until one of `watched` is ready, or for `limit`, and says which are. A descriptor that has met
/// its end or an error is ready.
#[cfg(not(any(target_vendor = "apple", nodeloop_portable)))]
pub fn which_are_ready<const N: usize>(
    watched: [(Descriptor<'_>, Direction); N],
    limit: Option<Timespec>,
) -> io::Result<[bool; N]> {
    use rustix::event::{PollFd, PollFlags, poll};

    let flags = [PollFlags::IN, PollFlags::OUT];
    let mut watched = watched.map(|(io, way)| PollFd::from_borrowed_fd(io, flags[way as usize]));
    rustix::io::retry_on_intr(|| poll(&mut watched, limit.as_ref()))?;
    Ok(watched.map(|io| !io.revents().is_empty()))
}

/// The same, by `select`. Apple's `poll` is built on kqueue, and so has the gaps that [`check_watchable`] names.
#[cfg(any(target_vendor = "apple", nodeloop_portable))]
pub fn which_are_ready<const N: usize>(
    watched: [(Descriptor<'_>, Direction); N],
    limit: Option<Timespec>,
) -> io::Result<[bool; N]> {
    use std::os::fd::AsRawFd;
    use std::ptr::{from_mut, null_mut};

    use rustix::event::{FdSetElement, FdSetIter, fd_set_insert, fd_set_num_elements};

    unsafe extern "C" {
        // Under its plain name, which rustix calls, it refuses any descriptor from 1,024 on.
        #[cfg_attr(target_vendor = "apple", link_name = "select$DARWIN_EXTSN")]
        fn select(
            bound: libc::c_int,
            read: *mut libc::fd_set,
            write: *mut libc::fd_set,
            except: *mut libc::fd_set,
            limit: *mut libc::timeval,
        ) -> libc::c_int;
    }

    let watched = watched.map(|(io, way)| (io.as_raw_fd(), way as usize));
    let bound = watched.iter().fold(0, |bound, (number, _)| bound.max(number + 1));
    let sets = rustix::io::retry_on_intr(|| {
        let empty = vec![FdSetElement::default(); fd_set_num_elements(N, bound)];
        let mut sets = [empty.clone(), empty];
        for (number, way) in watched {
            fd_set_insert(&mut sets[way], number);
        }
        let mut limit = limit.map(|limit| libc::timeval {
            tv_sec: limit.tv_sec as _,
            tv_usec: (limit.tv_nsec / 1000) as _,
        });
        let limit = limit.as_mut().map_or(null_mut(), from_mut);
        let [read, write] = sets.each_mut().map(|set| set.as_mut_ptr().cast());
        // SAFETY: each set has a bit for every descriptor below `bound`, and the pointers outlive the call.
        match unsafe { select(bound, read, write, null_mut(), limit) } {
            -1 => Err(rustix::io::Errno::from_raw_os_error(errno::errno().0)),
            _ => Ok(sets),
        }
    })?;
    Ok(watched.map(|(number, way)| FdSetIter::new(&sets[way]).any(|ready| ready == number)))
}

/// Fails if the poller would take `io`, and then never report it. Apple's kqueue does not know `/dev/tty` and
/// some other devices, and reports a named FIFO only while it has bytes, so a reader would miss the end.
#[cfg(unix)]
pub fn check_watchable(_io: Descriptor<'_>) -> io::Result<()> {
    #[cfg(target_vendor = "apple")]
    {
        use rustix::event::{PollFd, PollFlags, poll};
        use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};

        let stat = fstat(_io)?;
        // An unnamed pipe is on no device.
        let is_named = FileType::from_raw_mode(stat.st_mode) == FileType::Fifo && stat.st_dev != 0;
        let mut probe = [PollFd::from_borrowed_fd(_io, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut probe, Some(&Timespec::default())))?;
        let is_unknown = probe[0].revents().contains(PollFlags::NVAL);
        if is_unknown || (is_named && fcntl_getfl(_io)? & OFlags::RWMODE == OFlags::RDONLY) {
            let message =
                "this system cannot poll that device or named FIFO: make it a `nodeloop::fs::File`";
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
    }
    Ok(())
}
