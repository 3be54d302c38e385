//! The `source` API in faulty hands, and wakers that are not the loop's own.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use fastrand::Rng;
use futures::future::LocalBoxFuture;
use futures::{FutureExt, task::ArcWake};
use source::{Kind, LoopId, Op, OpId, Pass, Reactor, Source, Wait};

use crate::support::*;

static PLAIN: Kind = Kind::new("plain");
static CANCELS: Kind = Kind::new("cancels").on_cancel(|_| {});
static FAILS: Kind =
    Kind::new("fails").on_cancel(|_| assert!(thread::panicking(), "a faulty kind"));

/// A source, an engine and an observer that does something at random whenever it is called.
struct Vandal {
    rng: RefCell<Rng>,
    moves_left: Cell<u32>,
    ops: RefCell<Vec<Op>>,
    /// Never forgotten, so most are stale.
    ids: RefCell<Vec<OpId>>,
    me: std::rc::Weak<Vandal>,
}

struct FaultyWaker;

impl Wake for FaultyWaker {
    fn wake(self: Arc<Self>) {
        panic!("a faulty waker");
    }
}

impl Vandal {
    fn below(&self, limit: usize) -> usize {
        self.rng.borrow_mut().usize(..limit)
    }

    fn later(&self) -> impl Fn() + use<> {
        let me = self.me.upgrade().unwrap();
        move || me.act(None)
    }

    fn act(&self, pass: Option<&Pass<'_>>) {
        // A second panic while one unwinds aborts any Rust program.
        let Some(left) = self.moves_left.get().checked_sub(1).filter(|_| !thread::panicking())
        else {
            return;
        };
        self.moves_left.set(left);
        let kind = [&PLAIN, &CANCELS, &CANCELS, &FAILS][self.below(4)];
        let id = self.rng.borrow_mut().choice(self.ids.borrow().iter().copied());
        let keep = |op: Op| {
            self.ids.borrow_mut().push(op.id());
            self.ops.borrow_mut().push(op);
        };
        let phases = [Phase::Main, Phase::Timers, Phase::Poll, Phase::Check, Phase::Close];
        let faulty = Waker::from(Arc::new(FaultyWaker));
        match (self.below(20), id) {
            (0, _) | (_, None) => keep(Op::new(kind, Location::caller())),
            (1, _) => keep(Op::once(kind, self.later())),
            (2, _) => keep(Op::repeating(kind, holding(on_drop(self.later())))),
            (3, Some(id)) => id.arm(),
            (4, Some(id)) => id.arm_repeating(),
            (5 | 6, Some(id)) => id.queue(phases[self.below(5)]),
            (7, Some(id)) => id.clear(),
            (8, Some(id)) => id.set_ref(self.below(2) == 0),
            (9, Some(id)) => id.resume(),
            (10, Some(id)) => _ = pass.map(|pass| (pass.fire(id), pass.drain())),
            (11, _) => {
                let op = self.ops.borrow_mut().pop();
                drop(op);
            }
            (12, _) => {
                let op = self.ops.borrow_mut().pop();
                op.map(|mut op| (op.poll(&mut Context::from_waker(&faulty)), keep(op)));
            }
            (13, _) => _ = spawn(async {}).poll_unpin(&mut Context::from_waker(&faulty)),
            (14, _) => _ = spawn(pending::<()>().map(holding_one(on_drop(self.later())))),
            (15, _) => on_exit(holding_one(on_drop(self.later()))),
            (16, _) => queue_tick(self.later()),
            (17, _) => source::install(self.me.upgrade().unwrap()),
            (18, _) => self.ids.borrow_mut().push(OpId::from_index(self.below(8))),
            _ => panic!("a faulty callback"),
        }
    }
}

fn holding_one<T, A>(value: T) -> impl FnOnce(A) {
    move |_| drop(value)
}

impl Source for Vandal {
    fn phase(&self) -> Phase {
        Phase::Prepare
    }
    fn deadline(&self) -> Option<Duration> {
        assert!(self.below(200) > 0, "a faulty deadline");
        Some(Duration::ZERO)
    }
    fn run(&self, pass: &Pass<'_>) {
        (0..3).for_each(|_| self.act(Some(pass)));
    }
    fn flush(&self) {
        self.act(None);
    }
    fn close(&self) {
        self.act(None);
    }
}

impl host::DrainHook for Vandal {
    fn has_job(&self) -> bool {
        self.below(8) == 0
    }
    fn job_site(&self) -> Option<observe::Site> {
        self.act(None);
        None
    }
    fn drain_ended(&self) {
        self.act(None);
    }
}

impl observe::Observer for Vandal {
    fn event(&self, _: Duration, event: observe::Event<'_>) {
        match event {
            observe::Event::Turn if source::turn() > 20 => host::end(0),
            _ if self.below(10) == 0 => self.act(None),
            _ => {}
        }
    }
}

