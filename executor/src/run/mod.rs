//! What the loop does. All user code runs from here, and no function holds a borrow while it does.
//!
//! Each file calls only those below it:
//!
//! | File | Does |
//! |---|---|
//! | `turn` | The phases in order, and when to stop |
//! | `script` | Main's first poll, or a host's closure |
//! | `exit` | `beforeExit`, the exit hooks, teardown |
//! | `tokio` | Sharing the thread with a tokio runtime |
//! | `poll` | The poll phase: wait, then deliver |
//! | `phase` | One phase: its queue, then its sources |
//! | `virtual_time` | Waiting on the virtual clock, and reading the clock |
//! | `stuck` | Ending a loop whose main will never return |
//! | `sleep` | Waiting on the real clock |
//! | `notice` | Telling the user of a wait that may be a mistake |
//! | `waiters` | Learning who has the work that has changed hands |
//! | `hold` | What holds the loop, and whether main is stuck |
//! | `drain` | Ticks, microtasks and engine jobs |
//! | `op` | Polling, firing, clearing and releasing an op |
//! | `task`, `outcome` | One poll of a task, aborting it, and its result |
//! | `waker` | Where a wake goes. It only queues |
//! | `callback`, `bind` | Running one callback, and then reporting what it threw; tying one to a context |
//! | `thread_bound` | Letting a context travel inside a future that is `Send` |
//! | `observe` | Telling the observers |
//! | `guard` | Catching a panic, dropping a user's value, halting the loop |
//! | `context` | Capturing the values of `AsyncLocalStorage` and the span, and running in them |

pub mod bind;
pub mod callback;
pub mod context;
pub mod drain;
pub mod exit;
pub mod guard;
pub mod hold;
pub mod notice;
pub mod observe;
pub mod op;
pub mod outcome;
pub mod phase;
pub mod poll;
pub mod script;
pub mod sleep;
pub mod stuck;
pub mod task;
pub mod thread_bound;
#[cfg_attr(not(feature = "tokio"), path = "tokio/absent.rs")]
pub mod tokio;
pub mod turn;
pub mod virtual_time;
pub mod waiters;
pub mod waker;
