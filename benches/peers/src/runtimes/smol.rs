use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use futures::FutureExt;
use smol::{Async, LocalExecutor, Timer};

use super::{LOOPBACK, Runtime, YieldOnce, echo, report};

thread_local!(static EXECUTOR: &'static LocalExecutor<'static> = Box::leak(Box::default()));

fn executor() -> &'static LocalExecutor<'static> {
    EXECUTOR.with(|executor| *executor)
}

pub fn run(workload: &str) -> crate::Result<()> {
    smol::block_on(executor().run(crate::workloads::run::<Smol>(workload).map(report)))
}

struct Smol;

impl Runtime for Smol {
    fn spawn<T: 'static>(task: impl Future<Output = T> + 'static) -> impl Future<Output = T> {
        executor().spawn(task)
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        executor().spawn(task).detach();
    }

    fn sleep(delay: Duration) -> impl Future + 'static {
        Timer::after(delay)
    }

    fn timeout(
        limit: Duration,
        future: YieldOnce,
    ) -> impl Future<Output = Result<(), impl Sized>> + 'static {
        smol::future::or(future.map(Ok), Timer::after(limit).map(Err))
    }

    fn blocking(job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        smol::unblock(job)
    }

    fn read(path: &Path) -> impl Future<Output = Vec<u8>> {
        smol::fs::read(path).map(Result::unwrap)
    }

    fn echo_server() -> (u16, impl Future<Output = ()> + 'static) {
        let listener = Async::<TcpListener>::bind(LOOPBACK).unwrap();
        (listener.get_ref().local_addr().unwrap().port(), async move {
            while let Ok((stream, _)) = listener.accept().await {
                Self::detach(echo(stream));
            }
        })
    }
}
