//! A driven loop gives the order of `block_on`, and its host sleeps while it has nothing to do.

use std::io::Write;
use std::thread;
use std::time::Duration;

use futures::AsyncReadExt;
use nodeloop::net::TcpListener;
use nodeloop::testing::{Log, busy_wait};
use nodeloop::{
    Builder, Remote, fs, immediate, on_before_exit, on_exit, phase, queue_microtask, queue_tick,
    set_immediate, set_timeout, sleep, spawn_blocking, spawn_eager,
};

/// Long enough for a host that spins to take thousands of turns.
const PAUSE: Duration = Duration::from_millis(40);

/// Waits on a timer, the pool, a thread and a socket, each caused by the one before.
async fn script(log: Log) {
    let note = |what: &str| log.push(format!("{what} in {}", phase()));
    let last = log.later("exit");
    on_exit(move |_| last());
    on_before_exit(log.later("before exit"));
    set_timeout(Duration::ZERO, log.later("timeout"));
    set_immediate(log.later("immediate"));
    queue_microtask(log.later("microtask"));
    queue_tick(log.later("tick"));
    busy_wait(Duration::from_millis(2));

    fs::read("Cargo.toml").await.unwrap();
    note("file");
    let timer = sleep(PAUSE);
    immediate().await;
    note("immediate");
    timer.await;
    note("sleep");
    spawn_blocking(|| thread::sleep(PAUSE)).await;
    note("job");

    let (remote, (send, receive)) = (Remote::new(), futures::channel::oneshot::channel());
    thread::spawn(move || {
        thread::sleep(PAUSE);
        remote.post(|| send.send(()).unwrap())
    });
    receive.await.unwrap();
    note("post");

    let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        thread::sleep(PAUSE);
        let mut stream = std::net::TcpStream::connect(address).unwrap();
        thread::sleep(PAUSE);
        stream.write_all(b"data").unwrap();
    });
    let mut text = [0; 4];
    listener.accept().await.unwrap().0.read_exact(&mut text).await.unwrap();
    note(std::str::from_utf8(&text).unwrap());
}

const ORDER: [&str; 12] = [
    "tick",
    "microtask",
    "timeout",
    "immediate",
    "file in poll",
    "immediate in check",
    "sleep in timers",
    "job in poll",
    "post in poll",
    "data in poll",
    "before exit",
    "exit",
];

fn check(drive: impl FnOnce(&nodeloop::Loop) -> u64) {
    let (log, guest) = (Log::new(), Builder::new().build());
    guest.enter(|| spawn_eager(script(log.clone())));
    let turns = drive(&guest);
    drop(guest);
    assert_eq!(log.lines(), ORDER);
    assert!(turns < 40, "the host woke {turns} times");
}

fn tokio() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

#[test]
fn under_block_on() {
    assert_eq!(Log::record_with(Builder::new(), script), ORDER);
}

#[test]
fn one_turn_at_a_time() {
    check(|guest| std::iter::from_fn(|| guest.run_once().then_some(1)).sum());
}

#[test]
#[cfg(unix)]
fn from_calloop() {
    check(|guest| embedding::drive_from_calloop(guest).unwrap());
}

#[test]
fn from_tokio() {
    check(|guest| tokio().block_on(embedding::drive_from_tokio(guest)));
}

#[test]
fn tasks_of_the_host_and_of_the_guest_await_each_other() {
    let (runtime, guest) = (tokio(), Builder::new().build());
    let question = runtime.spawn(async {
        tokio::time::sleep(PAUSE).await;
        21
    });
    let answer = guest.enter(|| spawn_eager(async { question.await.unwrap() * 2 }));
    answer.set_ref(true);
    let (turns, answer) =
        runtime.block_on(async { futures::join!(embedding::drive_from_tokio(&guest), answer) });
    assert_eq!(answer, 42);
    assert!(turns < 10, "the host woke {turns} times");
}
