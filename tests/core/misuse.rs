//! Each mistake panics at the caller's line, and says what to do.

use std::thread;

use futures::executor;
use futures::future::pending;

use crate::support::*;

#[test]
fn a_pool_has_one_to_1024_threads() {
    assert_refused("from 1 to 1024", || Builder::new().pool_size(0));
    assert_refused("from 1 to 1024", || Builder::new().pool_size(1025));
    assert_eq!(Builder::new().pool_size(1024).block_on(spawn_blocking(|| 7)), 7);
}

#[test]
fn a_nested_block_on_is_refused_and_the_outer_loop_goes_on() {
    block_on(async {
        assert_refused("`.await` the future instead", || block_on(async {}));
        assert_refused("already has a loop", || Builder::new().build());
        immediate().await;
    });
}

#[test]
fn callbacks_and_tasks_need_a_loop() {
    assert_refused("`spawn` needs a loop", || spawn(async {}));
    assert_refused("`spawn_eager` needs a loop", || spawn_eager(async {}));
    assert_refused("`queue_tick` needs a loop", || queue_tick(|| {}));
    assert_refused("`queue_microtask` needs a loop", || queue_microtask(|| {}));
    assert_refused("`set_immediate` needs a loop", || set_immediate(|| {}));
    assert_refused("`queue_in` needs a loop", || queue_in(Phase::Idle, || {}));
    assert_refused("`set_timeout` needs a loop", || set_timeout(HOUR, || {}));
    assert_refused("`set_timeout_mut` needs a loop", || set_timeout_mut(HOUR, || {}));
    assert_refused("`set_interval` needs a loop", || set_interval(HOUR, || {}));
    assert_refused("`phase` needs a loop", phase_here);
    assert_refused("`Remote::new` needs a loop", || drop(Remote::new()));
    assert_refused("with no loop", || executor::block_on(async { sleep(HOUR).await }));
}

fn phase_here() -> Phase {
    phase()
}

#[test]
fn main_and_timers_have_no_queue() {
    assert_refused("use `sleep`", || yield_to(Phase::Timers));
    assert_refused("the main phase has no queue", || queue_in(Phase::Main, || {}));
}

/// Boxes each kind of future behind an `.await` in this file.
macro_rules! awaited {
    ($($future:expr),*) => {[$({
        let future = $future;
        futures::FutureExt::boxed(async move { _ = future.await })
    }),*]};
}

#[test]
fn a_future_polled_on_another_thread_panics() {
    block_on(async {
        let futures = awaited![
            sleep(HOUR),
            timeout(HOUR, pending::<()>()),
            immediate(),
            next_tick(),
            microtask(),
            spawn(async {}),
            spawn_blocking(|| ()),
            fs::metadata(".")
        ];
        let timer = set_timeout(ms(1), || {});
        let elsewhere = thread::spawn(move || {
            for future in futures {
                assert_refused("on another thread", || block_on(future));
            }
            assert_refused("through a `Remote`", || timer.has_ref());
        });
        elsewhere.join().unwrap();
    });
}

#[test]
fn an_unfinished_future_of_an_ended_loop_panics() {
    let (release, wait) = std::sync::mpsc::channel::<()>();
    let event_loop = Builder::new().build();
    let job = spawn_blocking(move || wait.recv());
    let futures = awaited![sleep(HOUR), immediate(), next_tick(), spawn(pending::<()>()), job];
    drop(event_loop);
    for future in futures {
        assert_refused("after its loop had ended", || block_on(future));
    }
    drop(release);
}
