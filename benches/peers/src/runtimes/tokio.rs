use std::path::Path;
use std::time::Duration;

use futures::FutureExt;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, LocalOptions};
use tokio::task::{LocalSet, spawn_local};

use super::{POOL_THREADS, Runtime, YieldOnce, report, serve_hello, std_listener};
use crate::mirrored::{on_tokio, short_loops, tokio_client};

pub fn run(workload: &str, local_set: bool) -> crate::Result<()> {
    if workload == "short_loops" {
        // As `#[tokio::test]` makes it.
        let runtime = || Builder::new_current_thread().enable_all().build().unwrap();
        return report(Some(short_loops(|delay| {
            runtime().block_on(async { tokio::time::sleep(delay).await })
        })));
    }
    let mut builder = Builder::new_current_thread();
    builder.enable_time().max_blocking_threads(POOL_THREADS);
    // tokio is quicker without its I/O driver, so it has that only when it needs it.
    if ["socket", "echo", "http", "axum", "child", "client", "signal"]
        .iter()
        .any(|word| workload.contains(word))
    {
        builder.enable_io();
    }
    let main = async {
        if workload == "http" {
            let listener = listen();
            println!("{}", listener.local_addr()?.port());
            loop {
                spawn_local(serve_hello(TokioIo::new(listener.accept().await?.0)));
            }
        }
        report(match workload {
            "axum" => return Ok(crate::app::on_tokio().await?),
            "client" => Some(tokio_client().await),
            _ => on_tokio::run(workload).await.or(crate::workloads::run::<Tokio>(workload).await),
        })
    };
    if local_set {
        LocalSet::new().block_on(&builder.build()?, main)
    } else {
        builder.build_local(LocalOptions::default())?.block_on(main)
    }
}

fn listen() -> TcpListener {
    TcpListener::from_std(std_listener()).unwrap()
}

struct Tokio;

impl Runtime for Tokio {
    fn spawn<T: 'static>(task: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
        spawn_local(task).map(Result::unwrap)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        spawn_local(task);
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        tokio::time::sleep(delay)
    }

    fn timeout(
        limit: Duration,
        future: YieldOnce,
    ) -> impl Future<Output = Result<(), impl Sized>> + 'static {
        tokio::time::timeout(limit, future)
    }

    fn blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        tokio::task::spawn_blocking(job).map(Result::unwrap)
    }

    fn read(path: &Path) -> impl Future<Output = Vec<u8>> {
        tokio::fs::read(path).map(Result::unwrap)
    }

    fn echo_server() -> (u16, impl Future<Output = ()> + 'static) {
        let listener = listen();
        (listener.local_addr().unwrap().port(), async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                spawn_local(async move {
                    let mut buffer = [0; 1024];
                    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
                        stream.write_all(&buffer[..count]).await.unwrap();
                    }
                });
            }
        })
    }

    fn turn() -> impl Future {
        tokio::task::yield_now()
    }
}
