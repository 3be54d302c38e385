//! `spawn_blocking`.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use futures::FutureExt;
use futures::future::{join_all, select};
use nodeloop::testing::Log;

use crate::support::*;

#[test]
fn the_pool_runs_as_many_jobs_at_once_as_it_has_threads() {
    for (builder, size) in [(Builder::new(), 4), (Builder::new().pool_size(7), 7)] {
        let barrier = Arc::new(Barrier::new(size));
        let job = |_| {
            let barrier = barrier.clone();
            spawn_blocking(move || (barrier.wait(), thread::current().id()).1)
        };
        let threads = builder.block_on(async { join_all((0..size * 5).map(job)).await });
        assert_eq!(threads.into_iter().collect::<HashSet<_>>().len(), size);
    }
}

#[test]
fn one_job_at_a_time_needs_one_thread() {
    block_on(async {
        let first = spawn_blocking(|| thread::current().id()).await;
        for round in 0..200 {
            if round % 50 == 0 {
                sleep(ms(2)).await;
            }
            assert_eq!(spawn_blocking(|| thread::current().id()).await, first);
        }
    });
}

#[test]
fn jobs_start_in_call_order() {
    let order = Log::record_with(Builder::new().pool_size(1), async |log| {
        let [a, b, c] = ["a", "b", "c"].map(|name| spawn_blocking(log.later(name)));
        futures::join!(c, b, a);
    });
    assert_eq!(order, ["a", "b", "c"]);
}

#[test]
fn a_job_that_is_given_up_on_runs_and_holds_the_loop() {
    let order = Log::record_with(Builder::new(), async |log| {
        let ((release, wait), done) = (mpsc::channel(), log.later("job"));
        drop(select(spawn_blocking(move || wait.recv().map(|()| done())), immediate()).await);
        log.push("gave up");
        set_timeout(ms(5), move || release.send(()).unwrap()).set_ref(false);
    });
    assert_eq!(order, ["gave up", "job"]);
}

#[test]
fn a_panic_costs_no_thread() {
    Builder::new().pool_size(1).block_on(async {
        let first = spawn_blocking(|| thread::current().id()).await;
        assert!(AssertUnwindSafe(spawn_blocking(|| panic!("boom"))).catch_unwind().await.is_err());
        assert_eq!(spawn_blocking(|| thread::current().id()).await, first);
    });
}
