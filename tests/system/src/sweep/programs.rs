//! The programs whose system calls fail. Each passes every error up, as a user's would.

use std::convert::Infallible;
use std::io::{self, SeekFrom};
use std::process::ExitCode;
use std::time::Duration;

use futures::future::{LocalBoxFuture, try_join};
use futures::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, FutureExt, TryStreamExt};
use nodeloop::fs::{self, File};
use nodeloop::net::{TcpListener, TcpStream, UdpSocket, UnixStream};
use nodeloop::process::{Command, Stdio};
use nodeloop::signal::{self, Signal};
use nodeloop::{Builder, immediate, sleep, spawn_blocking};
use rustix::process::{self as system, PTracer};

use crate::support::{raise, wait_for_file};

pub struct Program {
    pub name: &'static str,
    /// It returns what it has found, which is then printed.
    main: fn() -> LocalBoxFuture<'static, io::Result<String>>,
    pub output: &'static str,
    /// Its standard input and output are pipes, and not files.
    pub has_pipes: bool,
}

macro_rules! program {
    ($name:ident, $output:literal) => {
        Program {
            name: stringify!($name),
            main: || $name().boxed_local(),
            output: $output,
            has_pipes: false,
        }
    };
}

pub const PROGRAMS: [Program; 9] = [
    program!(timers, "42\n"),
    program!(files, "one two|two|3 files\n"),
    program!(unawaited_writes, "\"log line\"\n"),
    program!(sockets, "tcp unix udp\n"),
    program!(children, "piped|captured|Some(3)\n"),
    program!(signals, "heard\n"),
    program!(streams, "from stdin\n11 bytes\n"),
    Program {
        name: "piped_streams",
        has_pipes: true,
        ..program!(streams, "from stdin\n11 bytes\n")
    },
    program!(server, "hello\n"),
];

/// The regular files that they read and write.
pub const FILES: [&str; 6] = ["stdin", "stdout", "data/new", "data/kept", "data/copy", "log"];
pub const INPUT: &str = "from stdin\n";
pub const HUNG_UP: &str = "the server has closed the connection";

pub fn run(name: &str, hosts_tokio: bool) -> ExitCode {
    let program = PROGRAMS.iter().find(|program| program.name == name).unwrap();
    // Some systems let only ancestors trace a process, and strace is its sibling.
    let _ = system::set_ptracer(PTracer::ProcessID(system::getppid().unwrap()));
    std::fs::write("started", "").unwrap();
    wait_for_file("traced".as_ref());
    let main = async { (program.main)().await.map(|found| println!("{found}")) };
    let result = Builder::new().tokio(hosts_tokio).run_main(main);
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn loopback() -> std::net::SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

async fn timers() -> io::Result<String> {
    for _ in 0..3 {
        sleep(Duration::from_millis(2)).await;
        immediate().await;
    }
    Ok(spawn_blocking(|| 6 * 7).await.to_string())
}

async fn files() -> io::Result<String> {
    fs::create_dir("data").await?;
    let mut file = File::create_new("data/new").await?;
    file.write_all(b"one ").await?;
    AsyncWriteExt::write_all(&mut file, b"two three").await?;
    file.set_len(7).await?;
    file.sync_all().await?;
    fs::rename("data/new", "data/kept").await?;
    fs::copy("data/kept", "data/copy").await?;
    fs::copy("data/copy", "data/copy").await?;
    fs::hard_link("data/kept", "data/link").await?;
    fs::write("data/new", "short-lived").await?;
    fs::remove_file("data/new").await?;

    let mut rest = String::new();
    file.seek(SeekFrom::Start(4)).await?;
    file.read_to_string(&mut rest).await?;
    let entries: Vec<_> = fs::read_dir("data").await?.try_collect().await?;
    Ok(format!("{}|{rest}|{} files", fs::read_to_string("data/copy").await?, entries.len()))
}

/// Nobody waits for the write, so only the loop can say that it has failed.
async fn unawaited_writes() -> io::Result<String> {
    AsyncWriteExt::write_all(&mut File::create("log").await?, b"log line").await?;
    Ok(format!("{:?}", fs::read_to_string("log").await?))
}

async fn sockets() -> io::Result<String> {
    let listener = TcpListener::bind(loopback())?;
    let connecting = TcpStream::connect(listener.local_addr()?);
    let (mut client, (mut server, _)) = try_join(connecting, listener.accept()).await?;
    let mut found = String::new();
    client.write_all(b"tcp ").await?;
    client.end().await?;
    server.read_to_string(&mut found).await?;

    // More than the kernel takes at once, so that the writer has to wait.
    let ((mut near, mut far), mut bytes) = (UnixStream::pair()?, vec![0; 300_000]);
    try_join(near.write_all(&b"unix ".repeat(60_000)), far.read_exact(&mut bytes)).await?;
    found += &String::from_utf8_lossy(&bytes[299_995..]);

    let socket = UdpSocket::bind(loopback())?;
    socket.send_to(b"udp", socket.local_addr()?).await?;
    let count = socket.recv(&mut bytes).await?;
    Ok(found + &String::from_utf8_lossy(&bytes[..count]))
}

async fn children() -> io::Result<String> {
    let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    cat.stdin.as_mut().unwrap().write_all(b"piped").await?;
    let piped = cat.wait_with_output().await?.stdout;
    let captured = Command::new("printf").arg("captured").output().await?.stdout;
    let code = Command::new("sh").args(["-c", "exit 3"]).status().await?.code();
    Ok(format!("{}|{}|{code:?}", piped.escape_ascii(), captured.escape_ascii()))
}

async fn signals() -> io::Result<String> {
    let pressed = signal::ctrl_c();
    raise(system::Signal::INT)?;
    pressed.await?;
    let listener = signal::listen(Signal::USER1)?;
    raise(system::Signal::USR1)?;
    listener.recv().await?;
    Ok("heard".into())
}

async fn streams() -> io::Result<String> {
    let mut text = String::new();
    nodeloop::io::stdin().read_to_string(&mut text).await?;
    let (awaited, unawaited) = text.split_at(text.len() / 2);
    nodeloop::io::stdout().write_all(awaited.as_bytes()).await?;
    drop(nodeloop::io::stdout().write_all(unawaited.as_bytes()));
    Ok(format!("{} bytes", text.len()))
}

async fn server() -> io::Result<String> {
    let listener = TcpListener::bind(loopback())?;
    let connecting = TcpStream::connect(listener.local_addr()?);
    let hello = |_| async { Ok::<_, Infallible>(hyper::Response::new("hello".to_owned())) };
    let server = nodeloop::spawn(nodeloop::hyper::serve(listener, tower::service_fn(hello)));

    let (mut client, mut answer) = (connecting.await?, String::new());
    let exchange = async {
        client.write_all(b"GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").await?;
        client.read_to_string(&mut answer).await
    };
    let is_hang_up = |error: &io::Error| {
        matches!(error.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe)
    };
    exchange.await.or_else(|error| if is_hang_up(&error) { Ok(0) } else { Err(error) })?;
    server.abort();
    Ok(answer.split_once("\r\n\r\n").ok_or(io::Error::other(HUNG_UP))?.1.to_owned())
}
