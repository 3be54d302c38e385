//! Wakes, posts and drops from other threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use futures::channel::oneshot;
use futures::future::pending;
use futures::{FutureExt, StreamExt};
use nodeloop::testing::Log;

use crate::support::*;

#[test]
fn a_wake_from_another_thread_arrives_in_the_poll_phase() {
    for builder in both_clocks() {
        let order = Log::record_with(builder, async |log| {
            let (send, receive) = oneshot::channel();
            let inner = log.clone();
            spawn_eager(receive.map(move |_| note(&inner, "woken")));
            thread::spawn(|| send.send(())).join().unwrap().unwrap();
            set_immediate(log.later("immediate"));
            queue_microtask(log.later("microtask"));
        });
        assert_eq!(order, ["microtask", "woken in poll", "immediate"]);
    }
}

#[test]
fn no_wake_is_lost_as_the_loop_goes_to_sleep() {
    for with_timer in [false, true] {
        block_on(async {
            let _reactor = with_timer.then(|| sleep(HOUR));
            let ((ping, pings), (pong, mut pongs)) =
                (mpsc::channel(), futures::channel::mpsc::unbounded());
            thread::spawn(move || pings.iter().try_for_each(|trip| pong.unbounded_send(trip)));
            for trip in 0..5000 {
                ping.send(trip).unwrap();
                assert_eq!(pongs.next().await, Some(trip));
            }
        });
    }
}

#[test]
fn posts_run_in_order_with_a_drain_after_each_though_the_remote_is_gone() {
    let order = Log::record(async |log| {
        let (remote, tick) = (Remote::new(), log.later("tick"));
        remote.post(|| queue_tick(tick)).unwrap();
        remote.clone().post(move || note(&log, "second")).unwrap();
    });
    assert_eq!(order, ["tick", "second in poll"]);
}

#[test]
fn a_poll_phase_takes_only_what_had_arrived_when_it_began() {
    let order = Log::record(async |log| {
        let (remote, second) = (Remote::new(), log.later("second post"));
        remote.clone().post(move || remote.post(second).unwrap()).unwrap();
        set_immediate(log.later("immediate"));
    });
    assert_eq!(order, ["immediate", "second post"]);
}

#[test]
fn a_flood_of_posts_or_wakes_does_not_starve_timers() {
    block_on(async {
        let (remote, stop) = (Remote::new(), Arc::new(AtomicBool::new(false)));
        let waker = std::future::poll_fn(|cx| cx.waker().clone().into()).await;
        let stopped = stop.clone();
        let flood = thread::spawn(move || {
            for _ in (0..5_000_000).take_while(|_| !stopped.load(Ordering::Relaxed)) {
                remote.post(|| {}).unwrap();
                waker.wake_by_ref();
            }
            stopped.load(Ordering::Relaxed)
        });
        sleep(ms(2)).await;
        stop.store(true, Ordering::Relaxed);
        assert!(flood.join().unwrap(), "the flood ended before the timer fired");
    });
}

#[test]
fn keys_that_are_dropped_or_used_elsewhere_take_effect_at_home() {
    let order = Log::record_with(Builder::new(), async |log| {
        let futures = (sleep(HOUR), interval(HOUR), KeepAlive::new(), next_tick(), immediate());
        let (cleared, released) = (set_interval(HOUR, || {}), set_timeout(HOUR, || {}));
        let guard = on_drop(move || note(&log, "aborted"));
        let task = spawn(pending::<()>().map(|()| drop(guard)));
        task.set_ref(true);
        let elsewhere =
            move || (drop(futures), cleared.clear(), released.set_ref(false), task.abort());
        thread::spawn(elsewhere).join().unwrap();
    });
    assert_eq!(order, ["aborted in poll"]);
}

#[test]
fn a_task_of_one_loop_wakes_a_task_of_another() {
    let ((ask, question), (reply, answer)) = (oneshot::channel::<u8>(), oneshot::channel());
    let other = thread::spawn(|| block_on(async { reply.send(question.await.unwrap() * 2) }));
    let answer = block_on(async {
        ask.send(21).unwrap();
        answer.await
    });
    assert_eq!((answer, other.join().unwrap()), (Ok(42), Ok(())));
}

#[test]
fn resuming_the_task_of_another_loop_wakes_it_there() {
    let mut woken = false;
    let phase = block_on(std::future::poll_fn(|cx| {
        if std::mem::replace(&mut woken, true) {
            return std::task::Poll::Ready(phase());
        }
        let waker = cx.waker().clone();
        std::thread::spawn(|| block_on(async { source::resume(waker) })).join().unwrap();
        std::task::Poll::Pending
    }));
    assert_eq!(phase, Phase::Poll);
}
