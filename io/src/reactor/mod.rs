//! The reactor: it learns which descriptors are ready, and resumes their waiters in the poll phase.
//!
//! A read that has to wait takes this path:
//! 1. `wait.rs` asks the descriptor's reading *half* whether the call may be made. If not, or if the
//!    call would block, the caller joins that half's queue.
//! 2. `poller.rs` sleeps for the loop, and notes each event in the table.
//! 3. `dispatcher.rs` *delivers* the half: it resumes the first waiter, which tries step 1 again.
//!
//! | File | Holds |
//! |---|---|
//! | `wait.rs` | One caller's wait: try the call, queue, try again |
//! | `registration.rs` | The key that a socket or a pipe has to its entry in the table |
//! | `gather.rs`, `unread.rs` | What a registration keeps for its stream: a run of small writes, and bytes that were put back |
//! | `poller.rs`, `watcher.rs` | Sleeping in the system's poller, on the loop's thread or on a helper's |
//! | `dispatcher.rs` | The source that runs the poll phase's deliveries |
//! | `table.rs`, `order.rs` | A loop's entries, and the order in which a poll phase serves them |
//! | `reorder.rs` | Other orders, for the explorer |
//! | `half.rs` | One direction of one entry, which is made of the three below |
//! | `readiness.rs`, `budget.rs`, `queue.rs` | Whether a call can succeed, how many a turn allows, and who waits |

mod budget;
mod dispatcher;
#[cfg_attr(any(not(target_os = "linux"), nodeloop_portable), path = "gather_absent.rs")]
pub(crate) mod gather;
mod half;
mod order;
mod poller;
mod queue;
mod readiness;
mod registration;
mod reorder;
mod table;
pub(crate) mod unread;
mod wait;
mod watcher;

pub(crate) use budget::READS_IN_A_TURN;
pub(crate) use dispatcher::install_source;
pub use poller::install;
pub(crate) use registration::{ReadinessHandle, Registration};
pub(crate) use wait::IoWait;
