//! The two runtimes on one thread: order, fairness, and what holds the loop.

use std::cell::Cell;
use std::io::SeekFrom;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use nodeloop::observe::{Event, Observer, add_observer};
use nodeloop::testing::{Log, run_until_idle};
use nodeloop::{
    Builder, Phase, immediate, phase, queue_tick, set_immediate, sleep, spawn, spawn_eager,
};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot};
use tracing::{Span, info_span};

use crate::common::*;
use crate::{Result, hosting};

fn record(main: impl AsyncFnOnce(Log)) -> Vec<String> {
    Log::record_with(hosting(), main)
}

struct Recorder(Log);

impl Observer for Recorder {
    fn event(&self, _: Duration, event: Event<'_>) {
        match event {
            Event::Begin(callback) => {
                self.0.push(format!("{} in {}", callback.kind, callback.phase))
            }
            Event::Turn => self.0.push("turn"),
            _ => {}
        }
    }
}

#[nodeloop::test(tokio)]
async fn whatever_tokio_wakes_resumes_in_the_poll_phase() -> Result {
    let (mut near, mut far) = UnixStream::pair()?;
    far.write_all(b"x").await?;
    let waits = [
        tokio::time::sleep(ms(2)).boxed(),
        async move { drop(near.read_u8().await) }.boxed(),
        tokio::task::yield_now().boxed(),
        async { drop(tokio::spawn(async {}).await) }.boxed(),
        async { drop(tokio::time::sleep(ms(1)).then(|()| tokio::fs::metadata(".")).await) }.boxed(),
        async { drop(tokio::process::Command::new("sleep").arg("0.05").status().await) }.boxed(),
    ];
    for (index, mut wait) in waits.into_iter().enumerate() {
        immediate().await;
        let mut polls = 0;
        std::future::poll_fn(|cx| (polls += 1, wait.poll_unpin(cx)).1).await;
        assert!(polls == 1 || phase() == Phase::Poll, "wait {index} ended in {}", phase());
    }
    Ok(())
}

#[nodeloop::test(tokio)]
async fn a_yield_in_mains_first_poll_lets_tokios_driver_look() -> Result {
    let (near, _far) = UnixStream::pair()?;
    tokio::task::yield_now().await;
    assert_eq!(near.try_write(b"x")?, 1);
    Ok(())
}

#[test]
fn each_task_that_tokio_wakes_is_followed_by_a_drain() {
    let order = record(async |log| {
        let senders = ["a", "b"].map(|name| {
            let ((sender, receiver), log) = (oneshot::channel::<()>(), log.clone());
            spawn_eager(receiver.map(move |_| (log.push(name), queue_tick(log.later("tick")))));
            sender
        });
        set_immediate(log.later("immediate"));
        tokio::spawn(async move { drop((senders, log.push(format!("tokio in {}", phase())))) });
    });
    assert_eq!(order, ["tokio in poll", "a", "tick", "b", "tick", "immediate"]);
}

#[test]
fn our_api_works_from_a_tokio_task_and_that_shows_to_observers() {
    let order = record(async |log| {
        add_observer(Rc::new(Recorder(log)));
        let task = tokio::spawn(async {
            queue_tick(|| {});
            sleep(ms(1)).await;
            spawn(nodeloop::fs::read("Cargo.toml")).await.unwrap().len()
        });
        assert!(task.await.unwrap() > 0);
    });
    assert_eq!(order[..3], ["turn", "tokio tasks in poll", "tick in poll"]);
    assert_eq!(order.last().unwrap(), "tokio wake in poll");
}

#[test]
fn our_tasks_hold_the_loop_while_they_wait_on_tokio_and_its_tasks_do_not() {
    for builder in [hosting(), hosting().clock(nodeloop::Clock::Virtual)] {
        let order = Log::record_with(builder, async |log| {
            tokio::spawn(tokio::time::sleep(ms(3_600_000)));
            spawn(tokio::time::sleep(ms(20)).map(move |()| log.push("done")));
        });
        assert_eq!(order, ["done"]);
    }
}

#[nodeloop::test(tokio)]
async fn a_task_that_is_always_ready_starves_nobody_and_spends_only_its_own_budget() {
    let hog = spawn(async {
        loop {
            tokio::task::consume_budget().await;
        }
    });
    let (sender, mut receiver) = mpsc::unbounded_channel();
    for _ in 0..5 {
        // The hog runs just before this, in the poll phase.
        immediate().await;
        for number in 0..100 {
            sender.send(number).unwrap();
            assert_eq!((receiver.recv().await, phase()), (Some(number), Phase::Check));
        }
    }
    sleep(ms(1)).await;
    hog.abort();
}

#[test]
fn an_idle_loop_does_not_turn() {
    let order = record(async |log| {
        let _listener = nodeloop::net::TcpListener::bind(([127, 0, 0, 1], 0).into());
        add_observer(Rc::new(Recorder(log)));
        tokio::time::sleep(ms(100)).await;
        sleep(ms(100)).await;
    });
    assert!(order.iter().filter(|line| *line == "turn").count() <= 6, "{order:?}");
}

