//! What the byte streams share, be they sockets, pipes or files.

mod adapter;
pub mod closing;
pub mod slices;
pub mod to_end;
pub mod tokio;

pub use adapter::Async;
pub use to_end::{ReadToEnd, ReadToString};
