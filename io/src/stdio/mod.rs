//! The standard streams, which the process shares with its launcher, its children and `print!`.

mod input;
#[cfg(unix)]
mod input_polled;
mod input_thread;
mod output;
mod sink;
mod write_all;

pub use input::{Stdin, stdin};
pub use output::{Stderr, Stdout, stderr, stdout};
pub use write_all::WriteAll;
