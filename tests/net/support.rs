use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncWriteExt, FutureExt};
use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::testing::Log;
use nodeloop::{Builder, Phase, active_resources, immediate, phase, queue_in};
use socket2::{Domain, SockRef, Socket, Type};

pub use crate::common::*;

pub fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

pub fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind(any_port()).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A socket that has a port, and does not listen yet.
pub fn bound() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&any_port().into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

/// A port that is ours while the sockets live, and that refuses connections. It is the near end of a
/// connection, since on macOS a port that is only bound ignores them.
pub fn refusing_port() -> (impl Sized, SocketAddr) {
    let ((near, address), far) = (bound(), std::net::TcpListener::bind(any_port()).unwrap());
    near.connect(&far.local_addr().unwrap().into()).unwrap();
    ((near, far), address)
}

/// A stream on the loop, and a blocking peer.
#[track_caller]
pub fn pair() -> (TcpStream, std::net::TcpStream) {
    let listener = std::net::TcpListener::bind(any_port()).unwrap();
    let peer = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    peer.set_nodelay(true).unwrap();
    (TcpStream::from_std(listener.accept().unwrap().0).unwrap(), peer)
}

pub fn reset(peer: std::net::TcpStream) {
    SockRef::from(&peer).set_linger(Some(Duration::ZERO)).unwrap();
}

/// Writes until a write would have to wait, and returns the number of bytes.
pub fn fill(mut stream: &TcpStream) -> usize {
    std::iter::from_fn(|| stream.write(&[0; 1 << 16]).now_or_never()).map(Result::unwrap).sum()
}

/// What `main` logs on the real clock.
pub fn record(main: impl AsyncFnOnce(Log) -> io::Result<()>) -> Vec<String> {
    Log::record_with(Builder::new(), async |log| main(log).await.unwrap())
}

pub fn at(what: &str) -> String {
    format!("{what} in {}", phase())
}

/// The kinds of what holds the loop, other than main.
pub fn holding() -> Vec<&'static str> {
    let kinds = active_resources().holding.into_iter().map(|resource| resource.kind);
    kinds.filter(|kind| *kind != "main").collect()
}

pub async fn turns(count: usize) {
    for _ in 0..count {
        immediate().await;
    }
}

/// Counts turns until it is dropped, and keeps the loop from sleeping.
pub struct TurnCounter(Rc<Cell<usize>>);

impl TurnCounter {
    pub fn start() -> Self {
        fn count(turns: Rc<Cell<usize>>) {
            if Rc::strong_count(&turns) > 1 {
                turns.set(turns.get() + 1);
                queue_in(Phase::Prepare, || count(turns));
            }
        }
        let counter = TurnCounter(Rc::default());
        count(Rc::clone(&counter.0));
        counter
    }

    pub fn get(&self) -> usize {
        self.0.get()
    }
}

/// How many turns a loop takes in the next 50 ms.
pub fn turns_while_idle(event_loop: &nodeloop::Loop) -> usize {
    let done = event_loop.enter(|| nodeloop::spawn(nodeloop::sleep(ms(50))));
    std::iter::from_fn(|| (!done.is_finished()).then(|| event_loop.run_once())).count()
}

/// A worker that calls `look` only between jobs of 1 ms, and so in the timers phase.
pub async fn between_jobs<T>(mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..10_000 {
        nodeloop::sleep(ms(1)).await;
        if let Some(found) = look() {
            return found;
        }
    }
    panic!("it never came");
}

#[cfg(unix)]
pub use limits::*;

#[cfg(unix)]
mod limits {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    pub fn limit_descriptors(count: u64) {
        let limit = Rlimit { current: Some(count), ..getrlimit(Resource::Nofile) };
        setrlimit(Resource::Nofile, limit).expect("the hard limit on open files is too low");
    }

    /// Lowers this process's limit, and takes every descriptor below it.
    pub fn use_up_descriptors() -> Vec<std::fs::File> {
        limit_descriptors(64);
        std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect()
    }
}
