//! Every stream type, driven in each way that the traits of futures-io allow. The runs are seeded.
//!
//! `tests/interop` sends the same subjects through real wrappers: a compressor, a codec and TLS.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod common;
mod driver;
mod file;
mod given_up;
mod piped;
mod streams;
mod subjects;
