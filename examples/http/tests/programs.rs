//! Runs both programs, and ends them with Ctrl-C.
#![cfg(unix)]

use std::io;

use futures::io::{BufReader, Lines};
use futures::{AsyncBufReadExt, AsyncWriteExt, StreamExt};
use nodeloop::net::TcpStream;
use nodeloop::process::{Child, ChildStdout, Command, Stdio};
use nodeloop::signal::Signal;

struct Server {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Server {
    async fn start(program: &str) -> io::Result<Server> {
        let mut child = Command::new(program).arg("0").stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Server { child, lines, address: String::new() };
        let line = server.line().await;
        server.address = line.split([' ', '/']).nth(4).unwrap().to_owned();
        Ok(server)
    }

    async fn line(&mut self) -> String {
        self.lines.next().await.unwrap().unwrap()
    }

    async fn request(&self, path: &str) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(&self.address).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        Ok(stream)
    }

    /// Interrupts it in the middle of a request, which it must still answer.
    async fn interrupt(mut self) -> io::Result<()> {
        let slow = self.request("/wait/200").await?;
        assert_eq!(self.line().await, "waiting 200 ms");
        self.child.signal(Signal::INTERRUPT)?;
        assert_eq!(body(slow).await?, "waited 200 ms\n");
        assert_eq!(self.line().await, "closed");
        assert!(self.child.wait().await?.success());
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

async fn body(mut stream: TcpStream) -> io::Result<String> {
    let mut response = String::new();
    stream.read_to_string(&mut response).await?;
    Ok(response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[nodeloop::test]
async fn ctrl_c_lets_the_request_in_progress_finish() -> io::Result<()> {
    let server = Server::start(env!("CARGO_BIN_EXE_graceful")).await?;
    assert_eq!(body(server.request("/").await?).await?, "visit 1 to main\n");
    assert_eq!(body(server.request("/").await?).await?, "visit 2 to main\n");
    server.interrupt().await
}

#[nodeloop::test]
async fn every_loop_gets_connections_and_ctrl_c_ends_them_all() -> io::Result<()> {
    let server = Server::start(env!("CARGO_BIN_EXE_every_core")).await?;
    let mut unvisited = std::thread::available_parallelism()?.get();
    // A worker gets none until it has started, which can take a while on a busy machine.
    for _ in 0..3000 {
        let answer = body(server.request("/").await?).await?;
        unvisited -= usize::from(answer.starts_with("visit 1 to worker "));
        if unvisited == 0 {
            return server.interrupt().await;
        }
        nodeloop::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("{unvisited} workers got no connection")
}
