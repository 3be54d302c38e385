//! Counts primes three ways, while a 1 ms timer shows whether the loop is still turning.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use nodeloop::{immediate, set_interval, spawn_blocking};

const LIMIT: u32 = 200_000;
const SLICE: u32 = 2_000;

fn count_primes(numbers: Range<u32>) -> usize {
    numbers.filter(|&n| n > 1 && (2..=n.isqrt()).all(|divisor| n % divisor != 0)).count()
}

/// Nothing else runs until it is done.
async fn all_at_once() -> usize {
    count_primes(0..LIMIT)
}

/// The loop turns between slices, and the work may use the loop's own data.
async fn in_slices() -> usize {
    let mut primes = 0;
    for start in (0..LIMIT).step_by(SLICE as usize) {
        primes += count_primes(start..start + SLICE);
        immediate().await;
    }
    primes
}

/// Another core does it, so its data has to be `Send`.
async fn on_the_pool() -> usize {
    spawn_blocking(|| count_primes(0..LIMIT)).await
}

/// The result of `work`, and how often the timer fired meanwhile.
async fn with_heartbeat(work: impl Future<Output = usize>) -> (usize, u32) {
    let beats = Rc::new(Cell::new(0));
    let counter = Rc::clone(&beats);
    let timer = set_interval(Duration::from_millis(1), move || counter.set(counter.get() + 1));
    let primes = work.await;
    timer.clear();
    (primes, beats.get())
}

#[nodeloop::main]
async fn main() {
    for (way, (primes, beats)) in [
        ("all at once", with_heartbeat(all_at_once()).await),
        ("in slices", with_heartbeat(in_slices()).await),
        ("on the pool", with_heartbeat(on_the_pool()).await),
    ] {
        println!("{way:<12} {primes} primes; the timer fired {beats} times");
    }
}

#[cfg(test)]
#[nodeloop::test]
async fn only_work_done_all_at_once_stops_the_timer() {
    assert_eq!(with_heartbeat(all_at_once()).await, (17_984, 0));
    assert!(matches!(with_heartbeat(in_slices()).await, (17_984, 1..)));
    assert!(matches!(with_heartbeat(on_the_pool()).await, (17_984, 1..)));
}
