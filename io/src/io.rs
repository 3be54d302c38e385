//! The standard streams, piping one stream into another, and any pollable descriptor on the loop.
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

/// The traits whose methods read and write our streams, so that a program needs no `futures` for that.
#[doc(no_inline)]
pub use futures::io::{
    AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader, BufWriter, copy,
};

pub use crate::pipe::{Readable, Writable, pipe};
pub use crate::stdio::{Stderr, Stdin, Stdout, WriteAll, stderr, stdin, stdout};
pub use crate::stream::{Async, ReadToEnd, ReadToString};
