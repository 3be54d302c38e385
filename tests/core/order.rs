//! Where code resumes, and when the loop ends.

use futures::future::pending;
use futures::{FutureExt, join, poll};
use nodeloop::source::completion;
use nodeloop::testing::{Log, busy_wait};

use crate::support::*;

#[test]
fn a_turn_visits_the_phases_in_order() {
    let order = Log::record(async |log| {
        for phase in
            [Phase::Close, Phase::Check, Phase::Poll, Phase::Prepare, Phase::Idle, Phase::Pending]
        {
            let log = log.clone();
            queue_in(phase, move || log.push(nodeloop::phase()));
        }
        set_timeout(ms(1), move || log.push(phase()));
    });
    assert_eq!(order, ["pending", "idle", "prepare", "poll", "check", "close", "timers"]);
}

#[test]
fn code_after_await_runs_where_the_callback_would() {
    let order = Log::record(async |log| {
        next_tick().await;
        note(&log, "tick");
        sleep(ms(1)).await;
        note(&log, "sleep");
        microtask().await;
        note(&log, "microtask");
        immediate().await;
        note(&log, "immediate");
        yield_to(Phase::Idle).await;
        note(&log, "yield");
    });
    assert_eq!(
        order,
        [
            "tick in main",
            "sleep in timers",
            "microtask in timers",
            "immediate in check",
            "yield in idle"
        ]
    );
}

#[test]
fn a_drain_runs_all_ticks_then_all_microtasks_until_both_are_empty() {
    let order = Log::record(async |log| {
        set_immediate(log.later("immediate"));
        let (first, second) = (log.clone(), log.clone());
        queue_microtask(move || {
            first.push("microtask");
            queue_tick(first.later("its tick"));
            queue_microtask(first.later("its microtask"));
        });
        queue_tick(move || {
            second.push("tick");
            queue_tick(second.later("next tick"));
        });
    });
    assert_eq!(order, ["tick", "next tick", "microtask", "its microtask", "its tick", "immediate"]);
}

#[test]
fn every_phase_drains_after_each_callback() {
    for phase in
        [Phase::Pending, Phase::Idle, Phase::Prepare, Phase::Poll, Phase::Check, Phase::Close]
    {
        let order = Log::record(async |log| {
            let tick = log.later("tick");
            queue_in(phase, || queue_tick(tick));
            queue_in(phase, log.later("second"));
        });
        assert_eq!(order, ["tick", "second"], "{phase}");
    }
}

#[test]
fn what_poll_leaves_pending_runs_before_check_eight_times_at_most() {
    let order = Log::record(async |log| {
        yield_to(Phase::Poll).await;
        set_immediate(log.later("check"));
        for round in 1..=9 {
            yield_to(Phase::Pending).await;
            log.push(round);
        }
    });
    assert_eq!(order, ["1", "2", "3", "4", "5", "6", "7", "8", "check", "9"]);
}

#[test]
fn an_operation_takes_its_place_when_it_is_called() {
    let order = Log::record(async |log| {
        let (timer, check, tick) = (sleep(ms(5)), immediate(), next_tick());
        set_timeout(ms(5), log.later("later timeout"));
        set_immediate(log.later("later immediate"));
        queue_tick(log.later("later tick"));
        tick.await;
        log.push("tick");
        check.await;
        log.push("immediate");
        timer.await;
        log.push("sleep");
    });
    assert_eq!(
        order,
        ["tick", "later tick", "immediate", "later immediate", "sleep", "later timeout"]
    );
}

#[test]
fn what_has_finished_continues_at_once() {
    let order = Log::record(async |log| {
        let done = (
            next_tick(),
            microtask(),
            immediate(),
            sleep(ms(1)),
            spawn(async {}),
            spawn_blocking(|| ()),
        );
        sleep(ms(2)).await;
        queue_tick(log.later("tick"));
        join!(done.0, done.1, done.2, done.3, done.4, done.5);
        log.push("all");
    });
    assert_eq!(order, ["all", "tick"]);
}

#[test]
fn only_its_phase_completes_a_sleep() {
    virtually().block_on(async {
        let mut timer = sleep(ms(2));
        immediate().await;
        busy_wait(ms(5));
        assert!(poll!(&mut timer).is_pending());
        timer.await;
        assert_eq!(phase(), Phase::Timers);
    });
}

#[test]
fn a_dropped_future_wakes_nobody_and_holds_nothing() {
    let event_loop = virtually().build();
    let polls = Log::new();
    let log = polls.clone();
    event_loop.enter(|| {
        spawn_eager(std::future::poll_fn(move |cx| {
            log.push("poll");
            assert!(next_tick().poll_unpin(cx).is_pending());
            assert!(microtask().poll_unpin(cx).is_pending());
            assert!(immediate().poll_unpin(cx).is_pending());
            assert!(sleep(ms(1)).poll_unpin(cx).is_pending());
            std::task::Poll::<()>::Pending
        }));
    });
    assert!(!event_loop.is_alive());
    event_loop.enter(|| set_timeout(ms(5), || {}));
    event_loop.run();
    assert_eq!(polls.lines(), ["poll"]);
}

#[test]
fn spawn_starts_as_a_microtask_and_spawn_eager_at_once() {
    let order = Log::record(async |log| {
        let (lazy, eager) = (log.later("spawn"), log.later("spawn_eager"));
        queue_microtask(log.later("earlier microtask"));
        spawn(async move { lazy() });
        spawn_eager(async move { eager() });
        queue_tick(log.later("tick"));
        log.push("main");
    });
    assert_eq!(order, ["spawn_eager", "main", "tick", "earlier microtask", "spawn"]);
}

