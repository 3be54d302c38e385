//! Runs a program of I/O on nodeloop's public API. `../node/io.js` is its twin.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::pin::Pin;
use std::process::Stdio;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, thread};

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, FutureExt};
use nodeloop::net::{Destroyed, TcpListener, TcpStream, UdpSocket, UnixListener, UnixStream};
use nodeloop::process::Command;
use nodeloop::signal::{self, Signal};
use nodeloop::testing::{Log, busy_wait};
use nodeloop::{
    Builder, Phase, Promise, fs, immediate, queue_in, queue_tick, set_immediate, set_timeout,
    spawn_eager,
};

use crate::program::{Block, Statement};
use crate::stores::{self, Stores};

const TURNS: u32 = 12;
const LOOPBACK: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// The slots of the streams that are connected beforehand. Each even one is the peer of the next.
const PAIRED: u32 = 6;
const FIRST_UNIX: u32 = 4;

trait Stream: AsyncRead + AsyncWrite + Unpin {
    fn destroy(self: Box<Self>) -> Destroyed;
}

macro_rules! streams {
    ($($type:ty),*) => {$(
        impl Stream for $type {
            fn destroy(self: Box<Self>) -> Destroyed {
                <$type>::destroy(*self)
            }
        }
    )*};
}
streams!(TcpStream, UnixStream);

struct Socket {
    stream: Box<dyn Stream>,
    has_ended: bool,
    peer_has_ended: bool,
    /// What its next event runs.
    handler: Option<Block>,
}

struct Run {
    log: Log,
    stores: Stores,
    sockets: RefCell<BTreeMap<u32, Socket>>,
    slots: Cell<u32>,
    /// A port that listens, and one that refuses.
    ports: [SocketAddr; 2],
    path: PathBuf,
    udp: [UdpSocket; 2],
    is_over: Cell<bool>,
    races: Races,
    _folder: tempfile::TempDir,
}

/// A signal reaches every loop of the process, and all pools' threads have one name.
pub static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// What happens to the races of a program.
pub enum Races {
    /// It waits for each pool job and each timer as it starts them, so that it has only one order.
    Settled,
    /// They are left to the machine, and this is called after each line.
    Open(Box<dyn Fn(&Log)>),
}

/// Runs `program` for a fixed number of turns, and returns its log.
pub fn run(program: &Block) -> String {
    let (_alone, stores) = (ALONE.lock(), Stores::default());
    let main = async |log| main(program, log, &stores, Races::Settled).await.unwrap();
    let log = Log::record_with(Builder::new().pool_size(1), main);
    stores.note_leaks(log.join(" ").trim_end_matches([' ', '|']).to_owned())
}

pub async fn main(program: &Block, log: Log, stores: &Stores, races: Races) -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let (tcp, path) = (TcpListener::bind(LOOPBACK)?, folder.path().join("socket"));
    let (unix, signals) = (UnixListener::bind(&path)?, signal::listen(Signal::USER2)?);
    let refusing = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None)?;
    refusing.bind(&LOOPBACK.into())?;
    let ports = [tcp.local_addr()?, refusing.local_addr()?.as_socket().unwrap()];
    let udp = [UdpSocket::bind(LOOPBACK)?, UdpSocket::bind(LOOPBACK)?];
    udp[0].connect(udp[1].local_addr()?)?;
    udp[1].connect(udp[0].local_addr()?)?;
    let (sockets, slots, is_over) = Default::default();
    let run = Rc::new(Run {
        log,
        stores: stores.clone(),
        sockets,
        slots,
        ports,
        path,
        udp,
        is_over,
        races,
        _folder: folder,
    });
    for _ in 0..2 {
        let client = TcpStream::connect(ports[0]).await?;
        let server = tcp.accept().await?.0;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        _ = (run.adopt(client), run.adopt(server));
    }
    _ = (run.adopt(UnixStream::connect(&run.path).await?), run.adopt(unix.accept().await?.0));

    run.each(async move |run| run.accept(tcp.accept().await.unwrap().0));
    run.each(async move |run| run.accept(unix.accept().await.unwrap().0));
    run.each(async move |run| run.emit(signals.recv().await.map_or("failed", |()| "signal")));
    for side in 0..2 {
        run.each(async move |run| {
            run.udp[side].recv(&mut [0; 8]).await.unwrap();
            run.emit(format_args!("message{side}"));
        });
    }
    immediate().await;
    immediate().await;
    for turn in 0..TURNS {
        let next = immediate();
        if turn == 0 {
            run.all(program)
        } else {
            run.emit("|")
        }
        next.await;
    }
    run.is_over.set(true);
    Ok(())
}

