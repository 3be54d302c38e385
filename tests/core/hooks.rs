//! The seams for hosts and for sources.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use nodeloop::source::{Kind, Op, OpId, Pass, Source};
use nodeloop::testing::Log;

use crate::support::*;

/// Stands in for a JavaScript engine, with its own queue of jobs.
#[derive(Default)]
struct Engine {
    jobs: RefCell<VecDeque<Box<dyn FnOnce()>>>,
    at_end: Cell<Option<Box<dyn FnOnce()>>>,
    ends: Cell<u32>,
}

impl Engine {
    fn install() -> Rc<Self> {
        let engine = Rc::new(Engine::default());
        host::add_drain_hook(engine.clone());
        engine
    }

    fn queue(&self, job: impl FnOnce() + 'static) {
        self.jobs.borrow_mut().push_back(Box::new(job));
    }
}

impl host::DrainHook for Engine {
    fn has_job(&self) -> bool {
        !self.jobs.borrow().is_empty()
    }

    fn run_job(&self) {
        let job = self.jobs.borrow_mut().pop_front();
        job.unwrap()();
    }

    fn drain_ended(&self) {
        self.ends.set(self.ends.get() + 1);
        self.at_end.take().into_iter().for_each(|f| f());
    }
}

#[test]
fn an_engines_jobs_run_when_the_microtasks_are_empty_and_before_the_ticks_that_they_queue() {
    let order = Log::record(async |log| {
        let (engine, inner) = (Engine::install(), log.clone());
        engine.queue(move || {
            inner.push("job");
            queue_tick(inner.later("its tick"));
            queue_microtask(inner.later("its microtask"));
        });
        engine.queue(log.later("second job"));
        engine.at_end.set(Some(Box::new(log.later("end"))));
        queue_microtask(log.later("microtask"));
        queue_tick(log.later("tick"));
        set_immediate(log.later("immediate"));
    });
    assert_eq!(
        order,
        ["tick", "microtask", "job", "its microtask", "second job", "its tick", "end", "immediate"]
    );
}

#[test]
fn every_callback_is_followed_by_the_engines_jobs() {
    let order = Log::record(async |log| {
        let (engine, job) = (Engine::install(), log.later("job"));
        set_timeout(ms(1), move || engine.queue(job));
        set_timeout(ms(1), log.later("second timeout"));
    });
    assert_eq!(order, ["job", "second timeout"]);
}

#[test]
fn what_the_end_of_a_drain_queues_runs_in_that_drain() {
    let order = Log::record(async |log| {
        let engine = Engine::install();
        let (inner, job) = (engine.clone(), log.later("job"));
        engine.at_end.set(Some(Box::new(move || inner.queue(job))));
        queue_in(Phase::Pending, move || log.push(engine.ends.get()));
    });
    assert_eq!(order, ["job", "2"]);
}

#[test]
fn a_host_can_throw_fail_and_end() {
    let run = |act: fn()| {
        let (log, guest) = (Log::new(), virtually().build());
        guest.enter(|| {
            let (handler, last) = (log.clone(), log.clone());
            on_uncaught(move |error| handler.push(error));
            on_exit(move |code| last.push(code));
            set_immediate(act);
            set_immediate(log.later("next"));
        });
        let failed =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| guest.run())).is_err();
        drop(guest);
        (log.lines().join(" "), failed)
    };
    assert_eq!(run(|| host::throw(Box::new("thrown"))), ("thrown next 0".into(), false));
    assert_eq!(run(|| host::fail(Box::new("failed"))), ("101".into(), true));
    assert_eq!(run(|| host::end(3)), ("3".into(), false));
}

/// Fires one entry in the idle phase, at an exact time.
struct Alarm(Duration, Cell<Option<OpId>>, Log);

impl Source for Alarm {
    fn phase(&self) -> Phase {
        Phase::Idle
    }

    fn deadline(&self) -> Option<Duration> {
        self.1.get().map(|_| self.0)
    }

    fn run(&self, pass: &Pass<'_>) {
        let fired = pass.fire(self.1.take().unwrap());
        self.2.push(format!("{:?} {}", pass.now(), fired.waiting));
    }

    fn close(&self) {
        self.2.push("closed");
    }
}

#[test]
fn a_source_runs_in_its_phase_at_its_deadline_and_is_closed() {
    static ALARM: Kind = Kind::new("alarm");
    let order = Log::record(async |log| {
        let inner = log.clone();
        let op = Op::once(&ALARM, move || {
            note(&inner, "alarm");
            queue_tick(inner.later("tick"));
        });
        op.id().arm();
        source::install(Rc::new(Alarm(Duration::from_micros(1500), Some(op.id()).into(), log)));
    });
    assert_eq!(order, ["alarm in idle", "1.5ms false", "tick", "closed"]);
}

#[test]
fn the_loop_sleeps_until_a_sources_deadline_on_the_real_clock() {
    static ALARM: Kind = Kind::new("alarm");
    block_on(async {
        let (turns, deadline) = (count_turns(), source::clock() + ms(20));
        let mut op = Op::new(&ALARM, std::panic::Location::caller());
        op.id().arm();
        source::install(Rc::new(Alarm(deadline, Some(op.id()).into(), Log::new())));
        std::future::poll_fn(|cx| op.poll(cx)).await;
        assert!(source::clock() >= deadline && turns() <= 3, "{} turns", turns());
    });
}

#[test]
fn a_spin_that_keeps_failing_is_tried_less_often_until_it_pays_again() {
    let spin = source::Spin::new();
    // How many waits it sits out, before it tries one that ends as told.
    let skipped = |ready: bool| {
        let tried = Cell::new(false);
        let wait = || spin.until(|| (tried.set(true), ready).1);
        (0..100).position(|_| (assert_eq!(wait(), ready && tried.get()), tried.get()).1).unwrap()
    };
    assert_eq!([false; 8].map(skipped), [0, 1, 3, 7, 15, 31, 63, 63]);
    assert_eq!([true, false, false].map(skipped), [63, 0, 1]);
}

/// A reactor whose system call fails.
struct Broken;

impl Source for Broken {
    fn phase(&self) -> Phase {
        Phase::Poll
    }

    fn deadline(&self) -> Option<Duration> {
        None
    }

    fn run(&self, _: &Pass<'_>) {}
}

impl source::Reactor for Broken {
    fn wait(&self, _: source::Wait) -> io::Result<bool> {
        Err(io::Error::other("broken"))
    }

    fn notifier(&self) -> Waker {
        Waker::noop().clone()
    }

    fn watch(&self, _: Option<Waker>) -> io::Result<()> {
        Ok(())
    }

    #[cfg(unix)]
    fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[test]
fn a_reactor_that_cannot_wait_ends_the_loop_with_its_error() {
    let message = panic_of(|| {
        block_on(async {
            source::install_reactor(Rc::new(Broken));
            immediate().await;
        })
    });
    assert_eq!(message, "the loop cannot wait for I/O: broken");
}
