//! A task that awaits microtasks with no other queued is polled again without the loop stepping in.
//! Nothing may show that.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use futures::join;
use nodeloop::testing::Log;
use nodeloop::{AbortHandle, Promise, on_uncaught};

use crate::support::*;

/// Leaves the running task alone in the queue.
async fn two_hops() {
    microtask().await;
    microtask().await;
}

#[test]
fn what_it_queues_keeps_its_place() {
    let order = Log::record(async |log| {
        two_hops().await;
        queue_tick(log.later("tick"));
        let (first, second) = (microtask(), microtask());
        queue_microtask(log.later("callback"));
        join!(async { (second.await, log.push("second")) }, async {
            (first.await, log.push("first"))
        });
        microtask().await;
        log.push("last");
    });
    assert_eq!(order, ["first", "second", "callback", "last", "tick"]);
}

#[test]
fn a_task_that_it_starts_waits_for_its_poll_to_end() {
    let order = Log::record(async |log| {
        two_hops().await;
        let inner = log.clone();
        spawn_eager(async move { (microtask().await, inner.push("inner")) });
        log.push("outer");
    });
    assert_eq!(order, ["outer", "inner"]);
}

#[test]
fn it_stops_at_its_next_await_if_it_aborts_itself() {
    let order = Log::record(async |log| {
        let (own, inner) = (Rc::new(OnceCell::<AbortHandle>::new()), log.clone());
        let handle = Rc::clone(&own);
        let task = spawn(async move {
            two_hops().await;
            handle.get().unwrap().abort();
            inner.push("aborted");
            microtask().await;
            inner.push("went on");
        });
        own.set(task.abort_handle()).unwrap();
        assert!(task.unless_aborted().await.is_err());
    });
    assert_eq!(order, ["aborted"]);
}

#[test]
fn an_uncaught_panic_is_reported_before_its_next_hop() {
    let order = Log::record(async |log| {
        let inner = log.clone();
        on_uncaught(move |_| inner.push("uncaught"));
        two_hops().await;
        drop(Promise::ok(Rc::new(on_drop(|| panic!("in a destructor")))));
        microtask().await;
        log.push("next hop");
    });
    assert_eq!(order, ["uncaught", "next hop"]);
}

#[test]
fn a_hop_makes_its_queued_wake_void() {
    let polls = Cell::new(0);
    Log::record(async |_| {
        two_hops().await;
        let (mut hop, mut later) = (microtask(), immediate());
        std::future::poll_fn(|cx| {
            if polls.replace(polls.get() + 1) == 0 {
                assert!(std::pin::Pin::new(&mut hop).poll(cx).is_pending());
                cx.waker().wake_by_ref();
            }
            std::pin::Pin::new(&mut later).poll(cx)
        })
        .await;
    });
    assert_eq!(polls.get(), 3, "the first, one for the microtask, and one for the immediate");
}
