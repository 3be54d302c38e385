//! It lowers the process's limit on descriptors, so it has a test program to itself.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use futures::AsyncReadExt;
use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::{Builder, spawn, timeout};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[test]
fn a_server_sleeps_while_it_is_out_of_descriptors_and_then_recovers() -> io::Result<()> {
    let event_loop = Builder::new().build();
    let listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    let mut client = std::net::TcpStream::connect(listener.local_addr()?)?;
    client.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    let mut client = TcpStream::from_std(client)?;

    setrlimit(Resource::Nofile, Rlimit { current: Some(64), ..getrlimit(Resource::Nofile) })?;
    let hoard: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    let app = Router::new().route("/", get(async || "recovered"));
    spawn(nodeloop::hyper::serve(listener, app).into_future());
    let answer = spawn(async move {
        let mut response = String::new();
        timeout(Duration::from_millis(200), client.read(&mut [0])).await.unwrap_err();
        drop(hoard);
        client.read_to_string(&mut response).await.unwrap();
        assert!(response.ends_with("recovered"), "{response}");
    });

    let turns = std::iter::from_fn(|| (!answer.is_finished()).then(|| event_loop.run_once()));
    assert!(turns.count() < 50);
    // This raises the task's panic, if it had one.
    event_loop.enter(|| drop(answer));
    Ok(())
}
