//! Holding the loop by hand, and posting to it from other threads.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use crate::api::source::local;
use crate::api::source::op::Op;
use crate::base::context::AsyncContext;
use crate::base::ids::OpId;
use crate::base::kind::Kind;
use crate::base::serial_map::SerialMap;
use crate::run::bind::call_in;
use crate::run::context::capture;
use crate::state::inbox::{Door, Message};
use crate::state::{Core, loop_for};

static KEEP_ALIVE: Kind = Kind::new("KeepAlive").on_cancel(|_| {});
static REMOTE: Kind = Kind::new("Remote").on_cancel(|_| {});

/// Holds the loop until it is dropped, on any thread, like a referenced handle in Node.
///
/// Use it while callbacks or promises wait for something that the loop cannot see.
///
/// ```
/// use nodeloop::{KeepAlive, set_timeout, testing::Log};
///
/// let seen = Log::record(async |log| {
///     // Alone, this timer would not hold the loop, and so would never fire.
///     let (guard, fired) = (KeepAlive::new(), log.later("fired"));
///     let timer = set_timeout(std::time::Duration::from_secs(1), move || {
///         fired();
///         drop(guard);
///     });
///     timer.set_ref(false);
/// });
/// assert_eq!(seen, ["fired"]);
/// ```
#[derive(Debug)]
#[must_use = "the loop is held only while the guard lives"]
pub struct KeepAlive {
    _op: Op,
}

impl KeepAlive {
    /// Holds this thread's loop, or the next one that it starts.
    #[track_caller]
    pub fn new() -> Self {
        KeepAlive { _op: Op::start(&KEEP_ALIVE, OpId::arm) }
    }
}

impl Default for KeepAlive {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

/// Posts closures to a loop from any thread: Node's `MessagePort`, or a thread-safe function.
///
/// It holds the loop until its last clone is dropped, and everything posted before then runs. The
/// closures see the [`AsyncLocalStorage`](crate::AsyncLocalStorage) values of the code that made it.
///
/// ```
/// use nodeloop::{Phase, Remote, phase};
///
/// let (sender, receiver) = std::sync::mpsc::channel();
/// nodeloop::block_on(async {
///     let remote = Remote::new();
///     std::thread::spawn(move || remote.post(move || sender.send(phase()).unwrap()));
/// });
/// assert_eq!(receiver.try_recv(), Ok(Phase::Poll));
/// ```
#[derive(Clone)]
pub struct Remote(Arc<Link>);

/// What the clones of a `Remote` share.
struct Link {
    door: Door,
    /// An op that never fires, and is there only to hold the loop. An unreferenced remote has none.
    hold: Option<Op>,
    /// Its key among the loop's `Makers`, unless it was made in the empty context.
    maker: Option<u64>,
}

/// The context in which each of a loop's remotes was made. The loop keeps them, and frees them when it
/// ends, since a remote may outlive it on another thread.
#[derive(Default)]
struct Makers(RefCell<SerialMap<AsyncContext>>);

impl Makers {
    fn of_this_loop() -> Rc<Makers> {
        local(Rc::default)
    }

    fn add(&self, context: AsyncContext) -> u64 {
        let mut contexts = self.0.borrow_mut();
        let key = contexts.last().map_or(0, |(last, _)| last + 1);
        contexts.insert(key, context);
        key
    }

    fn get(&self, key: u64) -> AsyncContext {
        self.0.borrow()[key].clone()
    }

    fn remove(&self, key: u64) -> Option<AsyncContext> {
        self.0.borrow_mut().remove(key)
    }
}

impl Remote {
    /// A way to this thread's loop.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn new() -> Self {
        Remote::to(loop_for("Remote::new"), Some(Op::start(&REMOTE, OpId::arm)))
    }

    /// A way to this thread's loop that does not hold it. What is posted through it is dropped unrun
    /// if the loop ends first.
    ///
    /// # Panics
    /// On a thread with no loop.
    #[track_caller]
    pub fn unreferenced() -> Self {
        Remote::to(loop_for("Remote::unreferenced"), None)
    }

    fn to(core: &Core, hold: Option<Op>) -> Self {
        let context = capture(core);
        let maker = context.0.is_some().then(|| Makers::of_this_loop().add(context));
        Remote(Arc::new(Link { door: Door::new(core.inbox()), hold, maker }))
    }

    /// Runs `f` in the loop's poll phase, after what this thread posted earlier.
    ///
    /// # Errors
    /// If the loop has ended; `f` is then dropped here.
    #[track_caller]
    pub fn post(&self, f: impl FnOnce() + Send + 'static) -> Result<(), LoopEnded> {
        let f: Box<dyn FnOnce() + Send> = match self.0.maker {
            Some(key) => Box::new(move || call_in(&Makers::of_this_loop().get(key), f)),
            None => Box::new(f),
        };
        let message = Message::Post(f, std::panic::Location::caller());
        self.0.door.0.post(message).then_some(()).ok_or(LoopEnded)
    }
}

impl Default for Remote {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Even on the loop's own thread this goes through the inbox, behind what was posted.
        let (hold, maker) = (self.hold.take(), self.maker);
        if hold.is_some() || maker.is_some() {
            let release = move || drop((hold, maker.map(|key| Makers::of_this_loop().remove(key))));
            self.door.0.post(Message::Chore(Box::new(release)));
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("referenced", &self.0.hold.is_some()).finish_non_exhaustive()
    }
}

/// The error of [`Remote::post`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopEnded;

impl fmt::Display for LoopEnded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the loop has ended")
    }
}

impl std::error::Error for LoopEnded {}
