//! The workloads that every Rust runtime shares. Each checks its own result.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::{FutureExt, StreamExt};

use crate::measure::{Stopwatch, percentile, resident_bytes, stay_on_one_core};
use crate::runtimes::{Runtime, YieldOnce};

const HOUR: Duration = Duration::from_secs(3600);

pub async fn run<R: Runtime>(name: &str) -> Option<Vec<f64>> {
    Some(match name {
        "spawn" => vec![spawn::<R>(1000, 2_000_000).await],
        "microtask" => hops::<R, _>(R::microtask).await,
        "tick" => hops::<R, _>(R::tick).await,
        "channel" => channel::<R>().await,
        "turn" => turn::<R>().await,
        "turn_socket" => {
            let (_, server) = R::echo_server();
            R::detach(server);
            turn::<R>().await
        }
        "timeout" => timeout::<R>().await,
        "timers" => timers::<R>().await,
        "late" => late::<R>().await,
        "memory" => memory::<R>().await,
        "wake" => wake().await,
        "blocking" => blocking::<R>(1, 30_000).await,
        "blocking64" => blocking::<R>(64, 192_000).await,
        "file" => file::<R>().await,
        "echo1" | "echo100" => {
            let (port, server) = R::echo_server();
            println!("{port}");
            server.await;
            return None;
        }
        "many_tasks" => at_each_size(async |size| spawn::<R>(size, 2_000_000).await).await,
        "many_timers" => at_each_size(async |size| set_and_cancel::<R>(size, 1)).await,
        "many_durations" => at_each_size(async |size| set_and_cancel::<R>(size, size)).await,
        _ => return None,
    })
}

async fn at_each_size(run: impl AsyncFn(usize) -> f64) -> Vec<f64> {
    vec![run(10_000).await, run(100_000).await, run(1_000_000).await]
}

async fn spawn<R: Runtime>(at_a_time: usize, total: usize) -> f64 {
    let (mut handles, mut sum) = (Vec::with_capacity(at_a_time), 0);
    let watch = Stopwatch::start();
    for _ in 0..total / at_a_time {
        handles.extend((0..at_a_time).map(|index| R::spawn(async move { index })));
        for handle in handles.drain(..) {
            sum += handle.await;
        }
    }
    assert_eq!(sum, total * (at_a_time - 1) / 2);
    watch.cpu_per(total)
}

/// Runs `tasks` tasks that each wait `rounds` times.
async fn repeat<R: Runtime, F: Future + 'static>(
    tasks: usize,
    rounds: usize,
    wait: impl Fn(usize) -> F + Copy + 'static,
    succeeded: impl Fn(F::Output) -> bool + Copy + 'static,
) -> Vec<f64> {
    let watch = Stopwatch::start();
    let task = |index| async move {
        let mut done = 0;
        for round in 0..rounds {
            done += usize::from(succeeded(wait(index + round).await));
        }
        done
    };
    let handles: Vec<_> = (0..tasks).map(|index| R::spawn(task(index))).collect();
    for handle in handles {
        assert_eq!(handle.await, rounds);
    }
    vec![watch.cpu_per(tasks * rounds)]
}

async fn hops<R: Runtime, F: Future + 'static>(hop: impl Fn() -> F + Copy + 'static) -> Vec<f64> {
    repeat::<R, _>(100, 50_000, move |_| hop(), |_| true).await
}

async fn timers<R: Runtime>() -> Vec<f64> {
    let began = Instant::now();
    let cost = repeat::<R, _>(
        50_000,
        20,
        |n| R::sleep(Duration::from_millis(n as u64 % 32 + 1)),
        |_| true,
    )
    .await;
    assert!(began.elapsed() >= Duration::from_millis((13..=32).sum()));
    cost
}

async fn channel<R: Runtime>() -> Vec<f64> {
    const TRIPS: usize = 1_000_000;
    let ((ping, mut pings), (pong, mut pongs)) = (mpsc::unbounded(), mpsc::unbounded());
    let watch = Stopwatch::start();
    R::detach(async move {
        while let Some(count) = pings.next().await {
            pong.unbounded_send(count + 1).unwrap();
        }
    });
    let player = R::spawn(async move {
        let mut count = 0;
        for _ in 0..TRIPS {
            ping.unbounded_send(count).unwrap();
            count = pongs.next().await.unwrap();
        }
        count
    });
    assert_eq!(player.await, TRIPS);
    vec![watch.cpu_per(TRIPS)]
}

