//! Recipes for files, sockets, children and threads.

use std::net::{Ipv4Addr, SocketAddr};

use futures::{AsyncReadExt, AsyncWriteExt, TryStreamExt};
use nodeloop::net::{TcpListener, TcpStream, UdpSocket, lookup_host};
use nodeloop::process::Command;
use nodeloop::signal::Signal;
use nodeloop::testing::Log;
use nodeloop::*;

use crate::ruler;
use crate::support::ms;

/// Logs `name`, shows where that ran, and lets the loop finish its turn.
async fn mark(log: &Log, name: impl std::fmt::Display) {
    log.push(name);
    ruler(log);
    immediate().await;
}

async fn pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

pub async fn files(log: Log) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("b"), "text").await.unwrap();
    mark(&log, "written").await;
    mark(&log, fs::read_to_string(folder.path().join("b")).await.unwrap()).await;
    mark(&log, fs::metadata(folder.path().join("b")).await.unwrap().len()).await;
    fs::File::create(folder.path().join("a")).await.unwrap().destroy().await;
    mark(&log, "closed").await;
    let entries = fs::read_dir(folder.path()).await.unwrap();
    let mut names: Vec<_> = entries.map_ok(|entry| entry.file_name()).try_collect().await.unwrap();
    names.sort();
    mark(&log, names.join(" ".as_ref()).to_string_lossy()).await;
}

pub async fn sockets(log: Log) {
    let (mut client, mut server) = pair().await;
    immediate().await;
    let written = log.clone();
    queue_tick(log.later("earlier"));
    spawn_eager(async move {
        client.write_all(b"x").await.unwrap();
        next_tick().await;
        written.push("written");
    });
    log.push("caller");
    mark(&log, server.read(&mut [0; 8]).await.unwrap()).await;

    lookup_host(("localhost", 0)).await.unwrap().for_each(drop);
    mark(&log, "found").await;
    let socket = UdpSocket::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
    socket.send_to(b"ab", socket.local_addr().unwrap()).await.unwrap();
    log.push("sent");
    mark(&log, socket.recv(&mut [0; 8]).await.unwrap()).await;
}

pub async fn back_pressure(log: Log) {
    const SIZE: u64 = 32 << 20;
    let ((mut client, mut server), sent) = (pair().await, log.later("sent"));
    spawn_eager(async move {
        futures::io::copy(futures::io::repeat(7).take(SIZE), &mut client).await.unwrap();
        client.end().await.unwrap();
        sent();
    });
    sleep(ms(20)).await;
    log.push("reading");
    log.push(futures::io::copy(&mut server, &mut futures::io::sink()).await.unwrap());
}

pub async fn child(log: Log) {
    let mut child = Command::new("sleep").arg("60").spawn().unwrap();
    if timeout(ms(5), child.wait()).await.is_err() {
        child.signal(Signal::TERMINATE).unwrap();
    }
    mark(&log, child.wait().await.unwrap().success()).await;
}

pub async fn worker(log: Log) {
    spawn_blocking(|| ()).await;
    mark(&log, "derived").await;

    let (completer, answer) = source::completion(Phase::Poll);
    std::thread::spawn(|| completer.complete(block_on(async { (sleep(ms(1)).await, "answer").1 })));
    mark(&log, answer.await).await;
}

pub async fn positions(log: Log) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let open = fs::File::options().read(true).write(true).create(true).mode(0o600).open(&path);
    let file = open.await.unwrap();
    let permissions = std::fs::metadata(&path).unwrap().permissions();
    mark(&log, std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o777).await;
    fs::append(&path, "abc").await.unwrap();
    mark(&log, "appended").await;
    file.write_all_at(b"XYZ", 2).await.unwrap();
    mark(&log, "written").await;
    mark(&log, String::from_utf8(file.read_at(1, 9).await.unwrap()).unwrap()).await;
}

pub async fn listening(log: Log) {
    let listening = TcpListener::listen("127.0.0.1:0");
    queue_tick(log.later("later tick"));
    let listener = listening.await.unwrap();
    mark(&log, "literal").await;
    TcpListener::listen("localhost:0").await.unwrap();
    mark(&log, "name").await;
    let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    stream.set_keepalive(Some(ms(5000))).unwrap();
    mark(&log, "connected").await;
}

pub async fn child_group(log: Log) {
    use nodeloop::process::Stdio;
    let mut shell = Command::new("sh");
    shell.args(["-c", "sleep 60 & echo ready; wait"]).stdout(Stdio::piped()).process_group(0);
    let mut shell = shell.spawn().unwrap();
    let mut cat = Command::new("cat")
        .stdin(shell.stdout.take().unwrap())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let count = cat.stdout.as_mut().unwrap().read(&mut [0; 16]).await.unwrap();
    mark(&log, count).await;
    shell.kill_group().unwrap();
    // It ends only once the shell and `sleep` have both gone.
    mark(&log, cat.wait().await.unwrap().code().unwrap()).await;
    log.push(fs::File::open("Cargo.toml").await.unwrap().is_terminal());
}
