//! Our signal handler, which counts each signal and announces it to the loops that listen.
//!
//! A signal has one handler, so libraries share it by calling the one that they have replaced:
//!
//! | The other library began | What we do |
//! |---|---|
//! | Before us | Our handler calls theirs, and our last listener puts theirs back |
//! | While we listen | If theirs calls ours, our listeners go on hearing. Ours stays in place underneath |
//! | After us | Nothing: our last listener has put the old action back |
//!
//! We cannot tell whether theirs calls ours, so a new listener puts ours on top again. The chain can
//! then reach us twice. To tell the two calls apart, each *layer* has a handler function of its own,
//! which calls what it has replaced. Only the top layer counts the signal.

use std::ffi::c_int;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use super::signal_action::{self, Action};
use super::signal_pipe;
use super::thread::lock;

/// Above the highest signal of any system.
pub const SIGNALS: usize = 129;
/// How often our handler can be in the chain of one signal.
const LAYERS: usize = 8;

#[cfg(unix)]
type Function = extern "C" fn(c_int, *mut libc::siginfo_t, *mut std::ffi::c_void);
#[cfg(windows)]
type Function = extern "C" fn(c_int);

/// A static, since a function need not have the same address each time that it is named.
static FUNCTIONS: [Function; LAYERS] =
    [run::<0>, run::<1>, run::<2>, run::<3>, run::<4>, run::<5>, run::<6>, run::<7>];

/// What the handler may touch for one signal: only atomics.
struct Slot {
    /// How often the signal has been caught.
    count: AtomicU64,
    listeners: AtomicUsize,
    /// How many layers are installed.
    depth: AtomicUsize,
    /// For each layer, the address of the action that it has replaced.
    below: [AtomicUsize; LAYERS],
    /// Bit `n` says that the handler below layer `n` takes three arguments.
    #[cfg(unix)]
    takes_info: AtomicUsize,
}

static SLOTS: [Slot; SIGNALS] = [const {
    Slot {
        count: AtomicU64::new(0),
        listeners: AtomicUsize::new(0),
        depth: AtomicUsize::new(0),
        below: [const { AtomicUsize::new(0) }; LAYERS],
        #[cfg(unix)]
        takes_info: AtomicUsize::new(0),
    }
}; SIGNALS];

/// For each signal and layer, the whole action to put back. The lock also orders changes to `SLOTS`.
static REPLACED: Mutex<[Vec<Action>; SIGNALS]> = Mutex::new([const { Vec::new() }; SIGNALS]);

/// Keeps our handler in place for one listener.
#[derive(Debug)]
pub struct Handler(i32);

impl Handler {
    /// Also returns the signal's [`count`] from just before.
    pub fn install(signal: i32) -> io::Result<(Handler, u64)> {
        // Returning from the handler of a fault would only repeat it.
        let is_fault = [libc::SIGILL, libc::SIGFPE, libc::SIGSEGV].contains(&signal);
        // Windows' C library ends the process if it is given a number that it does not know.
        let is_unknown = cfg!(windows) && ![libc::SIGINT, libc::SIGTERM].contains(&signal);
        let slot = SLOTS.get(signal as usize).filter(|_| !is_fault && !is_unknown);
        let slot = slot.ok_or_else(|| refuse(signal))?;
        #[cfg(unix)]
        if signal == libc::SIGCHLD {
            // Or the last listener would ignore it again, perhaps while a child runs.
            signal_action::keep_exit_statuses();
        }
        let replaced = &mut lock(&REPLACED)[signal as usize];
        let count = slot.count.load(SeqCst);
        slot.listeners.fetch_add(1, SeqCst);
        put_on_top(signal, slot, replaced)
            .inspect_err(|_| _ = slot.listeners.fetch_sub(1, SeqCst))?;
        signal_action::unblock(signal);
        Ok((Handler(signal), count))
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        let (replaced, slot) = (&mut lock(&REPLACED)[self.0 as usize], &SLOTS[self.0 as usize]);
        let top = (slot.listeners.load(SeqCst) == 1).then(|| layer_on_top(self.0)).flatten();
        if let Some((layer, action)) = top.and_then(|layer| Some((layer, replaced.get(layer)?))) {
            // SAFETY: it is an action that the signal has had. So this cannot fail either.
            let _ = unsafe { action.install(self.0) };
            replaced.truncate(layer);
            slot.depth.store(layer, SeqCst);
        }
        slot.listeners.fetch_sub(1, SeqCst);
    }
}