/// The state letter in a `stat` file of `/proc`, if its name is `name`.
fn state(path: PathBuf, name: &str) -> Option<char> {
    let stat = std::fs::read_to_string(path).ok()?;
    stat.split_once(&format!("({name}) "))?.1.chars().next()
}

/// Blocks until the pool has done its work and fallen asleep.
fn settle_pool() {
    let is_busy = |task: io::Result<std::fs::DirEntry>| {
        state(task.unwrap().path().join("stat"), "nodeloop-pool").is_some_and(|state| state != 'S')
    };
    // A later job is run after the earlier ones, by a thread that has its name by then.
    let (done, is_done) = std::sync::mpsc::channel();
    drop(nodeloop::spawn_blocking(move || done.send(())));
    is_done.recv().unwrap();
    while std::fs::read_dir("/proc/self/task").unwrap().any(is_busy) {
        thread::yield_now();
    }
}

/// Whether a stream may write and end. `../README.md` says why not.
fn is_free(sockets: &BTreeMap<u32, Socket>, slot: u32) -> bool {
    sockets.get(&(slot ^ 1)).is_some_and(|peer| slot >= FIRST_UNIX || !peer.has_ended)
}

impl Run {
    fn emit(&self, label: impl std::fmt::Display) {
        if !self.is_over.get() {
            self.log.push(format_args!("{label}{}", stores::suffix()));
            if let Races::Open(after_line) = &self.races {
                after_line(&self.log);
            }
        }
    }

    fn settle(&self, wait: impl FnOnce()) {
        if matches!(self.races, Races::Settled) {
            wait();
        }
    }

    /// Runs `body` as a background task, again and again.
    fn each(self: &Rc<Self>, body: impl AsyncFn(&Rc<Run>) + 'static) {
        self.start(async move |run| {
            loop {
                body(&run).await;
            }
        });
    }

    fn start(self: &Rc<Self>, body: impl AsyncFnOnce(Rc<Run>) + 'static) {
        let run = self.clone();
        spawn_eager(async move { body(run).await }).set_ref(false);
    }

    /// Runs `body` where `future` resumes.
    fn after(self: &Rc<Self>, future: impl Future + 'static, body: &Block) {
        let callback = self.callback(body);
        self.start(async move |_| (future.await, callback()).1);
    }

    fn callback(self: &Rc<Self>, body: &Block) -> impl FnOnce() + use<> {
        let (run, body) = (self.clone(), body.clone());
        move || run.all(&body)
    }

    fn accept(self: &Rc<Self>, stream: impl Stream + 'static) {
        let slot = self.adopt(stream);
        self.emit(format_args!("accept{slot}"));
        self.write(slot);
    }

    /// Gives a stream the next slot, and logs its events.
    fn adopt(self: &Rc<Self>, stream: impl Stream + 'static) -> u32 {
        let (slot, stream) = (self.slots.replace(self.slots.get() + 1), Box::new(stream));
        let socket = Socket { stream, has_ended: false, peer_has_ended: false, handler: None };
        self.sockets.borrow_mut().insert(slot, socket);
        self.start(async move |run| while run.next_event(slot).await.is_some() {});
        slot
    }

    async fn next_event(self: &Rc<Self>, slot: u32) -> Option<()> {
        let read = poll_fn(|cx| match self.sockets.borrow_mut().get_mut(&slot) {
            Some(socket) => Pin::new(&mut socket.stream).poll_read(cx, &mut [0; 64]).map(Some),
            None => Poll::Ready(None),
        });
        let result = read.await?;
        let handler = self.sockets.borrow_mut().get_mut(&slot)?.handler.take();
        match result {
            Ok(0) => {
                self.emit(format_args!("end{slot}"));
                self.sockets.borrow_mut().get_mut(&slot)?.peer_has_ended = true;
            }
            Ok(count) => self.emit(format_args!("data{slot}={count}")),
            Err(_) => {
                self.emit(format_args!("reset{slot}"));
                self.sockets.borrow_mut().remove(&slot);
            }
        }
        self.all(&handler.unwrap_or_default());
        result.ok().filter(|count| *count > 0).map(drop)
    }

