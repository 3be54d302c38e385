//! Promises and `async` functions. Two of these print what was published only on Node 10.

use futures::join;
use nodeloop::testing::{Log, busy_wait};
use nodeloop::{Compat, Promise, immediate, next_tick, sleep, spawn_eager};

use crate::{after, ms, printed, printed_by};

async fn promises_and_ticks_in_a_timeout(log: Log) {
    sleep(ms(0)).await;
    log.push("timeout0");
    let print = |log: Log| move |line| log.push(line);
    Promise::<_>::new(|resolver| resolver.resolve("resolved")).then(print(log.clone()));
    let later = Promise::<_>::from_async(async {
        sleep(ms(0)).await;
        Ok("timeout resolved")
    });
    later.then(print(log.clone()));
    join!(
        async {
            after(next_tick(), &log, "tick1").await;
            after(next_tick(), &log, "tick2").await;
        },
        async { after(next_tick(), &log, "tick3").await },
        async {
            log.push("sync");
            after(sleep(ms(0)), &log, "timeout2").await;
        },
    );
}

#[test]
fn a_promise_resolved_by_a_timer_reacts_before_the_next_timer() {
    assert_eq!(
        printed_by(Compat::Modern, promises_and_ticks_in_a_timeout).join(", "),
        "timeout0, sync, tick1, tick3, tick2, resolved, timeout resolved, timeout2"
    );
}

#[test]
fn on_node_10_a_promise_resolved_by_a_timer_waits_for_the_whole_list() {
    assert_eq!(
        printed_by(Compat::Node10, promises_and_ticks_in_a_timeout).join(", "),
        "timeout0, sync, tick1, tick3, tick2, resolved, timeout2, timeout resolved"
    );
}

/// `async1` awaits `async2`, beside a `then`. The script takes `busy` milliseconds.
async fn async1_and_async2(log: Log, busy: u64) {
    fn async2(log: Log) -> Promise<()> {
        Promise::from_async(async move {
            log.push("async2");
            Ok(())
        })
    }
    async fn async1(log: Log) {
        log.push("async1 start");
        let Ok(()) = async2(log.clone()).await;
        log.push("async1 end");
    }

    log.push("script start");
    join!(
        after(sleep(ms(0)), &log, "timeout0"),
        after(sleep(ms(3)), &log, "timeout3"),
        after(immediate(), &log, "immediate"),
        after(next_tick(), &log, "tick"),
        async {
            spawn_eager(async1(log.clone()));
            let promise = Promise::<()>::new(|resolver| {
                log.push("promise1");
                resolver.resolve(());
                log.push("promise2");
            });
            let print = log.later("promise3");
            promise.then(move |()| print());
            log.push("script end");
            busy_wait(ms(busy));
        },
    );
}

/// The immediate may come at any of three places.
fn check_async1_and_async2(compat: Compat, microtasks: &str) {
    let script = "script start, async1 start, async2, promise1, promise2, script end, tick";
    for (busy, phases) in [
        (0, "immediate, timeout0, timeout3"),
        (1, "timeout0, immediate, timeout3"),
        (3, "timeout0, timeout3, immediate"),
    ] {
        let order = printed_by(compat, async |log| async1_and_async2(log, busy).await);
        assert_eq!(order.join(", "), format!("{script}, {microtasks}, {phases}"));
    }
}

#[test]
fn await_resumes_before_a_later_then() {
    check_async1_and_async2(Compat::Modern, "async1 end, promise3");
}

#[test]
fn on_node_10_await_resumes_after_a_later_then() {
    check_async1_and_async2(Compat::Node10, "promise3, async1 end");
}

#[test]
fn promisified_timers() {
    fn promisify(timer: impl Future + 'static) -> Promise<()> {
        Promise::from_async(async {
            timer.await;
            Ok(())
        })
    }
    let order = printed(async |log| {
        let (timeout, check) = (log.later("timeout"), log.later("immediate"));
        promisify(sleep(ms(40))).then(move |()| timeout());
        promisify(immediate()).then(move |()| check());
        log.push("before I/O callbacks");
        after(promisify(immediate()), &log, "after I/O callbacks").await;
    });
    assert_eq!(order, ["before I/O callbacks", "immediate", "after I/O callbacks", "timeout"]);
}
