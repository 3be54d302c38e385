//! A client that repeats a request until it is acknowledged.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures::io::BufReader;
use futures::{AsyncBufReadExt, AsyncWriteExt};
use nodeloop::net::TcpStream;
use nodeloop::timeout;

use crate::bug::Bug;

/// How long it waits for a reply.
pub const PATIENCE: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 3;

pub struct Client {
    bug: Option<Bug>,
    server: SocketAddr,
    connection: Option<BufReader<TcpStream>>,
}

impl Client {
    pub fn new(server: SocketAddr, bug: Option<Bug>) -> Self {
        Client { bug, server, connection: None }
    }

    pub async fn deposit(&mut self, id: u32, amount: u32) -> io::Result<()> {
        let mut failure = io::Error::other("the server could not take the deposit");
        for _ in 0..ATTEMPTS {
            let reply = match self.bug {
                Some(Bug::LostReply) => Ok(self.ask(id, amount).await),
                _ => timeout(PATIENCE, self.ask(id, amount)).await,
            };
            match reply {
                Ok(Ok(reply)) if reply == format!("{id} ok\n") => return Ok(()),
                Ok(Ok(reply)) if reply == format!("{id} failed\n") => {}
                Ok(Ok(reply)) => {
                    return Err(io::Error::other(format!("deposit {id} got {reply:?}")));
                }
                Ok(Err(error))
                    if self.connection.is_none() && self.bug == Some(Bug::NoReconnect) =>
                {
                    return Err(error);
                }
                Ok(Err(error)) => (self.connection, failure) = (None, error),
                Err(_) if self.bug == Some(Bug::StaleReply) => {}
                Err(_) => self.connection = None,
            }
        }
        Err(failure)
    }

    async fn ask(&mut self, id: u32, amount: u32) -> io::Result<String> {
        let stream = match &mut self.connection {
            Some(stream) => stream,
            none => none.insert(BufReader::new(TcpStream::connect(self.server).await?)),
        };
        let request = format!("{id} {amount}\n");
        if self.bug == Some(Bug::OneWrite) {
            let _written = stream.get_mut().write(request.trim_end().as_bytes()).await?;
            stream.get_mut().write_all(b"\n").await?;
        } else {
            stream.get_mut().write_all(request.as_bytes()).await?;
        }
        let mut reply = String::new();
        stream.read_line(&mut reply).await?;
        if reply.ends_with('\n') { Ok(reply) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}
