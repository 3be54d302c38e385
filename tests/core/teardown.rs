//! What is left when the loop ends.

use std::future::poll_fn;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::pending;
use nodeloop::testing::Log;

use crate::support::*;

#[test]
fn everything_unfinished_is_dropped_once_on_the_loops_thread() {
    let home = std::thread::current().id();
    let order = Log::record(async |log| {
        let guard = |name| {
            let done = log.later(name);
            on_drop(move || (assert_eq!(std::thread::current().id(), home), done()).1)
        };
        let (send, other) = oneshot::channel::<JoinHandle<()>>();
        let (a, b) = (guard("first task"), guard("second task"));
        let first = spawn(async move { (other.await.unwrap().await, drop(a)).1 });
        send.send(spawn(async move { (first.await, drop(b)).1 })).unwrap();
        set_timeout(HOUR, holding(guard("timeout"))).set_ref(false);
        set_immediate(holding(guard("immediate"))).set_ref(false);
        Remote::unreferenced().post(holding(guard("post"))).unwrap();
        let hook = holding(guard("handler"));
        on_uncaught(move |_| hook());
    });
    assert_eq!(order, ["first task", "second task", "timeout", "immediate", "post", "handler"]);
}

#[test]
fn destructors_may_call_anything_and_what_they_queue_is_dropped_unrun() {
    let order = Log::record(async |log| {
        let old = set_timeout(HOUR, || {});
        old.set_ref(false);
        let guard = on_drop(move || {
            let late = || {
                let (guard, ran) = (on_drop(log.later("dropped")), log.later("ran"));
                move || (ran(), drop(guard)).1
            };
            old.refresh();
            old.clear();
            queue_tick(late());
            queue_microtask(late());
            set_immediate(late());
            set_timeout(ms(1), late());
            spawn(async {}.map({
                let f = late();
                |()| f()
            }));
            spawn_eager(async {}.map({
                let f = late();
                |()| f()
            }));
            spawn_blocking(late());
            assert!(Remote::new().post(late()).is_err());
            drop((sleep(ms(1)), interval(ms(1)), next_tick(), KeepAlive::new(), now(), phase()));
        });
        spawn(pending::<()>().map(|()| drop(guard)));
    });
    assert_eq!(order, ["dropped"; 8]);
}

#[test]
fn a_destructors_panic_is_reported_and_the_rest_is_still_dropped() {
    let log = Log::new();
    let message = panic_of(|| {
        block_on(async {
            for message in ["first", "second"] {
                let guard = on_drop(move || panic!("{message}"));
                spawn(pending::<()>().map(|()| drop(guard)));
            }
            set_timeout(HOUR, holding(on_drop(log.later("dropped")))).set_ref(false);
        })
    });
    assert_eq!((message.as_str(), log.lines()), ("first", vec!["dropped".to_owned()]));
    block_on(immediate());
}

#[test]
fn a_panic_held_by_an_abandoned_task_is_not_lost() {
    let message = panic_of(|| {
        block_on(async {
            let failed = spawn(async { panic!("boom") });
            spawn(pending::<()>().map(|()| drop::<JoinHandle<()>>(failed)));
        })
    });
    assert_eq!(message, "boom");
}

#[test]
fn keys_of_an_ended_loop_never_reach_a_later_one() {
    let (timer, check, task, remote, waker) = block_on(async {
        let (timer, check) = (set_timeout(HOUR, || {}), set_immediate(|| {}));
        timer.set_ref(false);
        let waker = poll_fn(|cx| cx.waker().clone().into()).await;
        (timer, check, spawn(pending::<()>()), Remote::unreferenced(), waker)
    });
    let order = Log::record(async |log| {
        set_timeout(ms(1), log.later("timeout"));
        set_immediate(log.later("immediate"));
        let finished = log.later("task");
        spawn(sleep(ms(2)).map(move |()| finished()));
        timer.refresh();
        timer.clear();
        check.set_ref(false);
        check.clear();
        task.set_ref(true);
        assert!(!timer.has_ref() && !check.has_ref() && task.is_finished());
        assert_eq!(remote.post(|| panic!("it ran")), Err(LoopEnded));
        task.abort();
        waker.wake_by_ref();
        std::thread::spawn(move || (waker.wake(), drop((timer, check)))).join().unwrap();
    });
    assert_eq!(order, ["immediate", "timeout", "task"]);
}

#[test]
fn a_finished_task_or_job_still_gives_its_result() {
    let (task, job) = block_on(async { (spawn(async { 1 }), spawn_blocking(|| 2)) });
    assert_eq!(block_on(async { (task.await, job.await) }), (1, 2));
}

#[test]
fn main_may_borrow_and_is_dropped_inside_the_loop() {
    let log = Log::new();
    panic_of(|| {
        block_on(async {
            let _guard = on_drop(|| note(&log, "dropped"));
            set_immediate(|| panic!("boom"));
            pending::<()>().await;
        })
    });
    assert_eq!(log.lines(), ["dropped in check"]);
}

/// Ways to leave a value on the loop, none of which holds it.
const HOLDERS: [fn(Box<dyn Send>); 9] = [
    |value| drop(spawn(pending::<()>().map(|()| drop(value)))),
    |value| queue_tick(holding(value)),
    |value| set_immediate(holding(value)).set_ref(false),
    |value| Remote::unreferenced().post(holding(value)).unwrap_or(()),
    |value| nodeloop::on_before_exit(holding(value)),
    |value| on_exit(move |_| drop(value)),
    |value| host::add_drain_hook(Rc::new(Holder(value))),
    |value| source::install(Rc::new(Holder(value))),
    |value| observe::add_observer(Rc::new(Holder(value))),
];

struct Holder(#[expect(dead_code)] Box<dyn Send>);

impl host::DrainHook for Holder {}

impl observe::Observer for Holder {
    fn event(&self, _: Duration, _: observe::Event<'_>) {}
}

impl source::Source for Holder {
    fn phase(&self) -> Phase {
        Phase::Idle
    }

    fn deadline(&self) -> Option<Duration> {
        None
    }

    fn run(&self, _: &source::Pass<'_>) {}
}

#[test]
fn whatever_destructors_leave_on_the_loop_is_dropped_too_however_many_rounds_that_takes() {
    for (first, second) in HOLDERS.into_iter().flat_map(|a| HOLDERS.map(|b| (a, b))) {
        let order = Log::record(async |log| {
            let last = on_drop(log.later("dropped"));
            let middle = on_drop(move || queue_tick(holding(last)));
            let outer = on_drop(move || (first(Box::new(middle)), second(Box::new(()))).1);
            on_uncaught(move |_| _ = &outer);
        });
        assert_eq!(order, ["dropped"]);
    }
}
