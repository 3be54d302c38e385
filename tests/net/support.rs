use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use futures::{AsyncWriteExt, FutureExt};
use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::testing::Log;
use nodeloop::{Builder, Phase, active_resources, immediate, phase, queue_in};
use socket2::{Domain, SockRef, Socket, Type};

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

pub fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind(any_port()).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A port that is ours while the socket lives, and on which nobody listens.
pub fn refusing_port() -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&any_port().into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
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

pub fn panic_message<R>(f: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(f)).err().expect("it should have panicked");
    let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
    text.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap()
}

#[cfg(unix)]
pub use isolated::*;

/// For tests of what a whole process shares: signals, limits and the standard streams.
#[cfg(unix)]
mod isolated {
    use std::process::{Command, Stdio};

    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    const MARK: &str = "NODELOOP_TEST_IS_ALONE";

    /// The command that runs only the calling test, in a new process. There, this runs `test`
    /// instead and exits.
    pub fn rerun(test: impl FnOnce()) -> Command {
        if std::env::var_os(MARK).is_some() {
            test();
            std::process::exit(0);
        }
        let name = std::thread::current().name().unwrap().to_owned();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([&name, "--exact", "--include-ignored", "--nocapture"]).env(MARK, "1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs `test` in a process of its own.
    pub fn alone(test: impl FnOnce()) {
        let output = rerun(|| (test(), eprintln!("passed")).0).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stderr);
        let Some(report) = printed.strip_suffix("passed\n") else { panic!("{output:?}") };
        print!("{report}");
    }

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
