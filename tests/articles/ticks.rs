//! `process.nextTick` among timers and immediates.

use futures::join;
use nodeloop::testing::busy_wait;
use nodeloop::{immediate, next_tick, sleep};

use crate::{after, ms, printed};

#[test]
fn a_tick_runs_after_the_script() {
    let order = printed(async |log| {
        log.push("start");
        let tick = next_tick();
        log.push("scheduled");
        tick.await;
        log.push("nextTick callback");
    });
    assert_eq!(order, ["start", "scheduled", "nextTick callback"]);
}

/// The articles speak of a limit of 1,000, which Node dropped in 0.12.
#[test]
fn recursive_ticks_starve_a_timer_with_no_limit() {
    let order = printed(async |log| {
        join!(after(sleep(ms(0)), &log, "timers"), async {
            for _ in 0..5000 {
                next_tick().await;
                busy_wait(ms(20));
                log.push("nextTick");
            }
        });
    });
    assert_eq!(order, [vec!["nextTick"; 5000], vec!["timers"]].concat());
}

#[test]
fn a_tick_in_an_immediate_runs_before_a_nested_immediate() {
    let order = printed(async |log| {
        immediate().await;
        log.push("setImmediate");
        join!(after(immediate(), &log, "nested"), after(next_tick(), &log, "nextTick"));
    });
    assert_eq!(order, ["setImmediate", "nextTick", "nested"]);
}

#[test]
fn nested_timeouts_ticks_and_immediates() {
    let order = printed(async |log| {
        let inner = async {
            sleep(ms(0)).await;
            log.push("timeout1");
            join!(
                async {
                    next_tick().await;
                    log.push("tick2");
                    join!(
                        after(immediate(), &log, "immediate1"),
                        after(next_tick(), &log, "tick3")
                    );
                },
                async { after(immediate(), &log, "immediate2").await },
                async { after(next_tick(), &log, "tick4").await },
                async {
                    log.push("sync2");
                    after(sleep(ms(0)), &log, "timeout2").await;
                },
            );
        };
        sleep(ms(0)).await;
        join!(after(next_tick(), &log, "tick1"), inner, async { log.push("sync1") });
    });
    assert_eq!(
        order.join(" "),
        "sync1 tick1 timeout1 sync2 tick2 tick4 tick3 immediate2 immediate1 timeout2"
    );
}
