//! Servers that print their port, and serve `clients.rs` until they are killed.

use std::path::PathBuf;

use super::net::{TcpListener, TcpStream};
use super::{AsyncReadExt, AsyncWriteExt, fs, pipe, spawn};
use crate::clients::{BURST, FOLDER, MESSAGE};
use crate::runtimes::std_listener;

pub async fn run(name: &str) -> Option<Vec<f64>> {
    match name {
        "socket_pipelined" => pipelined(listen()).await,
        "socket_burst" => burst(listen()).await,
        "socket_proxy" => proxy(listen()).await,
        "socket_file" => files(listen()).await,
        _ => return None,
    }
    Some(Vec::new())
}

fn listen() -> TcpListener {
    let listener = TcpListener::from_std(std_listener()).unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    listener
}

async fn accept(listener: &TcpListener) -> TcpStream {
    let (stream, _) = listener.accept().await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// Answers each request with a write of its own.
async fn pipelined(listener: TcpListener) {
    let (mut stream, mut requests) = (accept(&listener).await, [0; 8192]);
    while let Ok(count @ 1..) = stream.read(&mut requests).await {
        for request in requests[..count].chunks(MESSAGE) {
            stream.write_all(request).await.unwrap();
        }
    }
}

/// Sends every client some messages, each time that the first asks for that.
async fn burst(listener: TcpListener) {
    let mut streams = Vec::new();
    while streams.len() < BURST.0 {
        let mut stream = accept(&listener).await;
        stream.write_all(&[0]).await.unwrap();
        streams.push(stream);
    }
    while let Ok(1) = streams[0].read(&mut [0]).await {
        for _ in 0..BURST.1 {
            for stream in &mut streams {
                stream.write_all(&[7; MESSAGE]).await.unwrap();
            }
        }
    }
}

/// Passes each odd connection on to the next.
async fn proxy(listener: TcpListener) {
    loop {
        let (from, to) = (accept(&listener).await, accept(&listener).await);
        spawn(pipe(from, to));
    }
}

/// Sends the file whose name is a connection's first byte.
async fn files(listener: TcpListener) {
    let folder = PathBuf::from(std::env::var_os(FOLDER).unwrap());
    loop {
        let (mut stream, mut name) = (accept(&listener).await, [0]);
        stream.read_exact(&mut name).await.unwrap();
        let file = fs::File::open(folder.join(name[0].to_string())).await.unwrap();
        pipe(file, stream).await.unwrap();
    }
}
