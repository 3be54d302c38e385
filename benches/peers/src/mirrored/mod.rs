//! The workloads for which nodeloop and tokio have the same API. Each file here is compiled twice, so
//! that one text serves both.
#![expect(clippy::duplicate_mod)]

mod tokio_idioms;

use std::time::Duration;

use crate::measure::Stopwatch;

pub const MIB: usize = 1 << 20;

type Job = Box<dyn FnOnce() + Send>;

#[path = "."]
pub mod on_nodeloop {
    mod cancelling;
    mod files;
    mod processes;
    mod scheduling;
    mod servers;
    mod sockets;

    use std::{pin::Pin, time::Instant};

    use futures::{AsyncReadExt, AsyncWriteExt, StreamExt};
    use nodeloop::fs::File as Positioned;
    use nodeloop::io::pipe;
    use nodeloop::{JoinSet, fs, immediate, io, net, process, signal, sleep, sleep_until, spawn};

    pub async fn run(name: &str) -> Option<Vec<f64>> {
        let figures = files::run(name).await.or(processes::run(name).await);
        let figures = figures.or(cancelling::run(name).await);
        let figures = figures.or(servers::run(name).await);
        figures.or(scheduling::run(name).await).or(sockets::run(name).await)
    }

    async fn next_entry(entries: &mut fs::ReadDir) -> Option<fs::DirEntry> {
        entries.next().await.map(Result::unwrap)
    }

    fn reset(timer: Pin<&mut nodeloop::Sleep>, deadline: Instant) {
        timer.get_mut().reset(deadline);
    }

    #[derive(Clone)]
    struct Signal(nodeloop::AbortSignal);

    impl Signal {
        async fn finishes(&self, work: impl Future<Output = ()>) -> bool {
            self.0.race(work).await.is_ok()
        }
    }

    fn abortable() -> (Signal, impl FnOnce()) {
        let controller = nodeloop::AbortController::new();
        (Signal(controller.signal()), move || controller.abort())
    }

    async fn read_within(mut stream: net::UnixStream, limit: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).limit(limit).await.unwrap();
        bytes
    }

    fn poster() -> impl Fn(super::Job) + Send {
        let remote = nodeloop::Remote::new();
        move |job| remote.post(job).unwrap()
    }

    fn listen_for_sigusr1() -> impl AsyncFnMut() {
        let listener = signal::listen(signal::Signal::USER1).unwrap();
        async move || listener.recv().await.unwrap()
    }
}

#[path = "."]
pub mod on_tokio {
    mod cancelling;
    mod files;
    mod processes;
    mod scheduling;
    mod servers;
    mod sockets;

    use std::{pin::Pin, time::Instant};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::signal::unix::{SignalKind, signal};
    use tokio::task::{JoinSet, spawn_local as spawn, yield_now as immediate};
    use tokio::time::sleep;
    use tokio::{fs, io, net, process};

    use super::tokio_idioms::{Positioned, pipe, read_within};

    pub async fn run(name: &str) -> Option<Vec<f64>> {
        let figures = files::run(name).await.or(processes::run(name).await);
        let figures = figures.or(cancelling::run(name).await);
        let figures = figures.or(servers::run(name).await);
        figures.or(scheduling::run(name).await).or(sockets::run(name).await)
    }

    async fn next_entry(entries: &mut fs::ReadDir) -> Option<fs::DirEntry> {
        entries.next_entry().await.unwrap()
    }

    fn sleep_until(deadline: std::time::Instant) -> tokio::time::Sleep {
        tokio::time::sleep_until(deadline.into())
    }

    fn reset(timer: Pin<&mut tokio::time::Sleep>, deadline: Instant) {
        timer.reset(deadline.into());
    }

    #[derive(Clone)]
    struct Signal(tokio_util::sync::CancellationToken);

    impl Signal {
        async fn finishes(&self, work: impl Future<Output = ()>) -> bool {
            self.0.run_until_cancelled(work).await.is_some()
        }
    }

    fn abortable() -> (Signal, impl FnOnce()) {
        let token = tokio_util::sync::CancellationToken::new();
        (Signal(token.clone()), move || token.cancel())
    }

    fn poster() -> impl Fn(super::Job) + Send {
        let runtime = tokio::runtime::Handle::current();
        move |job| drop(runtime.spawn(async { job() }))
    }

    fn listen_for_sigusr1() -> impl AsyncFnMut() {
        let mut listener = signal(SignalKind::user_defined1()).unwrap();
        async move || listener.recv().await.unwrap()
    }
}

/// The microseconds for each MiB, of reading 1 MiB and of reading 256.
async fn at_both_sizes(mut read: impl AsyncFnMut(usize) -> Vec<u8>) -> Vec<f64> {
    let mut figures = Vec::new();
    for (size, times) in [(MIB, 64), (256 * MIB, 1)] {
        let watch = Stopwatch::start();
        for _ in 0..times {
            assert_eq!(read(size).await.len(), size);
        }
        figures.push(watch.cpu_per(size * times / MIB) / 1e3);
    }
    figures
}

/// A program that prints `size` bytes. Its own time is not counted.
fn printer(size: usize) -> std::process::Command {
    let mut command = std::process::Command::new("head");
    command.args(["-c", &size.to_string(), "/dev/zero"]);
    command
}

/// Makes a loop for each sleep, as a suite of tests does.
pub fn short_loops(run: impl Fn(Duration)) -> Vec<f64> {
    let watch = Stopwatch::start();
    (0..200).for_each(|_| run(Duration::from_millis(1)));
    vec![watch.cpu_per(200) / 1e3]
}

/// A client as tokio's crates make them: a task of tokio's owns the connection, behind a channel.
pub async fn tokio_client() -> Vec<f64> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::sync::{mpsc, oneshot};

    const TRIPS: usize = 30_000;
    let (mut near, mut far) = tokio::net::UnixStream::pair().unwrap();
    let (requests, mut inbox) = mpsc::unbounded_channel::<(u8, oneshot::Sender<u8>)>();
    tokio::spawn(async move {
        while let Ok(byte) = far.read_u8().await {
            far.write_u8(byte).await.unwrap();
        }
    });
    tokio::spawn(async move {
        while let Some((byte, reply)) = inbox.recv().await {
            near.write_u8(byte).await.unwrap();
            reply.send(near.read_u8().await.unwrap()).unwrap();
        }
    });
    let watch = Stopwatch::start();
    for trip in 0..TRIPS {
        let (reply, answer) = oneshot::channel();
        requests.send((trip as u8, reply)).unwrap();
        assert_eq!(answer.await, Ok(trip as u8));
    }
    vec![watch.cpu_per(TRIPS) / 1e3]
}
