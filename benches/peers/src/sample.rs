//! Taking one sample: a child process, and for a server, its client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use crate::Result;
use crate::catalog::{Peer, Workload};
use crate::measure::{cpu_time_of, percentile, stay_on_one_core};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/js/workloads.js");
const ECHOES: usize = 40_000;

pub fn take(peer: &Peer, variant: &str, workload: &Workload) -> Result<Vec<f64>> {
    let (mut program, mut name) = (std::env::current_exe()?, workload.name);
    if let Some(rest) = name.strip_prefix("bridged_") {
        name = rest;
        program.set_file_name(if peer.name == "nodeloop" { "bridged" } else { "peers" });
    }
    let mut command = Command::new(peer.program().map_or(program, Into::into));
    match peer.path_variable {
        Some(_) => command.arg(SCRIPT),
        None => command.args(["--child", variant]),
    };
    // The size of smol's pool.
    command.arg(name).env("BLOCKING_MAX_THREADS", "4").stdout(Stdio::piped());
    if let Some(client) = crate::clients::of(name) {
        return on_one_core(|| client(command));
    }
    let figures = match name {
        "echo1" => vec![on_one_core(|| echo(&Server::start(command)?, 1))?],
        "echo100" => vec![on_one_core(|| echo(&Server::start(command)?, 100))?],
        "http" => vec![on_one_core(|| http(&Server::start(command)?))?],
        "hello" => crate::hello::build(peer.name)?,
        "axum" => app(&Server::start(command)?)?,
        _ => {
            let output = command.stderr(Stdio::inherit()).output()?;
            if !output.status.success() {
                return Err(output.status.to_string().into());
            }
            let text = String::from_utf8(output.stdout)?;
            text.split_whitespace().map(|word| Ok(word.parse()?)).collect::<Result<_>>()?
        }
    };
    assert_eq!(figures.len(), workload.rows.len());
    Ok(figures)
}

fn on_one_core<T: Send>(run: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let run = || {
        stay_on_one_core();
        run().map_err(|error| error.to_string())
    };
    Ok(std::thread::scope(|scope| scope.spawn(run).join().unwrap())?)
}

/// A child that has printed its port on loopback.
pub struct Server {
    child: Child,
    pub port: u16,
}

impl Server {
    pub fn start(mut command: Command) -> Result<Server> {
        let mut server = Server { child: command.spawn()?, port: 0 };
        let mut line = String::new();
        BufReader::new(server.child.stdout.as_mut().ok_or("no pipe")?).read_line(&mut line)?;
        server.port = line.trim().parse()?;
        Ok(server)
    }

    /// The server's CPU time for each request of `load`, in microseconds, after a first run of it.
    pub fn cost(&self, mut load: impl FnMut() -> Result<usize>) -> Result<f64> {
        load()?;
        let before = cpu_time_of(self.child.id())?;
        let requests = load()?;
        Ok((cpu_time_of(self.child.id())? - before) / requests as f64 / 1e3)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn echo(server: &Server, connections: usize) -> Result<f64> {
    let connect = |_| TcpStream::connect(("127.0.0.1", server.port));
    let mut streams = (0..connections).map(connect).collect::<std::io::Result<Vec<_>>>()?;
    server.cost(|| {
        for round in 0..ECHOES / connections {
            let (sent, mut received) = ([round as u8; 64], [0; 64]);
            streams.iter_mut().try_for_each(|stream| stream.write_all(&sent))?;
            for stream in &mut streams {
                stream.read_exact(&mut received)?;
                assert_eq!(sent, received);
            }
        }
        Ok(ECHOES)
    })
}

/// The server's CPU time for a request, and the 99th percentile of the client's waits.
fn app(server: &Server) -> Result<Vec<f64>> {
    let mut waits = Vec::new();
    let cost = server.cost(|| {
        waits = crate::app::load(server.port)?;
        Ok(waits.len())
    })?;
    Ok(vec![cost, percentile(&waits, 99)])
}

fn http(server: &Server) -> Result<f64> {
    server.cost(|| {
        let url = format!("http://127.0.0.1:{}/", server.port);
        let output = Command::new("wrk").args(["-t1", "-c64", "-d1s", &url]).output()?;
        let report = String::from_utf8(output.stdout)?;
        let count = report.lines().find_map(|line| line.trim().split_once(" requests in "));
        match count {
            Some((count, _)) if !report.contains("errors") && !report.contains("Non-2xx") => {
                Ok(count.parse()?)
            }
            _ => Err(format!("wrk reported:\n{report}").into()),
        }
    })
}
