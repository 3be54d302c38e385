//! `AbortController` and `AbortSignal`. Their order on Node is in `tests/recipes`.

use std::future::pending;
use std::io;
use std::rc::Rc;

use futures::FutureExt;
use nodeloop::testing::Log;
use nodeloop::{AbortController, AbortReason, AbortSignal};

use crate::support::*;

/// A listener that only owns `value`.
fn owning<T>(value: T) -> impl FnOnce(&AbortReason) {
    move |_| drop(value)
}

#[test]
fn a_race_drops_its_future_and_never_polls_it_after_an_abort() {
    let order = Log::record(async |log| {
        let controller = AbortController::new();
        let signal = controller.signal();
        assert_eq!(signal.race(immediate()).await, Ok(()));
        let guard = on_drop(log.later("dropped"));
        let mut race = signal.race(sleep(HOUR).map(|()| drop(guard)));
        set_immediate(move || (controller.abort_with("enough"), controller.abort()).0);
        log.push((&mut race).await.unwrap_err());
        log.push(signal.race(async { unreachable!() }).await.unwrap_err());
    });
    assert_eq!(order, ["dropped", "enough", "enough"]);
}

#[test]
fn a_time_limit_fires_for_a_waiter_but_does_not_hold_the_loop() {
    let order = Timed::record(async |log| {
        let error = AbortSignal::timeout(ms(20)).race(pending::<()>()).await.unwrap_err();
        assert_eq!(io::Error::from(error).kind(), io::ErrorKind::TimedOut);
        log.push("limit");
        let (early, late) = (log.later("early"), log.later("late"));
        AbortSignal::any([AbortSignal::timeout(ms(5))]).on_abort(move |_| early());
        AbortSignal::timeout(ms(50)).on_abort(move |_| late());
        sleep(ms(10)).await;
    });
    assert_eq!(order, ["limit@20", "early@25"]);
}

#[test]
fn any_takes_the_reason_of_the_first_source_that_is_aborted() {
    let [first, second, third] = [(); 3].map(|()| AbortController::new());
    let all = || AbortSignal::any([&first, &second, &third].map(AbortController::signal));
    let nested = AbortSignal::any([all(), all()]);
    assert_eq!(nested.check(), Ok(()));
    third.abort_with("third");
    second.abort_with("second");
    let reasons = [nested, all()].map(|signal| signal.reason().unwrap().to_string());
    assert_eq!(reasons, ["third", "second"]);
    assert!(!AbortSignal::any([]).is_aborted());
}

#[test]
fn a_listener_that_panics_or_is_removed_spares_the_others() {
    let order = Log::record(async |log| {
        let (seen, controller) = (log.clone(), AbortController::new());
        on_uncaught(move |panic| seen.push(panic));
        let (signal, last) = (controller.signal(), log.later("last"));
        signal.on_abort(|_| panic!("boom"));
        signal.on_abort(|_| unreachable!()).remove();
        signal.on_abort(move |_| last());
        controller.abort();
        signal.on_abort(|_| unreachable!());
        log.push("returned");
    });
    assert_eq!(order, ["last", "returned", "boom"]);
}

#[test]
fn another_thread_can_abort_and_check() {
    let log = Log::new();
    block_on(async {
        let (controller, seen) = (AbortController::new(), log.clone());
        let signal = controller.signal();
        signal.on_abort(move |_| note(&seen, "listener"));
        let mut waiting = signal.aborted();
        assert_eq!((&mut waiting).now_or_never(), None);
        let job = spawn_blocking(move || (controller.abort(), signal.check()).1);
        assert_eq!(waiting.await, AbortReason::Aborted);
        assert_eq!(job.await, Err(AbortReason::Aborted));
    });
    assert_eq!(log.lines(), ["listener in poll"]);
}

#[test]
fn a_listener_that_can_never_be_called_is_freed() {
    virtually().block_on(async {
        let (value, request) = (Rc::new(()), AbortController::new());
        request.signal().on_abort(owning((value.clone(), request.signal())));
        AbortSignal::any([request.signal()]).on_abort(owning(value.clone()));
        assert_eq!(Rc::strong_count(&value), 3);
        drop(request);
        assert_eq!(Rc::strong_count(&value), 1);
    });
}

#[test]
fn signals_that_are_derived_without_end_form_no_chain() {
    let run = || {
        let root = AbortController::new();
        let last = (0..100_000).fold(root.signal(), |outer, _| AbortSignal::any([outer]));
        root.abort();
        assert!(last.is_aborted());
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_wait_that_changes_hands_wakes_its_new_task() {
    Log::record(async |_| {
        let controller = AbortController::new();
        let mut wait = controller.signal().aborted();
        assert!(futures::poll!(&mut wait).is_pending() && futures::poll!(&mut wait).is_pending());
        let task = spawn_eager(wait);
        controller.abort();
        assert_eq!(task.await, AbortReason::Aborted);
    });
}
