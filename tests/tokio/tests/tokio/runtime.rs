//! Whose runtime a loop has, and who can reach it. tokio's own `block_on` is the judge.

use std::cell::RefCell;
use std::future::pending;
use std::sync::Arc;
use std::thread;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use nodeloop::testing::Log;
use nodeloop::{Loop, set_timeout};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::common::*;
use crate::hosting;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// Runs a future as an attribute would.
type Attribute = fn(LocalBoxFuture<'_, ()>);

/// Requires `program` to log `expected`, both under tokio's attribute and under ours.
#[track_caller]
fn assert_as_on_tokio(expected: &[&str], program: impl Fn(Attribute, Log)) {
    let attributes: [Attribute; 2] =
        [|main| runtime().block_on(main), |main| hosting().block_on(main)];
    for (attribute, name) in attributes.into_iter().zip(["tokio", "nodeloop"]) {
        let log = Log::new();
        program(attribute, log.clone());
        assert_eq!(log.lines(), expected, "on {name}");
    }
}

#[test]
fn main_may_hold_another_runtimes_guard_across_an_await() {
    assert_as_on_tokio(&["true"], |attribute, log| {
        // It has neither timers nor sockets, so the loop must not use it for its own.
        let other = Builder::new_current_thread().build().unwrap();
        let main = async {
            let timers = [2, 4, 6].map(|millis| sleep(ms(millis)));
            let _entered = other.enter();
            nodeloop::source::LoopId::current().map(|_| set_timeout(ms(3), || {}));
            futures::future::join_all(timers).await;
            log.push(Handle::current().id() == other.handle().id());
        };
        attribute(main.boxed_local());
    });
}

#[test]
fn a_loop_that_fails_while_main_holds_a_guard_reports_its_own_panic() {
    let other = runtime();
    let main = async {
        let _entered = other.enter();
        nodeloop::set_immediate(|| panic!("boom"));
        pending::<()>().await
    };
    assert_eq!(panic_of(|| hosting().block_on(main)), "boom");
    assert!(Handle::try_current().is_err());
}

#[test]
fn under_an_entered_runtime_it_has_its_own_and_waits_for_its_blocking_jobs() {
    assert_as_on_tokio(&["true", "job"], |attribute, log| {
        let outer = runtime();
        let _entered = outer.enter();
        let main = async {
            sleep(ms(1)).await;
            log.push(Handle::current().id() != outer.handle().id());
            let ((begun, has_begun), done) = (oneshot::channel(), log.later("job"));
            tokio::task::spawn_blocking(move || (begun.send(()), thread::sleep(ms(30)), done()));
            has_begun.await.unwrap();
        };
        attribute(main.boxed_local());
    });
}

#[test]
fn inside_a_blocking_job_its_tasks_end_with_it() {
    assert_as_on_tokio(&["1"], |attribute, log| {
        let job = move || {
            let alive = Arc::new(());
            let shared = alive.clone();
            attribute(async { drop(tokio::spawn(pending::<()>().map(|()| shared))) }.boxed_local());
            log.push(Arc::strong_count(&alive));
        };
        runtime().block_on(async { tokio::task::spawn_blocking(job).await.unwrap() });
    });
}

#[test]
fn inside_a_running_runtime_it_is_refused() {
    assert_as_on_tokio(&["true"], |attribute, log| {
        let nested = || panic_of(|| attribute(async {}.boxed_local()));
        log.push(runtime().block_on(async { nested() }).contains("from within a runtime"));
    });
}

#[test]
fn a_parked_thread_serves_its_handle() {
    assert_as_on_tokio(&["7"], |attribute, log| {
        let (give, handle) = std::sync::mpsc::channel();
        let main = async move { (give.send(Handle::current()), pending::<()>().await).1 };
        thread::spawn(move || attribute(main.boxed_local()));
        let handle = handle.recv().unwrap();
        thread::sleep(ms(50));
        log.push(handle.block_on(handle.spawn(async { sleep(ms(1)).map(|()| 7).await })).unwrap());
    });
}

#[nodeloop::test(tokio)]
async fn our_pool_jobs_see_the_runtime() {
    let job =
        || Handle::current().block_on(async { (sleep(ms(1)).await, Handle::current().id()).1 });
    assert_eq!(nodeloop::spawn_blocking(job).await, Handle::current().id());
}

#[nodeloop::test]
async fn a_loop_that_has_not_asked_may_run_a_private_runtime() {
    assert_eq!(runtime().block_on(async { sleep(ms(1)).map(|()| 7).await }), 7);
    assert!(nodeloop::spawn_blocking(Handle::try_current).await.is_err());
}

#[test]
fn a_loop_in_a_thread_local_ends_with_its_thread() {
    thread_local!(static GUEST: RefCell<Option<Loop>> = const { RefCell::new(None) });
    let log = Log::new();
    let hook = log.later("exit");
    let host = move || {
        GUEST.with_borrow_mut(|guest| {
            let guest = guest.insert(hosting().build());
            guest.enter(|| (nodeloop::on_exit(move |_| hook()), tokio::spawn(sleep(ms(60_000)))));
            guest.run();
        })
    };
    thread::spawn(host).join().unwrap();
    assert_eq!(log.lines(), ["exit"]);
}

#[test]
fn our_timers_and_sockets_outlast_a_shortage_of_descriptors() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    alone(|| {
        hosting().block_on(async {
            let (mut near, mut far) = nodeloop::net::UnixStream::pair().unwrap();
            let limit = format!("--nofile={}:", status("FDSize"));
            let pid = std::process::id().to_string();
            let prlimit =
                std::process::Command::new("prlimit").args(["--pid", &pid, &limit]).status();
            assert!(prlimit.unwrap().success());
            tokio::spawn(pending::<()>());

            let mut files: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/").ok()).collect();
            for _ in 0..2 {
                let write = async { (nodeloop::sleep(ms(5)).await, far.write_u8(7).await) };
                assert_eq!(futures::join!(near.read_u8(), write).0.unwrap(), 7);
                files.clear();
            }
        })
    });
}
