use std::path::Path;
use std::time::Duration;

use futures::FutureExt;
use nodeloop::net::TcpListener;

use super::{LOOPBACK, Runtime, YieldOnce, echo, report, serve_hello};
use crate::mirrored::{on_nodeloop, short_loops, tokio_client};

pub fn run(workload: &str) -> crate::Result<()> {
    match workload {
        "traced" => return report(Some(crate::callbacks::traced()?)),
        "short_loops" => {
            return report(Some(short_loops(|delay| {
                nodeloop::block_on(async { nodeloop::sleep(delay).await })
            })));
        }
        _ => {}
    }
    let builder = nodeloop::Builder::new();
    #[cfg(feature = "bridged")]
    let builder = builder.tokio(true);
    builder.block_on(async {
        if workload == "http" {
            let listener = TcpListener::bind(LOOPBACK)?;
            println!("{}", listener.local_addr()?.port());
            loop {
                nodeloop::spawn(serve_hello(listener.accept().await?.0));
            }
        }
        report(match workload {
            "axum" => return Ok(crate::app::on_nodeloop().await?),
            "client" => Some(tokio_client().await),
            _ => on_nodeloop::run(workload)
                .await
                .or(crate::callbacks::run(workload).await)
                .or(crate::programs::run(workload).await)
                .or(crate::workloads::run::<Nodeloop>(workload).await),
        })
    })
}

struct Nodeloop;

impl Runtime for Nodeloop {
    fn spawn<T: 'static>(task: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
        nodeloop::spawn(task)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        nodeloop::spawn(task);
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        nodeloop::sleep(delay)
    }

    fn timeout(
        limit: Duration,
        future: YieldOnce,
    ) -> impl Future<Output = Result<(), impl Sized>> + 'static {
        nodeloop::timeout(limit, future)
    }

    fn blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        nodeloop::spawn_blocking(job)
    }

    fn read(path: &Path) -> impl Future<Output = Vec<u8>> {
        nodeloop::fs::read(path).map(Result::unwrap)
    }

    fn echo_server() -> (u16, impl Future<Output = ()> + 'static) {
        let listener = TcpListener::bind(LOOPBACK).unwrap();
        (listener.local_addr().unwrap().port(), async move {
            while let Ok((stream, _)) = listener.accept().await {
                nodeloop::spawn(echo(stream));
            }
        })
    }

    fn microtask() -> impl Future + 'static {
        nodeloop::microtask()
    }

    fn tick() -> impl Future + 'static {
        nodeloop::next_tick()
    }

    fn turn() -> impl Future {
        nodeloop::immediate()
    }
}
