//! Sockets, signals, child processes and the standard streams. Every peer is on loopback.

mod faults;
mod host;
mod lifetime;
#[cfg(target_os = "linux")]
mod load;
mod order;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod signal;
mod sockets;
#[cfg(unix)]
mod stdio;
mod support;
