//! Files, with the names of `std::fs`: Node's `fs`.
//!
//! Every operation runs on the pool, and resumes in the poll phase. It begins when it is called, holds
//! the loop, and goes on if its future is dropped. If a change fails and its future was dropped
//! without ever being polled, that is an uncaught panic. The futures panic as that of
//! [`spawn_blocking`](crate::spawn_blocking) does.
//!
//! A change to a regular file or a directory is finished before its loop ends, also by a failure or a
//! panic, and before the process exits, on any thread. Only a crash loses it: a fatal signal, an abort,
//! or any panic under `panic = "abort"`. A failure that nobody has heard of by the exit is printed
//! then, and makes the exit code 101.
//!
//! Every operation waits for the bytes that the loop's [`File`]s accepted earlier. Otherwise
//! operations that are not awaited run side by side, as in Node.
//!
//! ```
//! use nodeloop::{Phase, fs, phase};
//!
//! #[nodeloop::main]
//! async fn main() -> std::io::Result<()> {
//!     assert!(fs::read_to_string("Cargo.toml").await?.contains("[package]"));
//!     assert_eq!(phase(), Phase::Poll);
//!     Ok(())
//! }
//! ```

mod access;
mod cursor;
mod dir;
pub(crate) mod effects;
mod file;
mod interrupt;
mod job;
mod journal;
mod lane;
mod lock;
mod open;
mod operation;
mod paths;
mod version;

pub use std::fs::{FileType, Metadata, Permissions};

pub use dir::{DirEntry, ReadDir, read_dir};
pub use file::{Closed, File, OpenOptions, Written};
pub use operation::Operation;
pub use paths::*;