    fn write(&self, slot: u32) {
        let mut sockets = self.sockets.borrow_mut();
        let has_peer = slot >= PAIRED || is_free(&sockets, slot);
        if let Some(socket) = sockets.get_mut(&slot).filter(|it| has_peer && !it.has_ended) {
            let mut cx = Context::from_waker(Waker::noop());
            let written = Pin::new(&mut socket.stream).poll_write(&mut cx, b"x");
            assert!(matches!(written, Poll::Ready(Ok(1))), "{written:?}");
        }
    }

    fn all(self: &Rc<Self>, body: &Block) {
        body.0.iter().filter(|_| !self.is_over.get()).for_each(|statement| self.step(statement));
    }

    fn step(self: &Rc<Self>, Statement { word, numbers, body }: &Statement) {
        let number = numbers.first().copied().unwrap_or(0);
        match word.as_str() {
            "log" => self.emit(number),
            "scope" => self.stores.run(number / 6, number % 6, || self.all(body)),
            "queue_tick" => queue_tick(self.callback(body)),
            "then" => drop(Promise::ok(()).finally(self.callback(body))),
            "set_immediate" => drop(set_immediate(self.callback(body))),
            "set_timeout" => {
                set_timeout(Duration::ZERO, self.callback(body));
                self.settle(|| busy_wait(Duration::from_millis(1)));
            }
            "write" => self.write(number),
            "on" | "end" | "destroy" => _ = self.use_socket(word, number, body),
            "connect" if number % 2 == 0 => {
                self.connect(TcpStream::connect(self.ports[number as usize / 2]), body);
            }
            "connect" => {
                let path = self.path.with_extension(if number == 1 { "" } else { "missing" });
                self.connect(UnixStream::connect(path), body);
            }
            "send" => {
                let callback = self.callback(body);
                self.start(async move |run| {
                    run.udp[number as usize].send(b"x").await.unwrap();
                    callback();
                });
            }
            "stat" => {
                self.after(fs::metadata(if number == 0 { "/" } else { "/missing" }), body);
                self.settle(settle_pool);
            }
            "raise" => signal_hook::low_level::raise(signal_hook::consts::SIGUSR2).unwrap(),
            "child" => self.child(body),
            _ => panic!("unknown statement `{word}`"),
        }
    }

    fn use_socket(self: &Rc<Self>, word: &str, slot: u32, body: &Block) -> Option<()> {
        let mut sockets = self.sockets.borrow_mut();
        let peer_has_ended = sockets.get(&(slot ^ 1)).is_some_and(|peer| peer.has_ended);
        if (word == "end" && !is_free(&sockets, slot)) || (word == "destroy" && peer_has_ended) {
            return None;
        }
        // Node destroys a stream once both of its sides have ended.
        let socket = sockets.get_mut(&slot).filter(|it| !(it.has_ended && it.peer_has_ended))?;
        match word {
            "on" => socket.handler = Some(body.clone()),
            "end" if std::mem::replace(&mut socket.has_ended, true) => {}
            // Node's `end` reaches the kernel only in the pending phase, and ours at once.
            "end" => {
                let (run, callback) = (self.clone(), self.callback(body));
                queue_in(Phase::Pending, move || {
                    if let Some(socket) = run.sockets.borrow_mut().get_mut(&slot) {
                        let _ = socket.stream.close().now_or_never();
                    }
                    callback();
                });
            }
            // It would call off Node's `end`, which may not have been carried out yet.
            _ if socket.has_ended => {}
            _ => self.after(sockets.remove(&slot)?.stream.destroy(), body),
        }
        Some(())
    }

    fn connect<S: Stream + 'static>(
        self: &Rc<Self>,
        connecting: impl Future<Output = io::Result<S>> + 'static,
        body: &Block,
    ) {
        let callback = self.callback(body);
        self.start(async move |run| {
            match connecting.await {
                Ok(stream) => run.emit(format_args!("connect{}", run.adopt(stream))),
                Err(_) => run.emit("refused"),
            }
            callback();
        });
    }

    fn child(self: &Rc<Self>, body: &Block) {
        let mut child = Command::new("echo").stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, stat) =
            (child.stdout.take().unwrap(), format!("/proc/{}/stat", child.id()));
        self.start(async move |run| {
            run.emit(stdout.read(&mut [0; 8]).await.map_or("failed", |_| "output"))
        });
        self.after(child.wait(), body);
        while state(stat.clone().into(), "echo").is_none_or(|state| state != 'Z') {
            // It had ended before `wait`, which has reaped it.
            if !std::fs::exists(&stat).unwrap() {
                break;
            }
            thread::yield_now();
        }
    }
}
