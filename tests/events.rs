//! Event emitters. Where listeners change the emitter, the orders are those of Node's.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use futures::stream::FusedStream;
use futures::{FutureExt, StreamExt};
use nodeloop::testing::Log;
use nodeloop::{EventEmitter, immediate, phase, queue_microtask, queue_tick, set_immediate, spawn};

fn listener(log: &Log, name: &'static str) -> impl Fn(&u32) + use<> {
    let log = log.clone();
    move |event| log.push(format_args!("{name}{event}"))
}

#[test]
fn emit_calls_the_listeners_now_and_oldest_first() {
    let (log, emitter) = (Log::new(), EventEmitter::new());
    assert!(!emitter.emit(0));
    let a = emitter.on(listener(&log, "a"));
    emitter.once(listener(&log, "b"));
    emitter.clone().on(listener(&log, "c"));
    assert!(emitter.emit(1));
    assert!(emitter.off(a) && !emitter.off(a));
    emitter.emit(2);
    assert_eq!(log.lines(), ["a1", "b1", "c1", "c2"]);
    assert_eq!(emitter.listener_count(), 1);
}

#[test]
fn a_change_during_an_emit_counts_from_the_next_one() {
    let (log, emitter) = (Log::new(), EventEmitter::new());
    let doomed = Rc::new(Cell::new(Vec::new()));
    let (same, ids, added) = (emitter.clone(), doomed.clone(), listener(&log, "added"));
    emitter.once(move |_| {
        assert!(ids.take().into_iter().all(|id| same.off(id)));
        same.on(added);
    });
    doomed.set(vec![emitter.on(listener(&log, "on")), emitter.once(listener(&log, "once"))]);
    emitter.emit(1);
    emitter.emit(2);
    assert_eq!(log.lines(), ["on1", "once1", "added2"]);
}

#[test]
fn a_nested_emit_finishes_first_and_once_still_runs_once() {
    let (log, emitter) = (Log::new(), EventEmitter::new());
    let (same, outer) = (emitter.clone(), listener(&log, "a"));
    let id = emitter.on(move |&event| {
        outer(&event);
        if event == 1 {
            same.emit(2);
        }
    });
    emitter.once(listener(&log, "b"));
    emitter.on(listener(&log, "c"));
    emitter.emit(1);
    emitter.off(id);
    assert_eq!(log.lines(), ["a1", "a2", "b2", "c2", "c1"]);
}

#[test]
fn a_panic_skips_the_remaining_listeners_of_that_emit() {
    let (log, emitter) = (Log::new(), EventEmitter::new());
    emitter.once(|_| panic!("boom"));
    emitter.on(listener(&log, "a"));
    assert!(catch_unwind(AssertUnwindSafe(|| emitter.emit(1))).is_err());
    emitter.emit(2);
    assert_eq!(log.lines(), ["a2"]);
}

#[test]
fn an_id_from_another_emitter_removes_nothing() {
    let (one, other) = (EventEmitter::<()>::new(), EventEmitter::<()>::new());
    let id = one.on(|()| {});
    other.on(|()| {});
    assert!(!other.off(id));
}

#[test]
fn an_awaited_event_resumes_in_a_microtask_of_the_emit() {
    let order = Log::record(async |log| {
        let emitter = EventEmitter::new();
        let (event, inner) = (emitter.next_event(), log.clone());
        set_immediate(move || {
            emitter.emit(1);
            emitter.emit(2);
            queue_microtask(inner.later("microtask"));
            queue_tick(inner.later("tick"));
        });
        log.push(format!("{} in {}", event.await, phase()));
    });
    assert_eq!(order, ["tick", "1 in check", "microtask"]);
}

#[nodeloop::test]
async fn dropping_a_future_or_a_stream_removes_its_listener() {
    let emitter = EventEmitter::<u32>::new();
    let waiting = (emitter.next_event(), emitter.stream());
    assert_eq!(emitter.listener_count(), 2);
    drop(waiting);
    assert_eq!(emitter.listener_count(), 0);
}

#[nodeloop::test]
async fn a_stream_loses_nothing_and_ends_with_its_emitter() {
    let emitter = EventEmitter::new();
    let mut events = emitter.stream();
    assert_eq!(events.next().now_or_never(), None, "a read that is given up on takes nothing");
    spawn(async move {
        for burst in 0..3 {
            (0..3).for_each(|n| _ = emitter.emit(burst * 3 + n));
            immediate().await;
        }
    });
    assert_eq!(events.by_ref().collect::<Vec<_>>().await, Vec::from_iter(0..9));
    assert!(events.is_terminated());
}

#[test]
fn ping_pong_over_emitters_stays_in_one_drain() {
    let order = Log::record(async |log| {
        set_immediate(log.later("immediate"));
        let (ping, pong) = (EventEmitter::new(), EventEmitter::new());
        let (pings, mut pongs) = (ping.stream(), pong.stream());
        spawn(pings.map(move |n| pong.emit(n)).count());
        for n in 0..1000 {
            ping.emit(n);
            assert_eq!(pongs.next().await, Some(n));
        }
        log.push("done");
    });
    assert_eq!(order, ["done", "immediate"]);
}

#[test]
fn clearing_removes_every_listener_and_ends_the_streams() {
    let emitter = EventEmitter::new();
    let (events, own) = (emitter.stream(), emitter.clone());
    emitter.on(move |_| own.clear());
    assert!(emitter.emit(1));
    assert!(!emitter.emit(2));
    assert_eq!(nodeloop::block_on(futures::StreamExt::collect::<Vec<_>>(events)), [1]);
}

#[test]
fn emitters_that_point_at_each_other_are_freed_if_one_way_is_weak() {
    let (source, sink) = (EventEmitter::<()>::new(), EventEmitter::<()>::new());
    let (back, handles) = (source.downgrade(), [source.downgrade(), sink.downgrade()]);
    sink.on(move |()| assert!(back.upgrade().is_some()));
    source.on(move |()| assert!(sink.emit(())));
    assert!(source.emit(()));
    drop(source);
    assert!(handles.iter().all(|handle| handle.upgrade().is_none()));
}
