//! Connecting to one address, and to the first of several that answers.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use nodeloop_executor::observe::attribute;
use nodeloop_executor::{Phase, yield_to};
use nodeloop_timers::{Sleep, sleep};
use socket2::{SockAddr, SockRef, Socket, Type};

use crate::chance::{Role, Tap};
use crate::op::Label;
use crate::stream::Async;
use crate::sys::{Direction, Pollable};

/// How long an address may be silent before the next is tried: `autoSelectFamilyAttemptTimeout`.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// Sets the options of a socket before it connects.
pub type Prepare<'a> = &'a (dyn Fn(&Socket) -> io::Result<()> + Sync);

/// Resumes in the poll phase, or in the pending phase if it fails at once: libuv's `delayed_error`.
pub async fn one<T>(
    address: io::Result<SockAddr>,
    label: Label,
    prepare: Prepare<'_>,
) -> io::Result<Async<T>>
where
    T: Pollable + From<Socket>,
{
    if address.as_ref().is_ok_and(|address| Tap::refuses(kind_of(address), label.1, address)) {
        attribute(label.0.name(), || label.1.into(), || yield_to(Phase::Poll)).await;
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    let stream = match address.and_then(|address| begin::<T>(&address, label, prepare)) {
        Ok(stream) => stream,
        Err(error) => {
            attribute(label.0.name(), || label.1.into(), || yield_to(Phase::Pending)).await;
            return Err(error);
        }
    };
    let outcome = |stream: &T| {
        let socket = SockRef::from(stream);
        match (socket.peer_addr(), socket.take_error()?) {
            (_, Some(error)) => Err(error),
            (Err(error), None) if error.kind() == io::ErrorKind::NotConnected => {
                Err(io::ErrorKind::WouldBlock.into())
            }
            (peer, None) => peer.map(drop),
        }
    };
    stream.call(Direction::Write, label, outcome).await?;
    Ok(stream)
}

/// The type of the stream that connects to `address`.
fn kind_of(address: &SockAddr) -> &'static str {
    if address.is_unix() { "UnixStream" } else { "TcpStream" }
}

fn begin<T: Pollable + From<Socket>>(
    address: &SockAddr,
    label: Label,
    prepare: Prepare<'_>,
) -> io::Result<Async<T>> {
    #[cfg(target_os = "linux")]
    let socket = Socket::new(address.domain(), Type::STREAM.nonblocking(), None)?;
    #[cfg(not(target_os = "linux"))]
    let socket = Socket::new(address.domain(), Type::STREAM, None)
        .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))?;
    prepare(&socket)?;
    let is_connected = match socket.connect(address) {
        #[cfg(unix)]
        Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => false,
        #[cfg(windows)]
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => false,
        result => result.map(|()| true)?,
    };
    // Only now, because a socket that is not connecting yet reports a hang-up.
    let stream = Async::register(socket.into(), label.1)?;
    let stream = stream.tapped((kind_of(address), Role::Stream), Some(address));
    match is_connected {
        true => stream.registration.defer_first_write(),
        false => stream.registration.clear_writable(),
    }
    Ok(stream)
}

/// Happy Eyeballs (RFC 8305). Node closes a silent attempt when it moves on. Here it stays in the
/// race, or a server that is over 250 ms away could not be reached under a name with a dead address.
pub async fn any(
    addresses: impl Iterator<Item = SocketAddr>,
    label: Label,
    prepare: Prepare<'_>,
) -> io::Result<Async<TcpStream>> {
    let mut untried = alternate_families(addresses);
    // Each with whether its address is the last.
    let mut attempts = Vec::new();
    let mut delay: Option<Sleep> = None;
    let mut failure =
        io::Error::new(io::ErrorKind::InvalidInput, "there is no address to connect to");
    let winner = poll_fn(|cx| {
        loop {
            if delay.as_mut().is_none_or(|delay| delay.poll_unpin(cx).is_ready()) {
                if let Some(address) = untried.pop_front() {
                    attempts.push((
                        Box::pin(one(Ok(address.into()), label, prepare)),
                        untried.is_empty(),
                    ));
                }
                let start =
                    || attribute(label.0.name(), || label.1.into(), || sleep(ATTEMPT_DELAY));
                delay = (!untried.is_empty()).then(start);
                delay.as_mut().map(|delay| delay.poll_unpin(cx));
            }
            let ended = attempts.iter_mut().enumerate().find_map(|(index, (attempt, _))| {
                let Poll::Ready(result) = attempt.poll_unpin(cx) else { return None };
                Some((index, result))
            });
            match ended {
                None if attempts.is_empty() => return Poll::Ready(None),
                None => return Poll::Pending,
                Some((_, Ok(stream))) => return Poll::Ready(Some(stream)),
                Some((index, Err(error))) => {
                    delay = None;
                    if attempts.remove(index).1 {
                        failure = error;
                    }
                }
            }
        }
    });
    winner.await.ok_or(failure)
}

/// The first address, then the first of the other family, and so on.
fn alternate_families(addresses: impl Iterator<Item = SocketAddr>) -> VecDeque<SocketAddr> {
    let (mut first_family, mut counts) = (None, [0, 0]);
    let rank = |address: SocketAddr| {
        let family =
            usize::from(*first_family.get_or_insert(address.is_ipv4()) != address.is_ipv4());
        counts[family] += 1;
        ((counts[family], family), address)
    };
    let mut ranked: Vec<((usize, usize), SocketAddr)> = addresses.map(rank).collect();
    ranked.sort_unstable_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, address)| address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_families_take_turns_and_keep_their_own_order() {
        let list = |text: &str| text.split(' ').map(|one| one.parse().unwrap()).collect::<Vec<_>>();
        let given = list("[::1]:1 [::1]:2 [::1]:3 127.0.0.1:5 127.0.0.1:4");
        let tried = alternate_families(given.into_iter());
        assert_eq!(tried, list("[::1]:1 127.0.0.1:5 [::1]:2 127.0.0.1:4 [::1]:3"));
    }
}
