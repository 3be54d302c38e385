//! Sockets. Every peer is on loopback.

#[path = "../support/mod.rs"]
mod common;
mod faults;
#[cfg(all(target_os = "linux", not(nodeloop_portable)))]
mod gather;
mod host;
mod lifetime;
#[cfg(target_os = "linux")]
mod load;
mod options;
mod order;
mod pipe;
mod results;
mod sockets;
mod support;
mod to_end;
