//! nodeloop with other crates and other programs. Every peer is on loopback.
//!
//! The tests that need curl or Node are ignored; `NODE` names the Node to use.

mod clients;
mod cluster;
#[path = "../../../support/mod.rs"]
mod common;
#[path = "../../../support/compile.rs"]
mod compile;
mod crates;
mod listeners;
#[cfg(unix)]
mod programs;
mod routes;
mod server;
mod support;
#[cfg(unix)]
mod wrappers;
