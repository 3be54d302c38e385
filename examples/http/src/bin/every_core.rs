//! One loop for each core, all on one port: Node's `cluster`, with threads.
//!
//! `cargo run -p nodeloop-example-http --bin every_core [PORT]`

use nodeloop::net::TcpListener;
use nodeloop::{hyper, signal};
use nodeloop_example_http::{address, app};

#[nodeloop::main]
async fn main() -> std::io::Result<()> {
    let (listener, ctrl_c) = (TcpListener::bind(address()?)?, signal::ctrl_c());
    println!("listening on http://{}", listener.local_addr()?);

    let cluster = hyper::cluster(listener, async |worker| {
        hyper::serve(worker, app()).await;
        Ok(())
    });
    cluster.with_graceful_shutdown(ctrl_c).await?;
    println!("closed");
    Ok(())
}
