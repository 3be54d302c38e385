//! From names to addresses: Node's `dns.lookup`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::vec::IntoIter;

use futures::FutureExt;
use futures::future::FusedFuture;
use nodeloop_executor::next_tick;

use crate::op::pool_job;
use crate::pool::{self, Share};
use sealed::{Sealed, Target};

/// Finds the addresses of `host`, such as `"localhost:80"`, in the system's order: `dns.lookup`.
///
/// A name goes to the pool now, where lookups take half the threads at most, and resumes in the
/// poll phase. It holds the loop, and dropping the future cancels nothing. A literal address
/// resumes as a tick.
///
/// ```
/// use nodeloop::net::lookup_host;
///
/// nodeloop::block_on(async {
///     let address = lookup_host("localhost:80").await?.next().unwrap();
///     assert!(address.ip().is_loopback() && address.port() == 80);
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
///
/// # Errors
/// If the name is unknown, or has no valid port.
///
/// # Panics
/// The future panics if it is polled on another thread, or after its loop has ended.
#[doc(alias = "lookup", alias = "getaddrinfo")]
#[track_caller]
pub fn lookup_host<A: ToSocketAddrs>(
    host: A,
) -> impl FusedFuture<Output = io::Result<IntoIter<SocketAddr>>> + use<A> {
    resolve(&host)
}

/// [`lookup_host`], with a future that does not borrow `host`, or depend on its type.
#[track_caller]
pub(super) fn resolve(
    host: &dyn Sealed,
) -> impl FusedFuture<Output = io::Result<IntoIter<SocketAddr>>> + use<> {
    let name = match host.target() {
        Target::Literal(list) => return next_tick().map(|()| Ok(list.into_iter())).left_future(),
        Target::Name(name) => name,
    };
    let look_up = move || {
        std::net::ToSocketAddrs::to_socket_addrs(&name).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot look up {name:?} as host:port: {error}"))
        })
    };
    pool::start(pool_job!("lookup_host"), Share::Half, look_up).right_future()
}

/// An address, a list of them, or a name and a port: the types of `std::net::ToSocketAddrs`.
///
/// That trait cannot tell a name from a literal address without blocking. This one is sealed.
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

mod sealed {
    #[derive(Debug)]
    pub enum Target {
        Literal(Vec<std::net::SocketAddr>),
        /// `host:port`.
        Name(String),
    }

    pub trait Sealed {
        fn target(&self) -> Target;
    }
}

macro_rules! targets {
    ($($($type:ty),+ => |$this:ident| $target:expr;)+) => {$($(
        impl Sealed for $type {
            fn target(&self) -> Target {
                let $this = self;
                $target
            }
        }
    )+)+};
}

targets! {
    SocketAddr => |address| Target::Literal(vec![*address]);
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16) =>
        |address| Target::Literal(vec![SocketAddr::from(*address)]);
    [SocketAddr], Vec<SocketAddr> => |list| Target::Literal(list.to_vec());
    str, String => |text| match text.parse::<SocketAddr>() {
        Ok(address) => address.target(),
        Err(_) => Target::Name(text.to_owned()),
    };
    (&str, u16), (String, u16) => |pair| match pair.0.parse::<IpAddr>() {
        Ok(ip) => (ip, pair.1).target(),
        Err(_) => Target::Name(format!("{}:{}", pair.0, pair.1)),
    };
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target(&self) -> Target {
        (**self).target()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn slow_lookups_leave_half_the_pool_to_other_work() {
        nodeloop::block_on(async {
            // The system's resolver cannot be made slow, so these stand in for it.
            let slow = |_| {
                let (release, released) = channel::<()>();
                pool::start(pool_job!("lookup_host"), Share::Half, move || released.recv());
                release
            };
            let releases: Vec<_> = (0..8).map(slow).collect();
            let mut lookup = Box::pin(lookup_host("localhost:80"));
            for _ in 0..20 {
                crate::fs::read("Cargo.toml").await.unwrap();
                assert!(lookup.as_mut().now_or_never().is_none());
            }
            drop(releases);
            assert!(lookup.await.unwrap().all(|address| address.ip().is_loopback()));
        });
    }
}
