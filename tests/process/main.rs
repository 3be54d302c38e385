//! What a process shares with others: signals, children, the standard streams and its exit.

#![cfg(unix)]

mod children;
#[path = "../support/mod.rs"]
mod common;
mod exit;
mod pipelines;
mod signals;
mod stdio;
#[allow(dead_code, reason = "most of it is for sockets")]
#[path = "../net/support.rs"]
mod support;
