//! Keeping `SIGPIPE` from a call that has no `MSG_NOSIGNAL`.

use std::ptr::null_mut;

/// Makes `call`, in which a write to a closed connection is then only an error, even in a host that does
/// not ignore `SIGPIPE`.
pub fn without_sigpipe<T>(call: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros are a valid `sigset_t` and `timespec`. Each pointer is to one of these locals, or
    // is null where the call allows that.
    unsafe {
        let (mut sigpipe, mut before, no_wait) = std::mem::zeroed();
        libc::sigemptyset(&mut sigpipe);
        libc::sigaddset(&mut sigpipe, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &sigpipe, &mut before);
        let result = call();
        // The signal goes to the writing thread, where it is now pending. This takes it away.
        libc::sigtimedwait(&sigpipe, null_mut(), &no_wait);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        result
    }
}
