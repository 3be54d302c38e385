//! Databases, gRPC, TLS and a file watcher.

use std::sync::Arc;

use nodeloop::spawn;
use nodeloop::testing::Log;
use notify::{RecursiveMode, Watcher};
use redis::AsyncTypedCommands;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tonic::transport::{Endpoint, Server, server::TcpIncoming};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::Result;
use crate::common::ms;

#[test]
#[ignore = "it needs REDIS_URL"]
fn redis_writes_that_main_does_not_await_are_all_made() -> Result {
    let client = redis::Client::open(std::env::var("REDIS_URL")?)?;
    let (key, mut direct) = (format!("count-{}", std::process::id()), client.get_connection()?);
    for round in 1..=100 {
        crate::hosting().block_on(async {
            let (client, key) = (client.clone(), key.clone());
            spawn(async move {
                let mut connection = client.get_multiplexed_async_connection().await.unwrap();
                for _ in 0..3 {
                    connection.incr(&key, 1).await.unwrap();
                }
            });
        });
        assert_eq!(redis::cmd("GET").arg(&key).query::<u32>(&mut direct)?, 3 * round);
    }
    Ok(())
}

#[nodeloop::test(tokio)]
#[ignore = "it needs DATABASE_URL"]
async fn sqlx_queries_postgres_and_its_idle_pool_holds_nothing() -> Result {
    let pool = sqlx::PgPool::connect(&std::env::var("DATABASE_URL")?).await?;
    let double = |n: i32| sqlx::query_scalar("SELECT $1 * 2").bind(n).fetch_one(&pool);
    let doubled: Vec<i32> = futures::future::try_join_all((0..50).map(double)).await?;
    assert!(doubled.into_iter().eq((0..100).step_by(2)));
    let slow = sqlx::query("SELECT pg_sleep(0.5)").execute(&pool);
    assert!(nodeloop::timeout(ms(10), slow).await.is_err());
    std::mem::forget(pool);
    Ok(())
}

#[nodeloop::test(tokio)]
async fn tonic_serves_and_calls() -> Result {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?;
    let endpoint = Endpoint::from_shared(format!("http://{}", incoming.local_addr()?))?;
    let (_reporter, service) = tonic_health::server::health_reporter();
    let server = spawn(Server::builder().add_service(service).serve_with_incoming(incoming));
    let mut client = HealthClient::new(endpoint.timeout(ms(20_000)).connect().await?);
    let status = client.check(HealthCheckRequest::default()).await?.into_inner().status();
    assert_eq!(status.as_str_name(), "SERVING");
    server.abort();
    Ok(())
}

#[nodeloop::test(tokio)]
async fn tokio_rustls_runs_over_our_sockets() -> Result {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der()).into();
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone())?;
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum algorithms, but is the quickest to build"
    )]
    let ring = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let server =
        ServerConfig::builder_with_provider(ring.clone()).with_safe_default_protocol_versions()?;
    let server = server.with_no_client_auth();
    let server = server.with_single_cert(vec![identity.cert.der().clone()], key)?;
    let client = ClientConfig::builder_with_provider(ring).with_safe_default_protocol_versions()?;
    let client = client.with_root_certificates(roots).with_no_client_auth();

    let (near, far) = nodeloop::net::UnixStream::pair()?;
    let connect = TlsConnector::from(Arc::new(client)).connect("localhost".try_into()?, near);
    let (mut near, mut far) =
        tokio::try_join!(connect, TlsAcceptor::from(Arc::new(server)).accept(far))?;
    let (sent, mut received) = (vec![7; 2_000_000], Vec::new());
    let send = async { near.write_all(&sent).await.and(near.shutdown().await) };
    tokio::try_join!(send, far.read_to_end(&mut received))?;
    assert!(received == sent);
    Ok(())
}

#[test]
fn a_task_that_watches_a_folder_outlives_main() -> Result {
    let folder = tempfile::tempdir()?;
    let seen = Log::record_with(crate::hosting(), async |log| {
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
        let mut watcher =
            notify::recommended_watcher(move |event| drop(sender.send(event))).unwrap();
        watcher.watch(folder.path(), RecursiveMode::NonRecursive).unwrap();
        spawn(async move {
            let event: notify::Event = events.recv().await.unwrap().unwrap();
            log.push(event.paths[0].file_name().unwrap().display());
            drop(watcher);
        });
        let path = folder.path().join("new");
        std::thread::spawn(|| (std::thread::sleep(ms(50)), std::fs::write(path, "")));
    });
    assert_eq!(seen, ["new"]);
    Ok(())
}
