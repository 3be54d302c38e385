//! Timers, on the virtual clock.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use futures::future::pending;
use futures::{FutureExt, StreamExt};
use nodeloop::testing::{Log, busy_wait};

use crate::support::*;

/// An interval whose callback gets its own handle and the count of its calls.
fn interval_with_handle(period: Duration, f: impl Fn(&TimerHandle, u32) + 'static) {
    let own = Rc::new(OnceCell::new());
    let (inner, mut calls) = (own.clone(), 0);
    let handle = set_interval(period, move || {
        calls += 1;
        f(inner.get().unwrap(), calls);
    });
    own.set(handle).unwrap();
}

#[test]
fn delays_are_rounded_up_to_whole_milliseconds() {
    let order = Timed::record(async |log| {
        set_timeout(Duration::from_nanos(1_000_001), log.later("just over 1"));
        set_timeout(Duration::ZERO, log.later("zero"));
        set_timeout(Duration::from_millis(2500), log.later("2.5 s"));
    });
    assert_eq!(order, ["zero@1", "just over 1@2", "2.5 s@2500"]);
}

#[test]
fn js_delay_coerces_as_node_does() {
    let cases = [
        (f64::NAN, 1),
        (-5.0, 1),
        (0.9, 1),
        (1.9, 1),
        (20.0, 20),
        (2147483647.0, 2147483647),
        (2147483648.0, 1),
    ];
    for (number, millis) in cases {
        assert_eq!(js_delay(number), ms(millis), "{number}");
    }
}

#[test]
fn sleep_until_counts_from_the_loops_clock() {
    let order = Timed::record(async |log| {
        let start = now();
        sleep_until(start + ms(30)).await;
        log.push("future");
        sleep_until(start).await;
        log.push("past");
    });
    assert_eq!(order, ["future@30", "past@30"]);
}

#[test]
fn deadlines_are_exact_and_fire_in_their_own_order_however_late() {
    for (builder, blocked) in both_clocks().into_iter().zip([ms(20), ms(0)]) {
        let order = Log::record_with(builder, async |log| {
            let start = now();
            for micros in [5500, 5200, 12_000, 10_000, 5300] {
                let (deadline, log) = (start + Duration::from_micros(micros), log.clone());
                spawn(sleep_until(deadline).map(move |()| {
                    assert!(now() >= deadline);
                    log.push(micros);
                }));
            }
            busy_wait(blocked);
        });
        assert_eq!(order, ["5200", "5300", "5500", "10000", "12000"]);
    }
}

#[test]
fn a_loop_of_past_deadlines_lets_the_loop_turn() {
    let order = Log::record(async |log| {
        let start = now();
        for _ in 0..2 {
            sleep_until(start).await;
            log.push("deadline");
            set_immediate(log.later("immediate"));
        }
    });
    assert_eq!(order, ["deadline", "immediate", "deadline", "immediate"]);
}

#[test]
fn thousands_of_delays_near_and_far_fire_in_order_around_those_that_are_cleared() {
    let mut expected = Vec::new();
    let order = Log::record(async |log| {
        let delays = (1..=6000).map(|index| index * 7919 % 6007);
        let timers: Vec<_> = delays.map(|it| (it, set_timeout(ms(it), log.later(it)))).collect();
        for (delay, timer) in timers {
            if delay % 5 == 0 { expected.push(delay) } else { timer.clear() }
        }
    });
    expected.sort();
    assert_eq!(order, expected.iter().map(u64::to_string).collect::<Vec<_>>());
}

#[test]
fn no_duration_overflows() {
    for builder in both_clocks() {
        builder.block_on(async {
            let handles = [
                set_timeout(Duration::MAX, || panic!("early")),
                set_interval(Duration::MAX, || panic!("early")),
            ];
            handles.iter().for_each(TimerHandle::refresh);
            assert_eq!(timeout(ms(2), sleep(Duration::MAX)).await, Err(Elapsed));
            assert_eq!(timeout(ms(2), interval(Duration::MAX).tick()).await, Err(Elapsed));
            assert_eq!(timeout(Duration::MAX, sleep(ms(2))).await, Ok(()));
            handles.iter().for_each(TimerHandle::clear);
        });
    }
}

#[test]
fn the_virtual_clock_honours_ages_and_never_runs_backwards() {
    virtually().block_on(async {
        let (start, millennia) = (now(), HOUR * 24 * 365 * 10_000);
        sleep(millennia).await;
        assert_eq!(now() - start, millennia);
        for _ in 0..10_000 {
            let before = now();
            busy_wait(Duration::MAX);
            assert!(now() >= before);
        }
    });
}