#[test]
fn no_misuse_lets_main_outlive_block_on_or_spoils_the_thread() {
    alone(|| {
        std::panic::set_hook(Box::new(|_| {}));
        let seeds = std::env::var("NODELOOP_SEEDS").map_or(3000, |seeds| seeds.parse().unwrap());
        for seed in 0..seeds {
            let vandal = Rc::new_cyclic(|me| Vandal {
                rng: Rng::with_seed(seed).into(),
                moves_left: 80.into(),
                ops: RefCell::default(),
                ids: RefCell::default(),
                me: me.clone(),
            });
            let dropped = Cell::new(false);
            let main = async {
                let _borrowing = on_drop(|| dropped.set(true));
                if seed % 4 > 0 {
                    on_uncaught(|_| {});
                }
                source::install(vandal.clone());
                host::add_drain_hook(vandal.clone());
                observe::add_observer(vandal.clone());
                pending::<()>().await;
            };
            let _ = catch_unwind(AssertUnwindSafe(|| virtually().block_on(main)));
            if !dropped.get() || LoopId::current().is_some() || Rc::strong_count(&vandal) > 1 {
                eprintln!("seed {seed} leaves something behind");
                std::process::exit(1);
            }
            virtually().block_on(sleep(ms(1)));
        }
    });
}

#[test]
fn an_op_cannot_be_queued_for_a_phase_with_no_queue_nor_used_after_it_has_gone() {
    let _loop = Builder::new().build();
    for phase in [Phase::Main, Phase::Timers] {
        assert_refused("has no queue", || Op::once(&PLAIN, || {}).id().queue(phase));
    }
    let stale = Op::new(&PLAIN, Location::caller()).id();
    assert!(panic_of(|| stale.arm()).contains("after its op had gone"));
    let _in_its_place = Op::new(&PLAIN, Location::caller());
    if cfg!(debug_assertions) {
        assert!(panic_of(|| stale.arm()).contains("after its op had gone"));
    }
}

#[test]
fn each_future_wakes_the_task_of_another_loop_whose_waker_it_was_given() {
    let makers: [fn() -> LocalBoxFuture<'static, ()>; 5] = [
        || sleep(ms(1)).boxed_local(),
        || next_tick().boxed_local(),
        || microtask().boxed_local(),
        || spawn(immediate()).boxed_local(),
        || Promise::ok(()).into_future().map(drop).boxed_local(),
    ];
    for make in makers {
        let mut other = None;
        let woken = poll_fn(|cx| {
            if other.is_some() {
                return Poll::Ready(());
            }
            let waker = cx.waker().clone();
            other = Some(thread::spawn(move || {
                virtually().block_on(async {
                    let mut future = make();
                    assert!(future.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
                    sleep(HOUR).await;
                });
            }));
            Poll::Pending
        });
        let began = Instant::now();
        block_on(timeout(ms(20_000), woken)).unwrap();
        assert!(began.elapsed() < ms(20_000), "only the timeout woke the task");
    }
}

#[test]
fn a_panic_in_the_waker_of_a_join_handle_is_uncaught() {
    let order = testing::Log::record(async |log| {
        on_uncaught(move |panic| log.push(panic));
        let (mut handle, waker) = (spawn(async {}), Arc::new(FaultyWaker).into());
        assert!(Pin::new(&mut handle).poll(&mut Context::from_waker(&waker)).is_pending());
        immediate().await;
    });
    assert_eq!(order, ["a faulty waker"]);
}

#[test]
fn a_librarys_own_reactor_sleeps_for_the_timers() {
    struct Parker(Cell<u32>);
    struct Unpark(thread::Thread);

    impl ArcWake for Unpark {
        fn wake_by_ref(this: &Arc<Self>) {
            this.0.unpark();
        }
    }
    impl Source for Parker {
        fn phase(&self) -> Phase {
            Phase::Poll
        }
        fn deadline(&self) -> Option<Duration> {
            None
        }
        fn run(&self, _: &Pass<'_>) {}
    }
    impl Reactor for Parker {
        fn wait(&self, wait: Wait) -> io::Result<bool> {
            self.0.set(self.0.get() + 1);
            match wait {
                Wait::No => {}
                Wait::Until(time) => thread::park_timeout(time - Instant::now().min(time)),
                Wait::Forever => thread::park(),
            }
            Ok(false)
        }
        fn notifier(&self) -> Waker {
            futures::task::waker(Arc::new(Unpark(thread::current())))
        }
        fn watch(&self, _: Option<Waker>) -> io::Result<()> {
            Ok(())
        }
        #[cfg(unix)]
        fn descriptor(&self) -> io::Result<std::os::fd::OwnedFd> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }

    let parker = Rc::new(Parker(Cell::new(0)));
    block_on(async {
        source::install_reactor(parker.clone());
        sleep(ms(20)).await;
        spawn_blocking(|| thread::sleep(ms(5))).await;
    });
    assert!(parker.0.get() >= 2);
}

#[test]
fn a_source_keeps_main_from_being_stuck_only_while_it_has_a_deadline() {
    /// Wakes a waker once, with no op.
    struct Bell(RefCell<Option<Waker>>);
    impl Source for Bell {
        fn phase(&self) -> Phase {
            Phase::Prepare
        }
        fn deadline(&self) -> Option<Duration> {
            self.0.borrow().as_ref().map(|_| ms(5))
        }
        fn run(&self, _: &Pass<'_>) {
            self.0.take().into_iter().for_each(Waker::wake);
        }
    }
    let polls = Cell::new(0);
    let main = async {
        let bell = Rc::new(Bell(RefCell::new(None)));
        source::install(bell.clone());
        poll_fn(|cx| {
            if polls.replace(polls.get() + 1) == 0 {
                bell.0.replace(Some(source::local_waker(cx.waker())));
            }
            Poll::<()>::Pending
        })
        .await
    };
    assert!(panic_of(|| block_on(main)).contains("main is stuck"));
    assert_eq!(polls.get(), 2);
}
