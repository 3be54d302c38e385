//! The tests are in `tests/`. The examples of the servers page are compiled and run from here.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/servers.md")]
struct Servers;
