//! Groups of tasks, abort signals and moving a timer, each at a small size and a large one.

use std::time::{Duration, Instant};

use futures::FutureExt;

use super::{JoinSet, abortable, reset, sleep, spawn};
use crate::measure::Stopwatch;
use crate::runtimes::YieldOnce;

/// How many operations each size is measured over.
const TOTAL: usize = 200_000;
const HOUR: Duration = Duration::from_secs(3600);

pub async fn run(name: &str) -> Option<Vec<f64>> {
    Some(match name {
        "join_set" => vec![join_set(10).await, join_set(100_000).await],
        "aborting" => vec![race().await, abort_many(10).await, abort_many(100_000).await],
        "sleep_reset" => vec![sleep_reset(10), sleep_reset(100_000)],
        _ => return None,
    })
}

async fn join_set(size: usize) -> f64 {
    let (mut sum, watch) = (0, Stopwatch::start());
    for _ in 0..TOTAL / size {
        let mut set = JoinSet::new();
        (0..size).for_each(|_| drop(set.spawn(async { 1 })));
        while let Some(result) = set.join_next().await {
            sum += result.unwrap();
        }
    }
    assert_eq!(sum, TOTAL);
    watch.cpu_per(TOTAL)
}

/// Work that waits once, under a signal that lasts and is never aborted.
async fn race() -> f64 {
    let (signal, _abort) = abortable();
    let work = async move {
        for _ in 0..TOTAL {
            assert!(signal.finishes(YieldOnce::default()).await);
        }
    };
    let watch = Stopwatch::start();
    spawn(work).map(drop).await;
    watch.cpu_per(TOTAL)
}

/// `size` tasks wait under one signal, until that is aborted.
async fn abort_many(size: usize) -> f64 {
    let watch = Stopwatch::start();
    for _ in 0..TOTAL / size {
        let (signal, abort) = abortable();
        let start = |signal: super::Signal| {
            spawn(async move { assert!(!signal.finishes(std::future::pending()).await) })
        };
        let tasks: Vec<_> = std::iter::repeat_n(signal, size).map(start).collect();
        spawn(async {}).map(drop).await;
        abort();
        for task in tasks {
            task.map(drop).await;
        }
    }
    watch.cpu_per(TOTAL)
}

/// Puts off one of `size` idle limits in turn, as a server does at each message.
fn sleep_reset(size: usize) -> f64 {
    let mut timers: Vec<_> = (0..size).map(|_| Box::pin(sleep(HOUR))).collect();
    assert!(timers.iter_mut().all(|timer| timer.now_or_never().is_none()));
    let watch = Stopwatch::start();
    for index in 0..5 * TOTAL {
        reset(timers[index % size].as_mut(), Instant::now() + HOUR);
    }
    let cost = watch.cpu_per(5 * TOTAL);
    assert!(timers.iter_mut().all(|timer| timer.now_or_never().is_none()));
    cost
}
