//! Panics that somebody awaits, and those that nobody does.

use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};

use futures::FutureExt;
use futures::future::pending;
use nodeloop::testing::Log;

use crate::support::*;

fn boom() {
    panic!("boom");
}

const WAYS: [fn(); 12] = [
    || queue_tick(boom),
    || queue_microtask(boom),
    || drop(set_immediate(boom)),
    || drop(set_timeout(ms(1), boom)),
    || drop(set_interval(ms(1), boom)),
    || drop(spawn(async { boom() })),
    || drop(spawn_eager(async { boom() })),
    || drop(spawn_blocking(boom)),
    || Remote::new().post(boom).unwrap(),
    // Destructors: of a cleared closure, of an aborted future, and of a detached task's output.
    || set_timeout(HOUR, holding(on_drop(boom))).clear(),
    || spawn(futures::future::ready(on_drop(boom))).abort(),
    || drop(spawn(async { on_drop(boom) })),
];

#[test]
fn an_uncaught_panic_ends_the_loop_at_once_and_the_thread_can_run_another() {
    for way in WAYS {
        let log = Log::new();
        let message = panic_of(|| {
            Builder::new().block_on(async {
                set_timeout(HOUR, log.later("timeout"));
                way();
                pending::<()>().await;
            })
        });
        assert_eq!((message.as_str(), log.lines().len()), ("boom", 0));
        assert_eq!(block_on(async { spawn(async { 7 }).await }), 7);
    }
}

#[test]
fn on_uncaught_hears_each_and_the_loop_carries_on() {
    for way in WAYS {
        let mut order = Log::record(async |log| {
            let inner = log.clone();
            on_uncaught(move |panic| inner.push(panic));
            way();
            sleep(ms(1)).await;
            host::end(0);
        });
        order.dedup();
        assert_eq!(order, ["boom"]);
    }
}

#[test]
fn no_other_callback_runs_after_it() {
    type Schedule = fn(Box<dyn Fn()>);
    let schedules: [Schedule; 4] =
        [queue_tick, queue_microtask, |f| drop(set_immediate(f)), |f| drop(set_timeout(ms(1), f))];
    for schedule in schedules {
        let log = Log::new();
        panic_of(|| {
            virtually().block_on(async {
                let tick = log.later("its tick");
                schedule(Box::new(move || (queue_tick(tick.clone()), boom()).1));
                schedule(Box::new(log.later("sibling")));
            })
        });
        assert!(log.lines().is_empty());
    }
}

#[test]
fn the_payload_is_the_same_value() {
    let result = catch_unwind(|| block_on(async { drop(spawn(async { panic_any(7_u8) })) }));
    assert_eq!(result.unwrap_err().downcast_ref::<u8>(), Some(&7));
}

#[test]
fn a_failing_loop_does_not_wait_for_the_pool() {
    let (release, wait) = std::sync::mpsc::channel::<()>();
    let (begun, has_begun) = std::sync::mpsc::channel();
    let log = Log::new();
    panic_of(|| {
        Builder::new().pool_size(1).block_on(async {
            spawn_blocking(move || (begun.send(()), wait.recv()));
            spawn_blocking(holding(on_drop(log.later("queued job dropped"))));
            has_begun.recv().unwrap();
            boom();
        })
    });
    assert_eq!(log.lines(), ["queued job dropped"]);
    release.send(()).unwrap();
}

#[test]
fn a_held_handle_keeps_the_panic_for_whoever_awaits_it() {
    virtually().block_on(async {
        let (task, job) = (spawn(async { boom() }), spawn_blocking(boom));
        sleep(ms(5)).await;
        assert!(task.is_finished());
        for handle in [task.boxed(), job.boxed()] {
            let payload = AssertUnwindSafe(handle).catch_unwind().await.unwrap_err();
            assert_eq!(payload.downcast_ref::<&str>(), Some(&"boom"));
        }
    });
}

#[test]
fn dropping_a_handle_that_holds_a_panic_makes_it_uncaught_from_any_thread() {
    let order = Log::record(async |log| {
        let inner = log.clone();
        on_uncaught(move |_| note(&inner, "uncaught"));
        let here = (spawn(async { boom() }), spawn_blocking(boom));
        let elsewhere = spawn(async { boom() });
        sleep(ms(5)).await;
        log.push("dropping");
        drop(here);
        std::thread::spawn(|| drop(elsewhere)).join().unwrap();
        immediate().await;
    });
    assert_eq!(order, ["dropping", "uncaught in timers", "uncaught in timers", "uncaught in poll"]);
}

#[test]
fn a_panic_in_main_passes_on_uncaught() {
    let message = panic_of(|| {
        block_on(async {
            on_uncaught(|_| panic!("the handler was called"));
            immediate().await;
            boom();
        })
    });
    assert_eq!(message, "boom");
}

#[test]
fn a_completer_that_is_dropped_fails_its_waiter() {
    let message = panic_of(|| {
        block_on(async {
            let (_, waiter) = source::completion::<()>(Phase::Poll);
            waiter.await
        })
    });
    assert!(message.contains("`Completer` was dropped"), "{message}");
}
