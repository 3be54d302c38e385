//! Programs with sockets, files, children and signals, on the real clock. See `../README.md`.

mod explored;
mod generate;
mod interpret;

pub use generate::generate;
pub use interpret::run;
