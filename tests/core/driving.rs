//! A `Loop` that its owner drives.

use std::sync::mpsc;

use nodeloop::testing::{Log, busy_wait};

use crate::support::*;

#[test]
fn enter_runs_a_script_and_its_drain_and_no_turn() {
    let (log, guest) = (Log::new(), virtually().build());
    let phase = guest.enter(|| {
        set_immediate(log.later("immediate"));
        queue_tick(log.later("tick"));
        phase()
    });
    assert_eq!((phase, log.lines()), (Phase::Main, vec!["tick".to_owned()]));
    assert!(guest.is_alive());
    assert!(!guest.run_nowait());
    assert_eq!(log.lines(), ["tick", "immediate"]);
}

#[test]
fn a_first_run_once_that_finds_a_timer_due_does_not_sleep_for_the_next() {
    let (log, guest) = (Log::new(), Builder::new().build());
    guest.enter(|| [1, 20_000].map(|delay| set_timeout(ms(delay), log.later(delay))));
    std::thread::sleep(ms(2));
    assert!(guest.run_once());
    assert_eq!(log.lines(), ["1"]);
}

#[test]
fn run_nowait_never_sleeps_and_run_once_sleeps_once() {
    let (log, guest) = (Log::new(), virtually().build());
    let start = now();
    guest.enter(|| [5, 9].map(|delay| set_timeout(ms(delay), log.later(delay))));
    assert!(guest.run_nowait());
    assert_eq!((log.lines().len(), now()), (0, start));
    assert!(guest.run_once());
    assert_eq!((log.lines().len(), now()), (1, start + ms(5)));
    assert!(!guest.run_once());
    assert_eq!(log.lines(), ["5", "9"]);
}

#[test]
fn run_nowait_does_not_wait_for_a_job_however_often_it_is_called() {
    let (guest, (release, wait)) = (virtually().build(), mpsc::channel());
    guest.enter(|| drop(spawn_blocking(move || wait.recv())));
    assert!((0..2000).all(|_| guest.run_nowait()));
    release.send(()).unwrap();
    assert!(!guest.run());
}

#[test]
fn the_next_deadline_is_the_timer_or_the_present_or_nothing() {
    let guest = virtually().build();
    let start = now();
    assert_eq!(guest.next_deadline(), None);
    let _held = KeepAlive::new();
    assert_eq!(guest.next_deadline(), None);
    guest.enter(|| set_timeout(ms(5), || {}));
    assert_eq!(guest.next_deadline(), Some(start + ms(5)));
    for schedule in [|| drop(set_immediate(|| {})), || queue_tick(|| {})] {
        schedule();
        assert_eq!(guest.next_deadline(), Some(start));
        guest.run_nowait();
        assert_eq!(guest.next_deadline(), Some(start + ms(5)));
    }
    busy_wait(ms(7));
    assert_eq!(guest.next_deadline(), Some(start + ms(7)));
}

#[test]
fn stop_ends_a_run_after_its_turn_and_the_next_run_goes_on() {
    let (log, guest) = (Log::new(), virtually().build());
    let stopper = guest.stopper();
    guest.enter(|| {
        queue_in(Phase::Prepare, move || stopper.stop());
        queue_in(Phase::Close, log.later("same turn"));
        set_timeout(HOUR, log.later("timeout"));
    });
    assert!(guest.run());
    assert_eq!(log.lines(), ["same turn"]);
    guest.stop();
    assert!(guest.run());
    assert_eq!(log.lines(), ["same turn"]);
    assert!(!guest.run());
    assert_eq!(log.lines(), ["same turn", "timeout"]);
}

#[test]
fn another_thread_can_stop_a_sleeping_loop() {
    let guest = Builder::new().build();
    let (_held, stopper) = (KeepAlive::new(), guest.stopper());
    std::thread::spawn(move || stopper.stop());
    assert!(guest.run());
}

#[test]
fn the_wake_callback_comes_once_for_whatever_happens_between_runs() {
    let (guest, (signal, signals)) = (virtually().build(), mpsc::channel());
    let (remote, timer) = (Remote::new(), set_timeout_mut(HOUR, || {}));
    guest.on_wake(move || signal.send(()).unwrap());
    let changes: [&dyn Fn(); 6] = [
        &|| guest.enter(|| {}),
        &|| queue_tick(|| {}),
        &|| drop(set_immediate(|| {})),
        &|| timer.refresh(),
        &|| timer.set_ref(false),
        &|| remote.post(|| {}).unwrap(),
    ];
    for change in changes {
        guest.run_nowait();
        assert_eq!(signals.try_iter().count(), 0);
        change();
        assert_eq!(signals.try_iter().count(), 1);
        remote.post(|| {}).unwrap();
        assert_eq!(signals.try_iter().count(), 0);
    }
}

#[test]
fn a_message_that_arrives_during_a_run_signals_the_host_afterwards() {
    let (guest, (signal, signals)) = (virtually().build(), mpsc::channel());
    let remote = Remote::new();
    set_immediate(move || remote.post(|| {}).unwrap());
    guest.on_wake(move || signal.send(()).unwrap());
    assert!(guest.run_nowait());
    assert_eq!(signals.try_iter().count(), 1);
}

#[test]
fn before_exit_comes_each_time_the_loop_runs_dry_and_exit_when_it_is_dropped() {
    let (log, guest) = (Log::new(), virtually().build());
    guest.enter(|| {
        nodeloop::on_before_exit(log.later("dry"));
        let log = log.clone();
        on_exit(move |code| log.push(code));
    });
    assert!(!guest.run_nowait() && !guest.run_nowait());
    guest.enter(|| set_immediate(log.later("immediate")));
    assert!(!guest.run());
    drop(guest);
    assert_eq!(log.lines(), ["dry", "immediate", "dry", "0"]);
}

#[test]
fn a_panic_ends_the_loop_and_leaves_the_value_inert() {
    let guest = Builder::new().build();
    guest.enter(|| (set_immediate(|| panic!("boom")), set_timeout(HOUR, || {})));
    assert_eq!(panic_of(|| guest.run()), "boom");
    block_on(async {
        assert!(!guest.is_alive() && !guest.run() && guest.next_deadline().is_none());
        assert_refused("after the loop had ended", || guest.enter(|| {}));
        drop(guest);
        immediate().await;
    });
}

#[test]
fn a_loop_cannot_be_run_from_its_own_callback() {
    let guest = Builder::new().build();
    guest.enter(|| assert_refused("from one of its own callbacks", || guest.run_once()));
    guest.on_wake(|| {});
    assert_refused("call `on_wake` once", || guest.on_wake(|| {}));
}