/// How often `signal` has come while our handler was in place.
pub fn count(signal: i32) -> u64 {
    SLOTS[signal as usize].count.load(SeqCst)
}

/// Whether a handler that is not ours would run for `signal`.
#[cfg(unix)]
pub fn is_caught_elsewhere(signal: i32) -> bool {
    let replaced = &lock(&REPLACED)[signal as usize];
    Action::of(signal).is_ok_and(|top| match layer_of(&top) {
        Some(layer) => replaced.get(layer).is_some_and(Action::is_handler),
        None => top.is_handler(),
    })
}

fn refuse(signal: i32) -> io::Error {
    let message = format!("signal {signal} does not exist, or cannot be listened for");
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

fn layer_of(action: &Action) -> Option<usize> {
    FUNCTIONS.iter().position(|function| *function as usize == action.address())
}

fn layer_on_top(signal: i32) -> Option<usize> {
    layer_of(&Action::of(signal).ok()?)
}

/// Makes one of our layers the signal's action.
fn put_on_top(signal: i32, slot: &Slot, replaced: &mut Vec<Action>) -> io::Result<()> {
    let top = Action::of(signal).map_err(|_| refuse(signal))?;
    if layer_of(&top).is_some() {
        return Ok(());
    }
    // With no handler on top, none of our layers is left. And a library that installs the same
    // handler again and again needs no new layer each time.
    let is_outdated = |below: &Action| !top.is_handler() || below.address() == top.address();
    let layer = replaced.iter().position(is_outdated).unwrap_or(replaced.len());
    let Some(function) = FUNCTIONS.get(layer) else {
        return Err(io::Error::other(format!(
            "other libraries have replaced the handler of signal {signal} {LAYERS} times: let them \
             install theirs before the first listener"
        )));
    };
    #[cfg(unix)]
    {
        let others = slot.takes_info.load(SeqCst) & !(1 << layer);
        slot.takes_info.store(others | (usize::from(top.takes_info()) << layer), SeqCst);
    }
    slot.below[layer].store(top.address(), SeqCst);
    // SAFETY: our handlers are sound for every signal that has a slot.
    unsafe { Action::calling(*function as usize).install(signal) }.map_err(|_| refuse(signal))?;
    replaced.truncate(layer);
    replaced.push(top);
    slot.depth.store(layer + 1, SeqCst);
    Ok(())
}

/// The work of one layer's handler. Returns the address of the action below it.
fn handle(signal: i32, layer: usize) -> usize {
    let slot = &SLOTS[signal as usize];
    // A library that leaves can put a lower layer back on top.
    if layer + 1 >= slot.depth.load(SeqCst) || layer_on_top(signal) == Some(layer) {
        slot.count.fetch_add(1, SeqCst);
        signal_pipe::announce(signal);
    }
    slot.below[layer].load(SeqCst)
}

/// It makes only async-signal-safe calls, and neither allocates, locks nor panics.
#[cfg(unix)]
extern "C" fn run<const LAYER: usize>(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut std::ffi::c_void,
) {
    use std::mem::transmute;

    let (errno, slot) = (errno::errno(), &SLOTS[signal as usize]);
    match handle(signal, LAYER) {
        // Another library has put ours back, after our last listener had gone.
        libc::SIG_DFL if slot.listeners.load(SeqCst) == 0 && layer_on_top(signal).is_some() => {
            // SAFETY: it is no handler.
            let _ = unsafe { Action::default().install(signal) };
            signal_action::raise_if_default(signal);
        }
        libc::SIG_DFL | libc::SIG_IGN => {}
        // SAFETY: the system gave us this address as that of a handler of this form.
        below if slot.takes_info.load(SeqCst) & (1 << LAYER) != 0 => unsafe {
            transmute::<usize, Function>(below)(signal, info, context);
        },
        // SAFETY: likewise.
        below => unsafe { transmute::<usize, extern "C" fn(c_int)>(below)(signal) },
    }
    errno::set_errno(errno);
}

#[cfg(windows)]
extern "C" fn run<const LAYER: usize>(signal: c_int) {
    // The C runtime resets the action before each call, unless a handler above ours has set it.
    if Action::of(signal).is_ok_and(|top| top.address() == libc::SIG_DFL) {
        // SAFETY: it is this very handler.
        let _ = unsafe { Action::calling(FUNCTIONS[LAYER] as usize).install(signal) };
    }
    let below = handle(signal, LAYER);
    if Action::calling(below).is_handler() {
        // SAFETY: the system gave us this address as that of a handler.
        unsafe { std::mem::transmute::<usize, Function>(below)(signal) };
    }
}
