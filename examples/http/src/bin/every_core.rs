//! One loop for each core, all on one port: Node's `cluster`, with threads. Linux and FreeBSD only.
//!
//! `cargo run -p nodeloop-example-http --bin every_core [PORT]`

use std::net::SocketAddr;
use std::sync::mpsc::{Sender, channel};
use std::{io, thread};

use nodeloop::net::TcpListener;
use nodeloop::{hyper, signal};
use nodeloop_example_http::{address, app};

fn main() -> io::Result<()> {
    let mut address = address()?;
    let mut loops = Vec::new();
    for core in 0..thread::available_parallelism()?.get() {
        let (report, bound) = channel();
        let run = move || nodeloop::block_on(serve(address, report));
        loops.push(thread::Builder::new().name(format!("loop {core}")).spawn(run)?);
        // For port 0, the first loop finds out which port the others have to share.
        address = bound.recv().map_err(io::Error::other)??;
    }
    println!("listening on http://{address} with {} loops", loops.len());

    loops.into_iter().for_each(|thread| thread.join().expect("a loop has panicked"));
    println!("closed");
    Ok(())
}

async fn serve(address: SocketAddr, report: Sender<io::Result<SocketAddr>>) {
    // Every loop hears the same Ctrl-C.
    let ctrl_c = signal::ctrl_c();
    match TcpListener::bind_shared(address) {
        Ok(listener) => {
            let _ = report.send(listener.local_addr());
            hyper::serve(listener, app()).with_graceful_shutdown(ctrl_c).await;
        }
        Err(error) => _ = report.send(Err(error)),
    }
}
