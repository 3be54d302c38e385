use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_tungstenite::WebSocketStream;
use async_tungstenite::tungstenite::handshake::derive_accept_key;
use async_tungstenite::tungstenite::protocol::Role;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use futures::StreamExt;
use futures_rustls::rustls::crypto::ring;
use futures_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use futures_rustls::{TlsAcceptor, TlsConnector};
use http_body_util::BodyExt;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response, StatusCode, rt};
use nodeloop::hyper::{Executor, HttpService, Io, serve};
use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::{JoinHandle, phase, sleep, spawn};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

pub const MS: Duration = Duration::from_millis(1);

pub fn app() -> Router {
    Router::new()
        .route("/", get(async || format!("hello from {}", phase())))
        .route("/echo", post(async |body: Body| body))
        .route("/socket", get(echo_websocket))
}

async fn echo_websocket(mut request: Request<Body>) -> Response<Body> {
    let accept = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
    let upgrade = hyper::upgrade::on(&mut request);
    spawn(async move {
        let stream = Io(upgrade.await.unwrap());
        let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        while let Some(Ok(message)) = socket.next().await {
            if message.is_text() {
                sleep(MS).await;
                socket.send(message).await.unwrap();
            }
        }
    });
    let response = Response::builder().status(StatusCode::SWITCHING_PROTOCOLS);
    let response = response.header("connection", "upgrade").header("upgrade", "websocket");
    response.header("sec-websocket-accept", accept).body(Body::empty()).unwrap()
}

pub fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves until it is dropped.
pub struct Server {
    pub address: SocketAddr,
    task: JoinHandle<()>,
}

impl Server {
    pub fn start(app: impl HttpService) -> Server {
        let (listener, address) = listen();
        Server { address, task: spawn(serve(listener, app)) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    Http1,
    Http2,
}

pub const VERSIONS: [Version; 2] = [Version::Http1, Version::Http2];

/// hyper's client, on one connection.
pub enum Client {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

impl Client {
    pub async fn connect(address: SocketAddr, version: Version) -> Result<Client> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Client::over(stream, version).await
    }

    pub async fn over(
        io: impl rt::Read + rt::Write + Unpin + 'static,
        version: Version,
    ) -> Result<Client> {
        if version == Version::Http1 {
            let (sender, connection) = http1::handshake(io).await?;
            spawn(connection);
            Ok(Client::Http1(sender))
        } else {
            let (sender, connection) = http2::handshake(Executor, io).await?;
            spawn(connection);
            Ok(Client::Http2(sender))
        }
    }

    pub async fn send(&mut self, method: &str, path: &str, body: Body) -> Result<(u16, Bytes)> {
        let request = Request::builder().method(method);
        let response = match self {
            Client::Http1(sender) => {
                sender.ready().await?;
                sender
                    .send_request(request.uri(path).header("host", "localhost").body(body)?)
                    .await?
            }
            Client::Http2(sender) => {
                sender
                    .send_request(request.uri(format!("http://localhost{path}")).body(body)?)
                    .await?
            }
        };
        Ok((response.status().as_u16(), response.collect().await?.to_bytes()))
    }

    /// The status and the body, as one line.
    pub async fn get(&mut self, path: &str) -> Result<String> {
        let (status, body) = self.send("GET", path, Body::empty()).await?;
        Ok(format!("{status} {}", String::from_utf8_lossy(&body)))
    }

    /// Checks that a body comes back whole.
    pub async fn echo(&mut self) -> Result {
        let sent: Bytes = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
        assert!(self.send("POST", "/echo", sent.clone().into()).await? == (200, sent));
        Ok(())
    }
}

/// A server for `localhost`, and a client that trusts it.
pub fn tls_pair() -> Result<(TlsAcceptor, TlsConnector)> {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let certificate = identity.cert.der().clone();
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone())?;
    #[allow(deprecated, reason = "ring lacks post-quantum ciphers, but builds much faster")]
    let provider = Arc::new(ring::default_provider());
    let server = ServerConfig::builder_with_provider(Arc::clone(&provider));
    let server = server.with_safe_default_protocol_versions()?.with_no_client_auth();
    let acceptor =
        TlsAcceptor::from(Arc::new(server.with_single_cert(vec![certificate], key.into())?));
    let client =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let client = client.with_root_certificates(roots).with_no_client_auth();
    Ok((acceptor, TlsConnector::from(Arc::new(client))))
}
