//! Which comes first, `setTimeout(f, 0)` or `setImmediate(f)`?

use futures::join;
use nodeloop::testing::{Log, busy_wait};
use nodeloop::{fs, immediate, js_delay, now, sleep};

use crate::{A_FILE, after, ms, printed};

/// Sets both, and then computes for `busy` milliseconds.
async fn race(log: &Log, busy: u64) {
    let both = (after(sleep(ms(0)), log, "timeout"), after(immediate(), log, "immediate"));
    busy_wait(ms(busy));
    join!(both.0, both.1);
}

#[test]
fn in_main_the_immediate_wins_if_the_loop_starts_within_a_millisecond() {
    assert_eq!(printed(async |log| race(&log, 0).await), ["immediate", "timeout"]);
}

#[test]
fn in_main_the_timeout_wins_after_a_slow_start_or_a_long_for_loop() {
    assert_eq!(printed(async |log| race(&log, 1).await), ["timeout", "immediate"]);
}

#[test]
fn in_a_read_callback_the_immediate_wins() {
    let order = printed(async |log| {
        fs::read(A_FILE).await.unwrap();
        race(&log, 0).await;
    });
    assert_eq!(order, ["immediate", "timeout"]);
}

#[test]
fn in_a_read_callback_the_immediate_wins_even_after_a_long_for_loop() {
    let order = printed(async |log| {
        fs::read("no such file").await.unwrap_err();
        join!(race(&log, 5), async { log.push("started") });
    });
    assert_eq!(order, ["started", "immediate", "timeout"]);
}

#[test]
fn in_a_timeout_the_immediate_wins_however_slow_the_machine() {
    for busy in [0, 5] {
        let order = printed(async |log| {
            sleep(ms(0)).await;
            let (first, second) = (immediate(), sleep(ms(0)));
            busy_wait(ms(busy));
            join!(after(first, &log, "immediate"), after(second, &log, "timeout"));
        });
        assert_eq!(order, ["immediate", "timeout"]);
    }
}

/// The articles say that outside main the immediate always wins.
#[test]
fn in_an_immediate_a_timeout_that_is_due_wins() {
    let in_immediate = |busy| {
        printed(async |log| {
            immediate().await;
            race(&log, busy).await;
        })
    };
    assert_eq!(in_immediate(0), ["immediate", "timeout"]);
    assert_eq!(in_immediate(1), ["timeout", "immediate"]);
}

#[test]
fn a_delay_out_of_range_is_one_millisecond() {
    let longest = f64::from(i32::MAX);
    let waited = printed(async |log| {
        for delay in [0.0, -5.0, 0.5, f64::NAN, longest + 1.0, 2.9, longest] {
            let start = now();
            sleep(js_delay(delay)).await;
            log.push((now() - start).as_millis());
        }
    });
    assert_eq!(waited, ["1", "1", "1", "1", "1", "2", "2147483647"]);
}
