//! The workloads that only JavaScript runtimes share with nodeloop.

use std::cell::Cell;
use std::time::Duration;

use nodeloop::{Promise, immediate, queue_tick, set_timeout, sleep};

use crate::measure::Stopwatch;

pub const NAMES: [&str; 4] = ["tick_callback", "queue_tick", "set_timeout", "promise_then"];

thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });

fn count() {
    CALLS.set(CALLS.get() + 1);
}

pub async fn run(name: &str) -> Option<Vec<f64>> {
    let watch = Stopwatch::start();
    let calls = match name {
        "tick_callback" => {
            chain(20_000_000, 0);
            immediate().await;
            20_000_000
        }
        "queue_tick" => {
            for _ in 0..5000 {
                (0..1000).for_each(|_| queue_tick(count));
                immediate().await;
            }
            5_000_000
        }
        "set_timeout" => {
            for _ in 0..100 {
                (0..10_000).for_each(|_| drop(set_timeout(Duration::from_millis(1), count)));
                sleep(Duration::from_millis(1)).await;
            }
            1_000_000
        }
        "promise_then" => {
            for _ in 0..2000 {
                let last =
                    (0..1000).fold(Promise::ok(0), |promise, _| promise.then(|count| count + 1));
                let count = last.await.unwrap();
                CALLS.set(CALLS.get() + count);
            }
            2_000_000
        }
        _ => return None,
    };
    assert_eq!(CALLS.get(), calls);
    Some(vec![watch.cpu_per(calls)])
}

fn chain(left: usize, done: usize) {
    match left {
        0 => CALLS.set(done),
        _ => queue_tick(move || chain(left - 1, done + 1)),
    }
}
