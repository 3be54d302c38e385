//! A million of everything, and nothing left behind. Run with `--release -- --ignored`.
#![cfg(target_os = "linux")]

use std::cell::Cell;
use std::rc::Rc;
use std::thread;

use futures::channel::oneshot;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use crate::support::*;

const MILLION: u64 = 1_000_000;

#[test]
#[ignore = "it is slow without --release"]
fn a_million_timers_tasks_ticks_and_wakes_from_another_thread() {
    let count = Rc::new(Cell::new(0));
    block_on(async {
        let add = || {
            let count = count.clone();
            move || count.set(count.get() + 1)
        };
        let mut senders = Vec::new();
        for n in 0..MILLION {
            set_timeout(ms(n % 100), add());
            queue_tick(add());
            let ((send, receive), done) = (oneshot::channel(), add());
            spawn_eager(receive.map(move |_| done())).set_ref(true);
            senders.push(send);
        }
        thread::spawn(|| senders.into_iter().try_for_each(|send| send.send(())));
    });
    assert_eq!(count.get(), 3 * MILLION);
}

#[test]
#[ignore = "it is slow without --release"]
fn a_million_timers_with_a_duration_each_fire_in_order() {
    let next = Rc::new(Cell::new(1));
    virtually().block_on(async {
        for delay in (0..MILLION).map(|n| n * 7919 % MILLION + 1) {
            let next = next.clone();
            set_timeout(ms(delay), move || assert_eq!(next.replace(delay + 1), delay));
        }
    });
    assert_eq!(next.get(), MILLION + 1);
}

/// Checks that ten times `rounds` of `round` need no more memory than the first `rounds` did.
async fn assert_flat(rounds: u64, mut round: impl AsyncFnMut(u64)) {
    let mut settled = 0;
    for n in 0..rounds * 10 {
        round(n).await;
        if n == rounds {
            settled = status("VmRSS");
        }
    }
    let grown = status("VmRSS").saturating_sub(settled);
    assert!(grown < 1024, "it grew by {grown} KiB");
}

#[test]
#[ignore = "it is slow without --release"]
fn memory_is_flat_over_ten_million_cancelled_timeouts_and_refreshes() {
    alone(|| {
        block_on(async {
            let idle = set_timeout_mut(HOUR, || {});
            assert_flat(MILLION, async |n| {
                assert_eq!(timeout(HOUR + ms(n), microtask()).await, Ok(()));
                set_timeout(HOUR + ms(n), || {}).clear();
                idle.refresh();
            })
            .await;
            idle.clear();
        });
    });
}

#[test]
#[ignore = "it is slow without --release"]
fn a_burst_of_ticks_gives_its_memory_back() {
    alone(|| {
        block_on(async {
            let before = status("VmRSS");
            (0..4 * MILLION).for_each(|_| queue_tick(|| {}));
            let peak = status("VmRSS") - before;
            immediate().await;
            let kept = status("VmRSS").saturating_sub(before);
            assert!(kept < peak / 4, "{kept} of {peak} KiB are still in use");
        });
    });
}

fn threads_and_descriptors() -> (u64, usize) {
    // The kernel counts a joined thread for a moment longer.
    thread::sleep(ms(100));
    (status("Threads"), std::fs::read_dir("/proc/self/fd").unwrap().count())
}

async fn use_everything() {
    let listener = nodeloop::net::TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let client = nodeloop::net::TcpStream::connect(listener.local_addr().unwrap());
    let (mut client, (mut server, _)) = futures::try_join!(client, listener.accept()).unwrap();
    client.write_all(b"!").await.unwrap();
    server.read_exact(&mut [0]).await.unwrap();
    futures::join!(timeout(HOUR, spawn_blocking(|| ())), fs::metadata("."), immediate()).0.unwrap();
}

#[test]
#[ignore = "it is slow without --release"]
fn ten_thousand_loops_in_a_row_and_64_at_once_leak_nothing() {
    alone(|| {
        let before = threads_and_descriptors();
        futures::executor::block_on(assert_flat(1000, async |_| block_on(use_everything())));
        let barrier = std::sync::Barrier::new(64);
        thread::scope(|scope| {
            for _ in 0..64 {
                scope.spawn(|| block_on(use_everything().map(|()| barrier.wait())));
            }
        });
        assert_eq!(threads_and_descriptors(), before);
    });
}

/// `NODELOOP_SOAK_SECONDS` sets its length.
#[test]
#[ignore = "it takes as long as it is told to"]
fn memory_is_flat_under_a_mixed_load() {
    let seconds = std::env::var("NODELOOP_SOAK_SECONDS").map_or(3, |text| text.parse().unwrap());
    let length = std::time::Duration::from_secs(seconds);
    let round = async || {
        let remote = Remote::new();
        spawn_blocking(move || remote.post(|| queue_tick(|| {})));
        spawn(futures::future::pending::<()>()).abort();
        Promise::ok(1).then(|one| one + 1).await.unwrap();
        futures::join!(use_everything(), sleep(ms(5)));
    };
    alone(|| {
        block_on(async {
            let (start, mut rounds, mut settled) = (now(), 0, 0);
            while now() - start < length {
                futures::future::join_all((0..4).map(|_| round())).await;
                rounds += 4;
                if now() - start < length / 4 {
                    settled = status("VmRSS");
                }
            }
            let resident = status("VmRSS");
            println!("{rounds} rounds; {settled} KiB after a quarter, {resident} KiB at the end");
            assert!(resident < settled + 1024);
        });
    });
}
