//! The axum application that both programs serve.

use std::cell::Cell;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{io, thread};

use axum::Router;
use axum::extract::Path;
use axum::routing::get;

thread_local! {
    // Each loop has a thread to itself, so its own state needs no lock.
    static VISITS: Cell<u64> = const { Cell::new(0) };
}

/// `/` counts this loop's visits, and `/wait/500` answers after 500 ms.
pub fn app() -> Router {
    Router::new().route("/", get(visit)).route("/wait/{ms}", get(wait))
}

async fn visit() -> String {
    VISITS.set(VISITS.get() + 1);
    format!("visit {} to {}\n", VISITS.get(), thread::current().name().unwrap_or("a thread"))
}

async fn wait(Path(ms): Path<u16>) -> String {
    println!("waiting {ms} ms");
    nodeloop::sleep(Duration::from_millis(ms.into())).await;
    format!("waited {ms} ms\n")
}

/// This machine, at the port in the first argument, or else 3000.
pub fn address() -> io::Result<SocketAddr> {
    let port = std::env::args().nth(1).map_or(Ok(3000), |port| {
        port.parse().map_err(|_| io::Error::other(format!("{port} is no port: give 0 to 65535")))
    })?;
    Ok((Ipv4Addr::LOCALHOST, port).into())
}
