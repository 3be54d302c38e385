//! What a real machine leaves to chance in I/O, for a loop on the virtual clock.
//!
//! The program keeps its real sockets and files. Two things are added around them:
//!
//! - On any virtual clock, the loop's [`Network`] knows which sockets are connected to each other, so
//!   that time can wait for the bytes between them.
//! - Under the explorer, the loop also has a [`Luck`], which is asked at each point where a real run
//!   could go more than one way.
//!
//! | File | Holds |
//! |---|---|
//! | `luck.rs` | The questions |
//! | `network.rs` | The record of the loop's sockets, and who is connected to whom |
//! | `arrivals.rs` | Waiting for bytes that are on their way, and holding back events that are to be late |
//! | `late.rs` | What is being held back |
//! | `tap.rs` | A socket's hook: its reads, writes and end |
//! | `disk.rs` | A file job's hook on its pool thread. `fs/effects.rs` decides when the job runs |

mod arrivals;
pub mod disk;
mod late;
mod luck;
mod network;
mod tap;

pub use luck::{
    Arrival, Datagram, FileFault, Luck, Names, Overlap, Progress, Subject, luck, meet_outside,
    set_luck, time,
};
pub use network::{Network, Role};
pub use tap::Tap;
