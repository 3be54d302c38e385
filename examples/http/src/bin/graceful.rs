//! An axum application that answers the requests in progress before Ctrl-C ends it.
//!
//! `cargo run -p nodeloop-example-http --bin graceful [PORT]`

use nodeloop::net::TcpListener;
use nodeloop::{hyper, signal};
use nodeloop_example_http::{address, app};

#[nodeloop::main]
async fn main() -> std::io::Result<()> {
    let listener = TcpListener::bind(address()?)?;
    // It listens from here until the first Ctrl-C, so a second one ends the process at once.
    let ctrl_c = signal::ctrl_c();
    println!("listening on http://{}", listener.local_addr()?);

    hyper::serve(listener, app()).with_graceful_shutdown(ctrl_c).await;
    println!("closed");
    Ok(())
}
