//! `advance`, `run_until_idle` and `hold_clock`.

use std::thread;

use nodeloop::source::completion;
use nodeloop::testing::{Log, advance, hold_clock, run_until_idle};
use nodeloop::{
    Phase, fs, immediate, now, set_immediate, set_interval, set_timeout, sleep, spawn, timeout,
};

use crate::{A_FILE, ms};

#[test]
fn advance_runs_what_comes_due_and_what_that_leads_to_but_no_more() {
    let order = Log::record(async |log| {
        let start = now();
        let interval = set_interval(ms(40), log.later("interval"));
        let (late, tail) = (log.later("too late"), log.later("immediate"));
        spawn(async {
            sleep(ms(100)).await;
            set_immediate(tail);
            set_timeout(ms(1), late);
        });
        advance(ms(100)).await;
        log.push(format!("{:?}", now() - start));
        interval.clear();
    });
    assert_eq!(order, ["interval", "interval", "immediate", "100ms", "too late"]);
}

#[test]
fn advancing_by_nothing_moves_no_time() {
    let order = Log::record(async |log| {
        set_timeout(ms(0), log.later("timeout"));
        set_immediate(log.later("immediate"));
        advance(ms(0)).await;
        log.push("advanced");
    });
    assert_eq!(order, ["immediate", "advanced", "timeout"]);
}

#[test]
fn run_until_idle_waits_for_immediates_and_the_pool_but_not_for_timers() {
    let order = Log::record(async |log| {
        set_timeout(ms(1), log.later("timeout"));
        let done = log.later("worked");
        spawn(async move {
            immediate().await;
            fs::read(A_FILE).await.unwrap();
            immediate().await;
            done();
        });
        run_until_idle().await;
        log.push("idle");
    });
    assert_eq!(order, ["worked", "idle", "timeout"]);
}

#[test]
fn a_timeout_beats_a_real_peer_unless_the_clock_is_held() {
    let order = Log::record(async |log| {
        let (silent_peer, answer) = completion::<&str>(Phase::Poll);
        log.push(timeout(ms(5000), answer).await.unwrap_or("timed out"));
        drop(silent_peer);

        let hold = hold_clock();
        let (peer, answer) = completion(Phase::Poll);
        thread::spawn(move || (thread::sleep(ms(20)), peer.complete("answered")));
        log.push(timeout(ms(1), answer).await.unwrap_or("timed out"));
        drop(hold);
        sleep(ms(60_000)).await;
        log.push("time moves again");
    });
    assert_eq!(order, ["timed out", "answered", "time moves again"]);
}