#[test]
fn a_late_pass_finishes_one_list_before_the_next() {
    let order = Log::record(async |log| {
        set_timeout(ms(10), log.later("first 10"));
        set_timeout(ms(15), log.later("15"));
        busy_wait(ms(100));
        set_timeout(ms(10), log.later("second 10"));
        busy_wait(ms(100));
    });
    assert_eq!(order, ["first 10", "second 10", "15"]);
}

#[test]
fn timers_of_many_durations_fire_in_order_whichever_are_cleared() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut delays: Vec<u64> = (1..=500).collect();
    random.shuffle(&mut delays);
    let order = Log::record(async |log| {
        let handles: Vec<_> =
            delays.iter().map(|delay| set_timeout(ms(*delay), log.later(*delay))).collect();
        handles
            .iter()
            .zip(&delays)
            .filter(|(_, delay)| *delay % 3 == 0)
            .for_each(|(timer, _)| timer.clear());
    });
    assert_eq!(
        order,
        (1..=500).filter(|delay| delay % 3 != 0).map(|delay| delay.to_string()).collect::<Vec<_>>()
    );
}

#[test]
fn a_timer_cleared_during_the_pass_never_runs() {
    let order = Log::record(async |log| {
        let first = sleep(ms(5));
        let timers = ["a", "b", "c", "d"].map(|name| set_timeout(ms(5), log.later(name)));
        first.await;
        timers[2].clear();
        queue_tick(move || timers[0].clear());
    });
    assert_eq!(order, ["b", "d"]);
}

#[test]
fn an_interval_can_refresh_and_clear_itself_after_main_has_returned() {
    let order = Timed::record(async |log| {
        interval_with_handle(ms(10), move |own, calls| {
            log.push("tick");
            own.refresh();
            if calls == 3 {
                own.clear();
                own.refresh();
            }
        });
    });
    assert_eq!(order, ["tick@10", "tick@20", "tick@30"]);
}

#[test]
fn an_interval_drifts_and_never_bursts() {
    let order = Timed::record(async |log| {
        interval_with_handle(ms(20), move |own, calls| {
            log.push("tick");
            match calls {
                1 => busy_wait(ms(90)),
                4 => own.clear(),
                _ => busy_wait(ms(3)),
            }
        });
    });
    assert_eq!(order, ["tick@20", "tick@110", "tick@130", "tick@150"]);
}

#[test]
fn an_unread_interval_counts_its_ticks() {
    let order = Timed::record(async |log| {
        let mut ticks = interval(ms(5));
        sleep(ms(12)).await;
        ticks.tick().await;
        log.push("tick");
        ticks.take(3).for_each(async |()| log.push("item")).await;
    });
    assert_eq!(order, ["tick@12", "item@12", "item@15", "item@20"]);
}

#[test]
fn refresh_restarts_the_delay_and_only_set_timeout_mut_runs_again() {
    let order = Timed::record(async |log| {
        let once = set_timeout(ms(10), log.later("once"));
        let again = set_timeout_mut(ms(10), log.later("again"));
        sleep(ms(4)).await;
        once.refresh();
        sleep(ms(20)).await;
        once.refresh();
        again.refresh();
    });
    assert_eq!(order, ["again@10", "once@14", "again@34"]);
}

#[test]
fn refresh_keeps_the_ref_flag_and_handles_are_safe_in_any_state() {
    let order = Timed::record(async |log| {
        let idle = set_timeout_mut(ms(5), log.later("unreferenced"));
        idle.set_ref(false);
        idle.set_ref(false);
        sleep(ms(7)).await;
        idle.refresh();
        assert!(!idle.has_ref());

        let cleared = set_timeout_mut(ms(5), log.later("cleared"));
        for _ in 0..2 {
            cleared.clear();
            cleared.set_ref(false);
            cleared.set_ref(true);
            cleared.refresh();
        }
        assert!(cleared.has_ref());
        on_exit(move |_| log.push("exit"));
    });
    assert_eq!(order, ["unreferenced@5", "exit@7"]);
}

#[test]
fn a_closure_is_dropped_as_soon_as_it_cannot_run() {
    let order = Log::record(async |log| {
        let closure = |name| holding(on_drop(log.later(name)));
        set_interval(HOUR, closure("cleared")).clear();
        let kept = set_timeout_mut(ms(1), closure("kept"));
        set_timeout_mut(ms(1), closure("no handle"));
        let _spent = set_timeout(ms(1), closure("spent"));
        sleep(ms(2)).await;
        log.push("later");
        drop(kept);
        log.push("end");
    });
    assert_eq!(order, ["cleared", "no handle", "spent", "later", "kept", "end"]);
}

