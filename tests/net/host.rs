//! Sockets on a loop that a host drives.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;
use std::sync::mpsc::channel;

use futures::AsyncReadExt;
use nodeloop::{Builder, Loop, sleep, spawn};

use crate::support::*;

/// Starts a task that counts the bytes that the peer sends.
fn count_bytes(event_loop: &Loop) -> (Rc<Cell<usize>>, std::net::TcpStream) {
    let (mut stream, peer) = pair();
    let bytes = Rc::new(Cell::new(0));
    let counter = Rc::clone(&bytes);
    spawn(async move {
        while let count @ 1.. = stream.read(&mut [0; 64]).await.unwrap() {
            counter.set(counter.get() + count);
        }
    });
    event_loop.run_nowait();
    (bytes, peer)
}

#[test]
fn a_host_is_woken_for_each_message_and_not_in_between() {
    let (wake, woken) = channel();
    let event_loop = Builder::new().build();
    event_loop.on_wake(move || _ = wake.send(()));
    let (bytes, mut peer) = count_bytes(&event_loop);
    for sent in 1..=500 {
        peer.write_all(b"x").unwrap();
        // This takes the poller from the watching thread without a turn, and must lose no event.
        if sent % 3 == 0 {
            event_loop.enter(|| ());
        }
        while bytes.get() < sent {
            woken.recv_timeout(ms(10_000)).unwrap();
            event_loop.run_nowait();
        }
    }
    assert!(std::iter::from_fn(|| woken.recv_timeout(ms(50)).ok()).take(1000).count() < 1000);
    event_loop.run_nowait();
    assert!(woken.recv_timeout(ms(50)).is_err());
}

#[test]
fn timers_still_fire_after_the_watching_thread_has_seen_the_alarm() {
    let event_loop = Builder::new().build();
    event_loop.on_wake(|| ());
    let (bytes, mut peer) = count_bytes(&event_loop);
    // A sleep that data ends early leaves its alarm set.
    let early = event_loop.enter(|| sleep(ms(10)));
    peer.write_all(b"x").unwrap();
    while bytes.get() == 0 {
        event_loop.run_once();
    }
    drop(early);
    std::thread::sleep(ms(20));
    assert!(turns_while_idle(&event_loop) < 10);
}

#[cfg(target_os = "linux")]
#[test]
fn the_watching_thread_needs_a_socket_and_ends_with_the_loop() {
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    alone(|| {
        let (before, event_loop) = (threads(), Builder::new().build());
        event_loop.on_wake(|| ());
        let _distant = sleep(ms(100_000));
        turns_while_idle(&event_loop);
        assert_eq!(threads(), before);
        let _socket = count_bytes(&event_loop);
        assert_eq!(threads(), before + 1);
        drop(event_loop);
        // The kernel lists a thread for a moment after it has been joined.
        assert!((0..1000).any(|_| (std::thread::sleep(ms(5)), threads()).1 == before));
    });
}

#[cfg(unix)]
#[test]
fn the_descriptor_is_readable_from_an_event_until_the_next_run() {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let event_loop = Builder::new().build();
    let descriptor = event_loop.descriptor().unwrap();
    let readable_within = |tv_sec| {
        let mut descriptor = [PollFd::new(&descriptor, PollFlags::IN)];
        poll(&mut descriptor, Some(&Timespec { tv_sec, tv_nsec: 0 })).unwrap() == 1
    };

    let remote = nodeloop::Remote::new();
    event_loop.run_nowait();
    assert!(!readable_within(0));
    remote.post(|| ()).unwrap();
    assert!(readable_within(0) && readable_within(0));
    event_loop.run_nowait();
    assert!(!readable_within(0));

    let (bytes, mut peer) = count_bytes(&event_loop);
    assert!(!readable_within(0));
    peer.write_all(b"x").unwrap();
    assert!(readable_within(10));
    event_loop.run_nowait();
    assert_eq!((bytes.get(), readable_within(0)), (1, false));
}

#[test]
fn an_event_that_a_dead_loop_took_is_delivered_when_it_runs_again() {
    let event_loop = Builder::new().build();
    let (mut stream, mut peer) = pair();
    stream.set_ref(false);
    let read = event_loop.enter(|| spawn(async move { stream.read_exact(&mut [0]).await }));
    peer.write_all(b"x").unwrap();
    std::thread::sleep(ms(10));
    assert!(!event_loop.run_nowait() && !read.is_finished());
    read.set_ref(true);
    event_loop.run();
    assert!(read.is_finished());
}
