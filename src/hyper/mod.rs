//! HTTP with [hyper](https://hyper.rs): [`serve`] for a tower service such as an axum `Router`,
//! [`cluster`] for a server on every core, and the adapters for everything else. It needs the `hyper`
//! feature.
//!
//! ```
//! use axum::{Router, routing::get};
//! use futures::AsyncWriteExt;
//! use nodeloop::net::{TcpListener, TcpStream};
//!
//! #[nodeloop::main]
//! async fn main() -> std::io::Result<()> {
//!     let listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
//!     let mut client = TcpStream::connect(listener.local_addr()?).await?;
//!     let app = Router::new().route("/", get(async || "hello"));
//!     let server = nodeloop::spawn(nodeloop::hyper::serve(listener, app));
//!
//!     client.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
//!     let mut answer = String::new();
//!     client.read_to_string(&mut answer).await?;
//!     assert!(answer.ends_with("hello"));
//!     server.abort();
//!     Ok(())
//! }
//! ```
//!
//! [`TcpStream`](crate::net::TcpStream) and `UnixStream` implement hyper's `Read` and `Write`
//! themselves. To give hyper any other stream, such as a TLS client's, wrap it in [`Io`].

mod accepted;
mod capacity;
mod cluster;
mod connect_info;
mod connection;
mod head_timer;
mod io;
mod listener;
mod members;
mod request;
mod runtime;
mod serve;
mod settings;
mod traffic;

pub use accepted::Accepted;
pub use cluster::{Cluster, Worker, cluster};
pub use connect_info::{WithConnectInfo, serve_with_connect_info};
pub use io::Io;
pub use listener::{Listener, SocketListener};
pub use runtime::{Executor, Timer};
pub use serve::{Serve, connection_builder, serve};
pub use settings::HttpService;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