#[test]
fn a_timeout_fails_in_the_timers_phase_and_holds_nothing_once_it_is_done() {
    let order = Timed::record(async |log| {
        let error = timeout(ms(5), pending::<()>()).await.unwrap_err();
        log.push(&format!("{error} in {}", phase()));
        assert_eq!(std::io::Error::from(error).kind(), std::io::ErrorKind::TimedOut);
        let mut kept = Box::pin(timeout(HOUR, immediate()));
        assert_eq!(kept.as_mut().await, Ok(()));
        on_exit(move |_| (drop(kept), log.push("exit")).1);
    });
    assert_eq!(order, ["the time limit has passed in timers@5", "exit@5"]);
}

#[test]
fn a_sleep_that_is_held_but_never_polled_holds_the_loop() {
    let order = Timed::record(async |log| {
        let held = sleep(ms(5));
        on_exit(move |_| (drop(held), log.push("exit")).1);
    });
    assert_eq!(order, ["exit@5"]);
}

#[test]
fn an_interval_that_clears_itself_lets_go_of_its_closure_while_its_handle_lives() {
    let order = Log::record(async |log| {
        let handle = std::rc::Rc::new(std::cell::OnceCell::<TimerHandle>::new());
        let (own, keep) = (handle.clone(), holding(on_drop(log.later("dropped"))));
        handle.set(set_interval(ms(1), move || (keep(), own.get().unwrap().clear()).1)).unwrap();
        sleep(ms(5)).await;
        log.push("later");
    });
    assert_eq!(order, ["dropped", "later"]);
}

#[test]
fn a_sleep_can_be_reset_to_sooner_or_later_before_or_after_it_has_fired() {
    let order = Timed::record(async |log| {
        let mut timer = sleep(HOUR);
        timer.reset(now() + ms(5));
        (&mut timer).await;
        log.push("sooner");
        timer.reset(now() + ms(5));
        sleep(ms(10)).await;
        timer.reset(now() + ms(5));
        timer.await;
        log.push("afresh");
    });
    assert_eq!(order, ["sooner@5", "afresh@20"]);
}

#[test]
fn a_reset_keeps_the_waiting_task_and_the_ref_flag() {
    let order = Timed::record(async |log| {
        let timer = std::rc::Rc::new(std::cell::RefCell::new(sleep(ms(5))));
        let shared = timer.clone();
        set_timeout(ms(3), move || shared.borrow_mut().reset(now() + ms(5)));
        std::future::poll_fn(|cx| std::pin::Pin::new(&mut *timer.borrow_mut()).poll(cx)).await;
        log.push("waiter");
        timer.borrow().set_ref(false);
        timer.borrow_mut().reset(now() + HOUR);
        on_exit(move |_| (log.push("exit"), drop(timer)).0);
    });
    assert_eq!(order, ["waiter@8", "exit@8"]);
}

#[test]
fn a_sleep_can_be_reset_before_its_loop() {
    let mut timer = sleep(HOUR);
    timer.reset(std::time::Instant::now());
    assert_eq!(block_on(timeout(HOUR / 60, timer)), Ok(()));
}

#[test]
fn a_reset_interval_counts_from_the_reset_and_owes_no_ticks() {
    let order = Timed::record(async |log| {
        let mut beats = interval(ms(10));
        sleep(ms(25)).await;
        for _ in 0..2 {
            beats.reset();
            beats.tick().await;
            log.push("tick");
            testing::busy_wait(ms(3));
        }
        beats.tick().await;
        log.push("tick");
    });
    assert_eq!(order, ["tick@35", "tick@48", "tick@58"]);
}

#[test]
fn select_takes_our_futures_as_they_are_and_each_gives_its_result_once() {
    let order = testing::Log::record(async |log| {
        let (emitter, mut beats) = (EventEmitter::new(), interval(ms(3)));
        let (mut timer, mut limit) =
            (sleep(ms(1)), nodeloop::timeout_at(now() + ms(2), sleep(HOUR)));
        let (mut tick, mut hop, mut check) = (next_tick(), microtask(), immediate());
        let (mut promise, mut event) = (Promise::ok(()).into_future(), emitter.next_event());
        let (mut beat, mut task) = (beats.tick(), spawn(sleep(ms(4))));
        loop {
            log.push(futures::select! {
                () = tick => "tick",
                () = hop => "microtask",
                _ = promise => "promise",
                () = check => "immediate",
                () = timer => "sleep",
                _ = limit => "timeout",
                () = beat => (emitter.emit(()), "interval").1,
                () = event => "event",
                () = task => "task",
                complete => break,
            });
        }
    });
    assert_eq!(
        order.join(" "),
        "tick microtask promise immediate sleep timeout interval event task"
    );
}