async fn turn<R: Runtime>() -> Vec<f64> {
    const TURNS: usize = 1_000_000;
    let mut distant = std::pin::pin!(R::sleep(HOUR));
    assert!(futures::poll!(distant.as_mut()).is_pending());
    let watch = Stopwatch::start();
    for _ in 0..TURNS {
        R::turn().await;
    }
    assert!(futures::poll!(distant).is_pending());
    vec![watch.cpu_per(TURNS)]
}

async fn timeout<R: Runtime>() -> Vec<f64> {
    let limited = |_| R::timeout(Duration::from_secs(10), YieldOnce::default());
    repeat::<R, _>(100, 20_000, limited, |result| result.is_ok()).await
}

async fn late<R: Runtime>() -> Vec<f64> {
    const SLEEPS: usize = 300;
    let (mut lateness, watch) = (Vec::new(), Stopwatch::start());
    for _ in 0..SLEEPS {
        let began = Instant::now();
        R::sleep(Duration::from_millis(1)).await;
        let late = began.elapsed().checked_sub(Duration::from_millis(1)).expect("it was early");
        lateness.push(late.as_secs_f64() * 1e6);
    }
    vec![percentile(&lateness, 50), percentile(&lateness, 99), watch.cpu_per(SLEEPS) / 1e3]
}

async fn memory<R: Runtime>() -> Vec<f64> {
    const TASKS: usize = 100_000;
    thread_local!(static ASLEEP: Cell<usize> = const { Cell::new(0) });
    R::sleep(Duration::from_millis(1)).await;
    let before = resident_bytes();
    // In batches, so that the run queue of the start is not counted.
    for batch in 1..=TASKS / 1000 {
        for _ in 0..1000 {
            R::detach(async {
                ASLEEP.set(ASLEEP.get() + 1);
                R::sleep(HOUR).await;
            });
        }
        while ASLEEP.get() < batch * 1000 {
            R::sleep(Duration::from_millis(1)).await;
        }
    }
    vec![(resident_bytes() - before) / TASKS as f64]
}

async fn wake() -> Vec<f64> {
    const TRIPS: usize = 50_000;
    stay_on_one_core();
    let ((ping, pings), (pong, mut pongs)) = (std::sync::mpsc::channel(), mpsc::unbounded());
    std::thread::spawn(move || pings.iter().try_for_each(|trip| pong.unbounded_send(trip)));
    let watch = Stopwatch::start();
    for trip in 0..TRIPS {
        ping.send(trip).unwrap();
        assert_eq!(pongs.next().await, Some(trip));
    }
    watch.both_per(TRIPS)
}

async fn blocking<R: Runtime>(in_flight: usize, total: usize) -> Vec<f64> {
    let (done, watch) = (Rc::new(Cell::new(0)), Stopwatch::start());
    let task = |done: Rc<Cell<usize>>| async move {
        for index in 0..total / in_flight {
            assert_eq!(R::blocking(move || index).await, index);
            done.set(done.get() + 1);
        }
    };
    let handles: Vec<_> = (0..in_flight).map(|_| R::spawn(task(done.clone()))).collect();
    for handle in handles {
        handle.await;
    }
    assert_eq!(done.get(), total);
    watch.both_per(total)
}

async fn file<R: Runtime>() -> Vec<f64> {
    const READS: usize = 15_000;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [7; 4096]).unwrap();
    let watch = Stopwatch::start();
    for _ in 0..READS {
        assert_eq!(R::read(file.path()).await, [7; 4096]);
    }
    watch.both_per(READS)
}

/// Sets `count` timers, of `durations` different lengths in a scattered order, and cancels them.
fn set_and_cancel<R: Runtime>(count: usize, durations: usize) -> f64 {
    const TOTAL: usize = 2_000_000;
    let (mut timers, watch) = (Vec::with_capacity(count), Stopwatch::start());
    for _ in 0..TOTAL / count {
        for index in 0..count {
            let delay = HOUR + Duration::from_millis((index * 7919 % durations) as u64);
            let mut timer = Box::pin(R::sleep(delay));
            assert!(timer.as_mut().now_or_never().is_none());
            timers.push(timer);
        }
        timers.clear();
    }
    watch.cpu_per(TOTAL)
}