#[test]
fn a_task_that_ends_queues_one_microtask_for_its_waiter() {
    let order = Log::record(async |log| {
        let inner = log.clone();
        spawn_eager(async move {
            immediate().await;
            queue_microtask(inner.later("before"));
            let after = inner.later("after");
            queue_tick(|| queue_microtask(after));
        })
        .await;
        note(&log, "joined");
    });
    assert_eq!(order, ["before", "joined in check", "after"]);
}

#[test]
fn immediates_set_during_check_wait_a_turn_and_cleared_ones_never_run() {
    let order = Log::record(async |log| {
        let first = immediate();
        let doomed = set_immediate(log.later("doomed"));
        set_immediate(log.later("third"));
        queue_in(Phase::Close, log.later("close"));
        first.await;
        set_immediate(log.later("nested"));
        assert!(doomed.has_ref());
        doomed.clear();
        doomed.clear();
        assert!(!doomed.has_ref());
    });
    assert_eq!(order, ["third", "close", "nested"]);
}

#[test]
fn an_unreferenced_immediate_waits_for_something_else_to_turn_the_loop() {
    let order = Timed::record(async |log| {
        set_immediate(log.later("immediate")).set_ref(false);
        set_timeout(ms(10), log.later("timeout"));
    });
    assert_eq!(order, ["immediate@10", "timeout@10"]);
    assert!(Log::record(async |log| set_immediate(log.later("alone")).set_ref(false)).is_empty());
}

#[test]
fn the_loop_outlasts_main_for_what_is_referenced() {
    let order = Log::record(async |log| {
        let (slept, job) = (log.later("slept"), log.later("job"));
        spawn(sleep(HOUR).map(move |()| slept()));
        spawn_blocking(job);
        spawn(pending::<()>().map(move |()| log.push("never")));
    });
    assert_eq!(order, ["job", "slept"]);
}

#[test]
fn a_referenced_task_or_a_keep_alive_holds_the_loop_until_it_is_released() {
    let event_loop = Builder::new().build();
    let task = event_loop.enter(|| spawn(pending::<()>()));
    assert!(!event_loop.is_alive());
    task.set_ref(true);
    task.set_ref(true);
    assert!(event_loop.is_alive());
    task.set_ref(false);
    assert!(!event_loop.is_alive());
    task.set_ref(true);
    task.abort();
    assert!(!event_loop.is_alive());

    let guard = KeepAlive::new();
    assert!(event_loop.is_alive());
    drop(guard);
    assert!(!event_loop.is_alive());

    let (_completer, waiter) = completion::<()>(Phase::Poll);
    assert!(event_loop.is_alive());
    drop(waiter);
    assert!(!event_loop.is_alive());
}

#[test]
fn a_completion_resumes_in_its_phase() {
    for wanted in [Phase::Pending, Phase::Poll, Phase::Close] {
        block_on(async {
            let (completer, waiter) = completion(wanted);
            std::thread::spawn(|| completer.complete(7));
            assert_eq!((waiter.await, phase()), (7, wanted));
        });
    }
}

#[test]
fn abort_drops_the_future_now_or_when_its_own_poll_returns() {
    let order = Log::record(async |log| {
        let guard = on_drop(log.later("other dropped"));
        spawn(sleep(HOUR).map(|()| drop(guard))).abort();
        log.push("aborted");

        let (send, own_handle) = futures::channel::oneshot::channel::<JoinHandle<()>>();
        let (guard, inner) = (on_drop(log.later("own dropped")), log.clone());
        let task = spawn(async move {
            let _guard = guard;
            own_handle.await.unwrap().abort();
            inner.push("still running");
            next_tick().await;
            inner.push("never");
        });
        send.send(task).unwrap();
    });
    assert_eq!(order, ["other dropped", "aborted", "still running", "own dropped"]);
}

#[test]
fn futures_made_before_the_loop_take_their_places_when_it_starts() {
    let log = Log::new();
    let (timer, check, tick, job) = (sleep(ms(5)), immediate(), next_tick(), spawn_blocking(|| 7));
    drop((sleep(HOUR), microtask(), spawn_blocking(log.later("abandoned job"))));
    virtually().pool_size(1).block_on(async {
        let began = now();
        queue_tick(log.later("later tick"));
        set_timeout(ms(5), log.later("later timeout"));
        tick.await;
        check.await;
        assert_eq!(job.await, 7);
        timer.await;
        log.push("sleep");
        let end = log.clone();
        on_exit(move |_| end.push(format!("{:?}", now() - began)));
    });
    let (jobs, rest): (Vec<_>, Vec<_>) =
        log.lines().into_iter().partition(|line| line.contains("job"));
    assert_eq!(jobs, ["abandoned job"]);
    assert_eq!(rest, ["later tick", "sleep", "later timeout", "5ms"]);
}

#[test]
fn a_future_made_with_no_loop_can_be_sent_to_another_threads_loop() {
    let (timer, tick) = (sleep(HOUR), next_tick());
    let phase =
        std::thread::spawn(|| virtually().block_on(tick.then(|()| timer).map(|()| phase())));
    assert_eq!(phase.join().unwrap(), Phase::Timers);
}
