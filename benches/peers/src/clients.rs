//! The clients of `mirrored/servers.rs`. Each gives the server's CPU time, in microseconds.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Result;
use crate::mirrored::MIB;
use crate::sample::Server;

/// The length of a request, an answer or an announcement.
pub const MESSAGE: usize = 64;
/// How many clients a burst goes to, and how many messages each gets.
pub const BURST: (usize, usize) = (1000, 16);
/// The variable that names the folder of the files that are served.
pub const FOLDER: &str = "PEERS_FOLDER";

/// Starts a server with the command, and loads it.
pub type Client = fn(Command) -> Result<Vec<f64>>;

pub fn of(workload: &str) -> Option<Client> {
    Some(match workload {
        "socket_pipelined" => pipelined,
        "socket_burst" => burst,
        "socket_proxy" => proxy,
        "socket_file" => files,
        _ => return None,
    })
}

fn connect(server: &Server) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(("127.0.0.1", server.port))?;
    stream.set_nodelay(true).map(|()| stream)
}

/// Reads to the end, and gives the length.
fn count(mut stream: &TcpStream, block: &mut [u8]) -> io::Result<usize> {
    let mut total = 0;
    while let count @ 1.. = stream.read(block)? {
        total += count;
    }
    Ok(total)
}

fn pipelined(command: Command) -> Result<Vec<f64>> {
    const DEPTH: usize = 32;
    const ROUNDS: usize = 400;
    let server = Server::start(command)?;
    let mut stream = connect(&server)?;
    Ok(vec![server.cost(|| {
        for round in 0..ROUNDS {
            let (requests, mut answers) = ([round as u8; DEPTH * MESSAGE], [0; DEPTH * MESSAGE]);
            stream.write_all(&requests)?;
            stream.read_exact(&mut answers)?;
            assert_eq!(requests, answers);
        }
        Ok(ROUNDS * DEPTH)
    })?])
}

fn burst(command: Command) -> Result<Vec<f64>> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let (server, mut streams) = (Server::start(command)?, Vec::new());
    for _ in 0..BURST.0 {
        // Waiting for the greeting keeps the backlog short.
        let mut stream = connect(&server)?;
        stream.read_exact(&mut [0])?;
        streams.push(stream);
    }
    Ok(vec![server.cost(|| {
        streams[0].write_all(&[1])?;
        for stream in &mut streams {
            let mut messages = [0; BURST.1 * MESSAGE];
            stream.read_exact(&mut messages)?;
            assert_eq!(messages, [7; BURST.1 * MESSAGE]);
        }
        Ok(BURST.0 * BURST.1)
    })?])
}

fn proxy(command: Command) -> Result<Vec<f64>> {
    let server = Server::start(command)?;
    let bulk = server.cost(|| {
        let (mut from, to, block) = (connect(&server)?, connect(&server)?, vec![7; MIB]);
        let sender = std::thread::spawn(move || {
            (0..64).try_for_each(|_| from.write_all(&block))?;
            from.shutdown(Shutdown::Write)
        });
        assert_eq!(count(&to, &mut vec![0; MIB])?, 64 * MIB);
        sender.join().unwrap()?;
        Ok(64)
    })?;
    let (mut from, mut to) = (connect(&server)?, connect(&server)?);
    let small = server.cost(|| {
        for _ in 0..3000 {
            from.write_all(&[7; MESSAGE])?;
            to.read_exact(&mut [0; MESSAGE])?;
        }
        Ok(3000)
    })?;
    Ok(vec![bulk, small])
}

fn files(mut command: Command) -> Result<Vec<f64>> {
    let (folder, mut block) = (tempfile::tempdir()?, vec![0; MIB]);
    command.env(FOLDER, folder.path());
    let server = Server::start(command)?;
    let mut cost = |name: u8, size: usize, times: usize| {
        std::fs::write(folder.path().join(name.to_string()), vec![7; size])?;
        server.cost(|| {
            for _ in 0..times {
                let mut stream = connect(&server)?;
                stream.write_all(&[name])?;
                assert_eq!(count(&stream, &mut block)?, size);
            }
            Ok(times)
        })
    };
    Ok(vec![cost(1, 16 * MIB, 2)? / 16.0, cost(2, 4096, 200)?])
}
