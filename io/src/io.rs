//! The standard streams, and any pollable descriptor on the loop.
//!
//! ```
//! use nodeloop::io::stdout;
//!
//! #[nodeloop::main]
//! async fn main() -> std::io::Result<()> {
//!     // Unlike `println!`, this leaves the loop running while a slow reader catches up.
//!     stdout().write_all(b"hello\n").await
//! }
//! ```

pub use crate::stdio::{Stderr, Stdin, Stdout, WriteAll, stderr, stdin, stdout};
pub use crate::stream::{Async, ReadToEnd, ReadToString};
