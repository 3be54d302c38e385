//! What the system does when a signal comes: `sigaction` on Unix, and `signal` on Windows.

use std::io;
#[cfg(unix)]
use std::{mem, ptr};

/// The default action, ignoring the signal, or a handler.
#[derive(Clone, Copy)]
pub struct Action(#[cfg(unix)] libc::sigaction, #[cfg(windows)] libc::sighandler_t);

impl Action {
    /// The action that `signal` has now.
    pub fn of(signal: i32) -> io::Result<Action> {
        exchange(signal, None)
    }

    /// # Safety
    /// If it is a handler, that must be sound for this signal.
    pub unsafe fn install(&self, signal: i32) -> io::Result<()> {
        exchange(signal, Some(self)).map(drop)
    }

    pub fn is_handler(&self) -> bool {
        self.address() != libc::SIG_DFL && self.address() != libc::SIG_IGN
    }
}

#[cfg(unix)]
impl Action {
    pub fn default() -> Action {
        // SAFETY: all zeroes is a valid `sigaction`: `SIG_DFL`, with no flags and an empty mask.
        Action(unsafe { mem::zeroed() })
    }

    /// The action that calls the handler at `address`, which takes three arguments.
    pub fn calling(address: usize) -> Action {
        let Action(mut action) = Action::default();
        (action.sa_sigaction, action.sa_flags) = (address, libc::SA_SIGINFO | libc::SA_RESTART);
        // Other signals wait for the handler. Otherwise that of a later one could run first.
        // SAFETY: the pointer is valid.
        unsafe { libc::sigfillset(&mut action.sa_mask) };
        Action(action)
    }

    /// The handler's address, or `SIG_DFL` or `SIG_IGN`.
    pub fn address(&self) -> usize {
        self.0.sa_sigaction
    }

    /// Whether the handler takes three arguments, and not one.
    pub fn takes_info(&self) -> bool {
        self.0.sa_flags & libc::SA_SIGINFO != 0
    }
}

#[cfg(windows)]
impl Action {
    pub fn calling(address: usize) -> Action {
        Action(address)
    }

    pub fn address(&self) -> usize {
        self.0
    }
}

/// Returns the signal's action, and replaces it with `new` if there is one.
#[cfg(unix)]
fn exchange(signal: i32, new: Option<&Action>) -> io::Result<Action> {
    let (new, mut old) = (new.map_or(ptr::null(), |new| &new.0), Action::default());
    // SAFETY: both pointers are valid or null, and the caller of `install` vouches for `new`.
    match unsafe { libc::sigaction(signal, new, &mut old.0) } {
        0 => Ok(old),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(windows)]
fn exchange(signal: i32, new: Option<&Action>) -> io::Result<Action> {
    // SAFETY: the caller of `install` vouches for `new`, and `SIG_GET` changes nothing.
    match unsafe { libc::signal(signal, new.map_or(libc::SIG_GET, |new| new.0)) } {
        old if old == libc::SIG_ERR as usize => Err(io::Error::last_os_error()),
        old => Ok(Action(old)),
    }
}

/// Lets `signal` reach this thread. A launcher may have left it blocked.
pub fn unblock(_signal: i32) {
    #[cfg(unix)]
    // SAFETY: the pointers are valid or null.
    unsafe {
        let mut set = Action::default().0.sa_mask;
        libc::sigaddset(&mut set, _signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// Sends this process `signal`, if its action is the default.
pub fn raise_if_default(signal: i32) {
    if Action::of(signal).is_ok_and(|action| action.address() == libc::SIG_DFL) {
        // SAFETY: it takes no pointers. `raise` would pick this thread, which may block the signal.
        #[cfg(unix)]
        unsafe {
            libc::kill(libc::getpid(), signal)
        };
        // SAFETY: it takes no pointers.
        #[cfg(windows)]
        unsafe {
            libc::raise(signal)
        };
    }
}

/// Has the system keep children's exit statuses. It throws them away while `SIGCHLD` is ignored, as
/// a launcher may have left it.
#[cfg(unix)]
pub fn keep_exit_statuses() {
    if Action::of(libc::SIGCHLD).is_ok_and(|action| action.address() == libc::SIG_IGN) {
        // SAFETY: it is no handler. It cannot fail for a signal whose action could be read.
        let _ = unsafe { Action::default().install(libc::SIGCHLD) };
    }
}
