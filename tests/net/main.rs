//! Sockets. Every peer is on loopback.

#[path = "../support/mod.rs"]
mod common;
mod faults;
mod host;
mod lifetime;
#[cfg(target_os = "linux")]
mod load;
mod options;
mod order;
mod results;
mod sockets;
mod support;
mod to_end;