#[nodeloop::test(tokio)]
async fn our_sockets_and_threads_end_a_sleep_in_tokio() -> Result {
    tokio::spawn(std::future::pending::<()>());
    let (mut near, far) = nodeloop::net::UnixStream::pair()?;
    let mut far = far.into_std();
    std::thread::spawn(move || (std::thread::sleep(ms(20)), std::io::Write::write(&mut far, b"x")));
    assert_eq!((near.read_u8().await?, phase()), (b'x', Phase::Poll));
    nodeloop::spawn_blocking(|| std::thread::sleep(ms(20))).await;
    Ok(())
}

#[nodeloop::test(tokio)]
async fn run_until_idle_waits_for_tokios_tasks() {
    let task = tokio::spawn(async {
        for _ in 0..500 {
            tokio::task::yield_now().await;
        }
    });
    run_until_idle().await;
    assert!(task.is_finished());
}

#[test]
fn a_test_is_stuck_once_tokio_has_no_task() {
    let main = async {
        tokio::spawn(tokio::time::sleep(ms(10)));
        let Ok(()) = nodeloop::Promise::<()>::new(drop).await;
    };
    assert!(panic_of(|| hosting().run_test(main)).contains("main is stuck"));
}

#[test]
fn destructors_at_the_end_can_use_both_runtimes() {
    struct Both(Log);
    impl Drop for Both {
        fn drop(&mut self) {
            drop((tokio::spawn(async {}), spawn(async {})));
            self.0.push("dropped");
        }
    }
    let order = record(async |log| {
        let (theirs, ours) = (Both(log.clone()), Both(log));
        tokio::spawn(std::future::pending::<()>().map(|()| drop(theirs)));
        spawn(std::future::pending::<()>().map(|()| drop(ours)));
    });
    assert_eq!(order, ["dropped"; 2]);
}

#[tokio::test]
async fn a_loop_inside_somebodys_runtime_uses_that() {
    let (guest, signal) = (hosting().build(), std::sync::Arc::new(tokio::sync::Notify::new()));
    let (notifier, seen) = (signal.clone(), Rc::new(Cell::new(None)));
    guest.on_wake(move || notifier.notify_one());
    let (host, report) = (tokio::runtime::Handle::current().id(), seen.clone());
    let task = async move {
        tokio::time::sleep(ms(5)).await;
        report.set(Some((tokio::runtime::Handle::current().id(), phase())));
    };
    guest.enter(|| spawn(task));
    while guest.run_nowait() {
        signal.notified().await;
    }
    assert_eq!(seen.get(), Some((host, Phase::Poll)));
}

#[test]
fn a_host_that_follows_the_deadline_drives_tokio_too() {
    let guest = hosting().build();
    let task = guest.enter(|| spawn(tokio::time::sleep(ms(10))));
    while guest.run_nowait() {
        std::thread::sleep(
            guest.next_deadline().unwrap().saturating_duration_since(nodeloop::now()),
        );
    }
    assert!(task.is_finished());
}

#[test]
fn a_runtime_is_hosted_only_on_request_and_takes_no_thread() {
    alone(|| {
        let has_runtime = async || tokio::runtime::Handle::try_current().is_ok();
        assert!(!Builder::new().block_on(has_runtime()));
        let before = status("Threads");
        let during = async || tokio::time::sleep(ms(1)).map(|()| status("Threads")).await;
        assert_eq!(hosting().block_on(during()), before);
    });
}

#[nodeloop::test(tokio)]
async fn our_files_and_streams_have_tokios_traits() -> Result {
    let bytes: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    let mut file = nodeloop::fs::File::from(tempfile::tempfile()?);
    tokio::io::copy(&mut &bytes[..], &mut file).await?;
    assert_eq!(file.seek(SeekFrom::Start(5)).await?, 5);
    let (mut near, mut far) = nodeloop::net::UnixStream::pair()?;
    let sending = tokio::spawn(async move { tokio::io::copy(&mut file, &mut near).await });
    let mut back = Vec::new();
    AsyncReadExt::read_to_end(&mut far, &mut back).await?;
    assert!(sending.await?? == 2_999_995 && back == bytes[5..]);
    Ok(())
}

#[test]
fn the_current_span_follows_tasks_and_callbacks() {
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry());
    let seen = record(async |log| {
        let note = move || log.push(Span::current().metadata().map_or("none", |span| span.name()));
        let promise = nodeloop::Promise::<()>::with_resolvers();
        info_span!("request").in_scope(|| {
            queue_tick(note.clone());
            promise.0.finally(note.clone());
            let note = note.clone();
            spawn(tokio::time::sleep(ms(1)).map(|()| set_immediate(note)));
        });
        info_span!("other").in_scope(|| promise.1.resolve(()));
        note();
    });
    assert_eq!(seen, ["none", "request", "request", "request"]);
}

#[test]
fn no_span_is_a_context_too_and_the_spans_around_it_come_back() {
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry());
    let name = || Span::current().metadata().map_or("none", |span| span.name());
    let seen = info_span!("around the loop").in_scope(|| {
        record(async |log| {
            let note = move || log.push(name());
            let empty = nodeloop::AsyncContext::default();
            let (promise, resolver) = nodeloop::Promise::<()>::with_resolvers();
            info_span!("request").in_scope(|| {
                empty.run(|| (note(), promise.finally(note.clone()), set_immediate(note.clone())));
                nodeloop::AsyncLocalStorage::new().run((), &note);
                resolver.resolve(());
            });
            note();
        })
    });
    assert_eq!(seen, ["none", "request", "around the loop", "none", "none"]);
    assert_eq!(name(), "none");
}
