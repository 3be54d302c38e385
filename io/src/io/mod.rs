//! The standard streams, and any pollable descriptor on the loop.

mod adapter;
mod input;
mod output;

pub use adapter::Async;
pub use input::{Stdin, stdin};
pub use output::{Stderr, Stdout, stderr, stdout};
