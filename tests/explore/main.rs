//! The race explorer, and the tools for time.

mod articles;
#[path = "../support/mod.rs"]
mod common;
mod endings;
mod exhaustive;
mod faults;
mod files;
mod pool;
mod reports;
mod scale;
mod search;
mod sockets;
mod stored;
mod time;

use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::testing::{Log, Orders};
use nodeloop::{set_immediate, set_timeout};

use common::ms;

const A_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

async fn timeout_and_immediate(log: Log) {
    set_timeout(ms(0), log.later("timeout"));
    set_immediate(log.later("immediate"));
}

fn any_port() -> std::net::SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

/// A client and the server's end of its connection.
async fn connection() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(any_port()).unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// Each output of a finished search, as one line.
#[track_caller]
fn all(orders: Orders) -> Vec<String> {
    assert_eq!(orders.stopped_short(), None, "{orders}");
    orders.outputs().iter().map(|lines| lines.join(", ")).collect()
}
