//! What this crate does as the process exits, on whichever thread that happens.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Once, OnceLock};

/// The jobs of an exit, in the order in which they run.
#[derive(Clone, Copy)]
pub enum Duty {
    #[cfg(all(target_os = "linux", not(nodeloop_portable)))]
    PushWrites,
    FinishChanges,
    #[cfg(unix)]
    RestoreModes,
    /// It comes last, since it may end the process there and then.
    ReportFailures,
}

static DUTIES: [OnceLock<fn()>; 4] = [const { OnceLock::new() }; 4];
/// The process that last registered a duty. A forked child inherits the hook, but not the duties.
static OWNER: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
thread_local!(static IS_THE_EXITING_THREAD: Cell<bool> = const { Cell::new(false) });

/// Has `perform` run at exit. It must not unwind, or use a thread-local that has a destructor.
pub fn at_exit(duty: Duty, perform: fn()) {
    static HOOK: Once = Once::new();
    extern "C" fn hook() {
        perform_duties();
    }
    // SAFETY: by the rule above, `hook` is sound while the process exits.
    HOOK.call_once(|| _ = unsafe { libc::atexit(hook) });
    #[cfg(windows)]
    nodeloop_executor::host::before_process_exit(perform_duties);
    OWNER.store(std::process::id(), SeqCst);
    DUTIES[duty as usize].get_or_init(|| perform);
}

fn perform_duties() {
    // Before any lock: in a forked child, a thread that no longer exists may have one.
    if OWNER.load(SeqCst) == std::process::id() {
        IS_THE_EXITING_THREAD.set(true);
        IS_EXITING.store(true, SeqCst);
        DUTIES.iter().filter_map(OnceLock::get).for_each(|perform| perform());
    }
}

/// Whether this thread is ending the process.
pub fn is_exiting_here() -> bool {
    IS_THE_EXITING_THREAD.get()
}

/// Whether another thread is ending the process, so that work which began now would be cut off.
pub fn is_exiting_elsewhere() -> bool {
    IS_EXITING.load(SeqCst) && !is_exiting_here()
}

/// During an exit: prints `text` on stderr, and ends the process now, with the code of a panic.
pub fn fail_with(text: &str) -> ! {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        // SAFETY: the pointer and the length are those of `rest`. `eprint!` would wait for a lock
        // that another thread may never give up.
        match unsafe { libc::write(2, rest.as_ptr().cast(), rest.len() as _) } {
            count @ 1.. => rest = &rest[count as usize..],
            _ => break,
        }
    }
    // SAFETY: it takes no pointers. Nothing else can change the code of an exit that has begun.
    unsafe { libc::_exit(101) }
}
