//! Other crates' futures.

use std::cell::Cell;
use std::rc::Rc;

use futures::channel::{mpsc, oneshot};
use futures::future::select;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, join};
use futures_lite::future::yield_now;
use nodeloop::testing::Log;

use crate::support::*;

#[test]
fn a_wake_on_the_loops_thread_is_a_microtask() {
    let order = Log::record(async |log| {
        let (send, receive) = oneshot::channel();
        let inner = log.clone();
        set_timeout(ms(1), move || {
            queue_microtask(inner.later("before"));
            send.send(()).unwrap();
            queue_microtask(inner.later("after"));
            queue_tick(inner.later("tick"));
        });
        receive.await.unwrap();
        note(&log, "woken");
    });
    assert_eq!(order, ["tick", "before", "woken in timers", "after"]);
}

#[test]
fn a_tick_overtakes_a_queued_wake_and_voids_it() {
    let order = Log::record(async |log| {
        let ((first, one), (second, two)) = (oneshot::channel(), oneshot::channel());
        let inner = log.clone();
        spawn_eager(async move {
            _ = join!(one, next_tick());
            inner.push("tick");
            two.await.unwrap();
            inner.push("second wake");
        });
        queue_microtask(log.later("first microtask"));
        first.send(()).unwrap();
        queue_microtask(log.later("second microtask"));
        queue_tick(|| second.send(()).unwrap());
    });
    assert_eq!(order, ["tick", "first microtask", "second microtask", "second wake"]);
}

#[test]
fn many_wakes_before_a_poll_cause_one_poll() {
    let order = Log::record(async |log| {
        let mut wakes = 3;
        spawn(std::future::poll_fn(move |cx| {
            log.push("poll");
            (0..std::mem::take(&mut wakes)).for_each(|_| cx.waker().wake_by_ref());
            std::task::Poll::<()>::Pending
        }));
    });
    assert_eq!(order, ["poll", "poll"]);
}

fn flag_set_by_a_timer() -> Rc<Cell<bool>> {
    let flag = Rc::new(Cell::new(false));
    let setter = flag.clone();
    set_timeout(ms(2), move || setter.set(true));
    flag
}

#[test]
fn yielding_in_a_loop_does_not_starve_timers() {
    for builder in both_clocks() {
        builder.block_on(async {
            let flag = flag_set_by_a_timer();
            while !flag.get() {
                yield_now().await;
            }
            assert_eq!(phase(), Phase::Check);
        });
    }
}

#[test]
fn ping_pong_does_not_starve_timers() {
    for builder in both_clocks() {
        builder.block_on(async {
            let flag = flag_set_by_a_timer();
            let ((ping, pings), (pong, mut pongs)) = (mpsc::unbounded(), mpsc::unbounded());
            spawn(pings.map(Ok).forward(pong));
            while !flag.get() {
                ping.unbounded_send(()).unwrap();
                assert_eq!(pongs.next().await, Some(()));
            }
        });
    }
}

#[test]
fn a_task_gets_128_wakes_in_each_drain_and_then_holds_the_loop_until_check() {
    let order = Log::record(async |log| {
        spawn(async move {
            for _ in 0..100 {
                yield_now().await;
            }
            sleep(ms(1)).await;
            let mut wakes = 0;
            while phase() == Phase::Timers {
                yield_now().await;
                wakes += 1;
            }
            note(&log, &format!("wake {wakes}"));
        });
    });
    assert_eq!(order, ["wake 129 in check"]);
}

#[test]
fn our_own_hops_are_never_rationed() {
    block_on(async {
        for _ in 0..1000 {
            next_tick().await;
            microtask().await;
            spawn(async {}).await;
        }
        assert_eq!(phase(), Phase::Main);
    });
}

#[test]
fn a_wrapped_waker_resumes_as_the_callback_itself() {
    let order = Log::record(async |log| {
        let mut sleeps: FuturesUnordered<_> =
            [2, 1].into_iter().map(|delay| sleep(ms(delay))).collect();
        set_timeout(ms(1), log.later("timeout"));
        while sleeps.next().await.is_some() {
            // In a microtask, the next microtask would come before the tick.
            queue_microtask(log.later("microtask"));
            queue_tick(log.later("tick"));
            note(&log, "sleep");
        }
    });
    assert_eq!(
        order,
        ["sleep in timers", "tick", "microtask", "timeout", "sleep in timers", "tick", "microtask"]
    );
}

#[test]
fn a_wrapped_tick_runs_before_microtasks() {
    let order = Log::record(async |log| {
        queue_microtask(log.later("microtask"));
        next_tick().shared().await;
        log.push("tick");
    });
    assert_eq!(order, ["tick", "microtask"]);
}

#[test]
fn every_waiter_of_a_shared_sleep_resumes_in_the_timers_phase() {
    let mut order = Log::record(async |log| {
        let timer = sleep(ms(1)).shared();
        for name in ["a", "b"] {
            let log = log.clone();
            spawn(timer.clone().map(move |()| note(&log, name)));
        }
    });
    order.sort();
    assert_eq!(order, ["a in timers", "b in timers"]);
}

#[test]
fn the_waker_of_the_latest_poll_is_the_one_that_is_woken() {
    virtually().block_on(async {
        let timer = select(sleep(ms(5)), immediate()).await;
        let futures::future::Either::Right(((), timer)) = timer else { panic!("the sleep won") };
        let timer = select(timer.shared(), immediate()).await;
        let futures::future::Either::Right(((), timer)) = timer else { panic!("the sleep won") };
        assert_eq!(spawn(timer.map(|()| phase())).await, Phase::Timers);
    });
}

#[test]
fn the_waker_of_an_ended_task_does_not_poll_the_next_one_in_its_place() {
    let order = Log::record(async |log| {
        let stale = spawn(std::future::poll_fn(|cx| cx.waker().clone().into())).await;
        spawn_eager(std::future::poll_fn(move |_| {
            log.push("poll");
            std::task::Poll::<()>::Pending
        }));
        stale.wake();
    });
    assert_eq!(order, ["poll"]);
}
