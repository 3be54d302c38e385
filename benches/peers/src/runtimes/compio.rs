use std::path::Path;
use std::time::Duration;

use compio::BufResult;
use compio::io::{AsyncRead, AsyncWriteExt};
use compio::net::TcpListener;
use futures::FutureExt;

use super::{LOOPBACK, Runtime, YieldOnce, report};

pub fn run(workload: &str) -> crate::Result<()> {
    compio::runtime::Runtime::new()?.block_on(crate::workloads::run::<Compio>(workload).map(report))
}

struct Compio;

impl Runtime for Compio {
    fn spawn<T: 'static>(task: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
        compio::runtime::spawn(task).map(|result| result.ok().unwrap())
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        compio::runtime::spawn(task).detach();
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        compio::time::sleep(delay)
    }

    fn timeout(
        limit: Duration,
        future: YieldOnce,
    ) -> impl Future<Output = Result<(), impl Sized>> + 'static {
        compio::time::timeout(limit, future)
    }

    fn blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        compio::runtime::spawn_blocking(job).map(|result| result.ok().unwrap())
    }

    fn read(path: &Path) -> impl Future<Output = Vec<u8>> {
        compio::fs::read(path).map(Result::unwrap)
    }

    fn echo_server() -> (u16, impl Future<Output = ()> + 'static) {
        let listener =
            TcpListener::from_std(std::net::TcpListener::bind(LOOPBACK).unwrap()).unwrap();
        (listener.local_addr().unwrap().port(), async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                Self::detach(async move {
                    let mut buffer = Vec::with_capacity(1024);
                    while let BufResult(Ok(1..), filled) = stream.read(buffer).await {
                        buffer = stream.write_all(filled).await.unwrap().1;
                        buffer.clear();
                    }
                });
            }
        })
    }
}
