//! The standard streams, and any pollable descriptor on the loop.

mod adapter;

pub use adapter::Async;
