//! Seeded random use of the whole API, with drops, aborts and panics at any point.
//!
//! Each callback runs at most once, everything is dropped exactly once, and the loop ends.
//! `NODELOOP_SEEDS` sets how many programs to run.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use futures::channel::oneshot;
use futures::future::{LocalBoxFuture, join_all, pending, select};
use futures::{FutureExt, StreamExt};

use crate::support::*;

/// The payload of a planned panic. It is raised without the panic hook, to keep the output short.
struct Planned;

/// How often each token has run, and how often it has been dropped.
type Ledger = Arc<Mutex<Vec<(u32, u32)>>>;

struct Token(Ledger, usize);

impl Token {
    fn ran(&self) {
        self.0.lock().unwrap()[self.1].0 += 1;
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.lock().unwrap()[self.1].1 += 1;
    }
}

#[derive(Default)]
struct Program {
    random: fastrand::Rng,
    fuel: u32,
    panics: bool,
    ledger: Ledger,
    timers: Vec<TimerHandle>,
    immediates: Vec<ImmediateHandle>,
    tasks: Vec<JoinHandle<Actor>>,
    futures: Vec<LocalBoxFuture<'static, ()>>,
    emitter: EventEmitter<()>,
}

#[derive(Clone)]
struct World(Rc<RefCell<Program>>);

/// Acts when it is run, and may act again when it is dropped.
struct Actor(World, Token);

impl Actor {
    fn run(&self) {
        self.1.ran();
        self.0.act();
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        // A second panic while unwinding aborts any Rust program.
        if self.0.roll(4) == 0 && source::LoopId::current().is_some() && !std::thread::panicking() {
            self.0.act();
        }
    }
}

impl World {
    fn roll(&self, sides: usize) -> usize {
        self.0.borrow_mut().random.usize(..sides)
    }

    fn delay(&self) -> std::time::Duration {
        ms(self.roll(4) as u64)
    }

    fn token(&self) -> Token {
        let ledger = self.0.borrow().ledger.clone();
        ledger.lock().unwrap().push((0, 0));
        let index = ledger.lock().unwrap().len() - 1;
        Token(ledger, index)
    }

    fn actor(&self) -> Actor {
        Actor(self.clone(), self.token())
    }

    fn callback(&self) -> impl FnOnce() + use<> {
        let actor = self.actor();
        move || actor.run()
    }

    fn take<T>(&self, list: fn(&mut Program) -> &mut Vec<T>) -> Option<T> {
        let length = list(&mut self.0.borrow_mut()).len();
        let index = self.roll(length.max(1));
        (length > 0).then(|| list(&mut self.0.borrow_mut()).swap_remove(index))
    }

    fn keep<T>(&self, list: fn(&mut Program) -> &mut Vec<T>, value: T) {
        list(&mut self.0.borrow_mut()).push(value);
    }

    /// A future that ends by itself.
    fn future(&self) -> LocalBoxFuture<'static, ()> {
        match self.roll(12) {
            0 => next_tick().boxed(),
            1 => microtask().boxed(),
            2 => immediate().boxed(),
            3 => yield_to([Phase::Pending, Phase::Idle, Phase::Poll, Phase::Close][self.roll(4)])
                .boxed(),
            4 => futures_lite::future::yield_now().boxed(),
            5 => interval(self.delay()).take(2).count().map(drop).boxed(),
            6 => timeout(self.delay(), pending::<()>()).map(drop).boxed(),
            7 => select(self.future(), self.future()).map(drop).boxed_local(),
            8 => sleep(self.delay()).shared().boxed(),
            9 => join_all((0..31).map(|_| immediate())).map(drop).boxed(),
            10 => {
                let (send, receive) = oneshot::channel::<()>();
                set_timeout(self.delay(), || drop(send));
                receive.map(drop).boxed()
            }
            _ => {
                let token = self.token();
                spawn_blocking(move || token.ran()).boxed()
            }
        }
    }

    fn task(&self) -> impl Future<Output = Actor> + use<> {
        let (world, actor) = (self.clone(), self.actor());
        async move {
            world.future().await;
            actor.run();
            match (world.roll(3), world.take(|program| &mut program.tasks)) {
                (0, Some(task)) => drop(task.await),
                (_, task) => drop(task),
            }
            if let Some(future) = world.take(|program| &mut program.futures) {
                future.await;
            }
            // Rust leaks a return value if a local's destructor panics after it was made.
            drop(actor);
            world.actor()
        }
    }

    fn act(&self) {
        for _ in 0..=self.roll(4) {
            let Some(fuel) = self.0.borrow().fuel.checked_sub(1) else { return };
            self.0.borrow_mut().fuel = fuel;
            self.step();
        }
    }

    fn step(&self) {
        match self.roll(22) {
            0 => queue_tick(self.callback()),
            1 => queue_microtask(self.callback()),
            2 => self.keep(|p| &mut p.immediates, set_immediate(self.callback())),
            3 | 4 => self.keep(|p| &mut p.timers, set_timeout(self.delay(), self.callback())),
            5 => {
                let (actor, start) = (self.actor(), [set_interval, set_timeout_mut][self.roll(2)]);
                let timer =
                    start(self.delay(), Box::new(move || actor.0.act()) as Box<dyn FnMut()>);
                self.keep(|p| &mut p.timers, timer.clone());
                set_timeout(ms(10), move || timer.clear());
            }
            6 | 7 => self.keep(|p| &mut p.tasks, spawn(self.task())),
            8 => self.keep(|p| &mut p.tasks, spawn_eager(self.task())),
            9 => self.keep(|p| &mut p.futures, self.future()),
            10 => drop(self.take(|p| &mut p.futures)),
            11 => self.take(|p| &mut p.tasks).iter().for_each(JoinHandle::abort),
            12 => self.take(|p| &mut p.timers).iter().for_each(TimerHandle::clear),
            13 => self.take(|p| &mut p.timers).into_iter().for_each(|timer| {
                timer.refresh();
                timer.set_ref(self.roll(2) == 0);
                self.keep(|p| &mut p.timers, timer);
            }),
            14 => self.take(|p| &mut p.immediates).iter().for_each(ImmediateHandle::clear),
            15 => self.take(|p| &mut p.immediates).iter().for_each(|check| check.set_ref(false)),
            16 => {
                let token = self.token();
                _ = Remote::new().post(move || token.ran());
            }
            17 => {
                let (first, last) = (self.callback(), self.callback());
                let promise = Promise::ok(()).then(|()| first()).finally(last);
                drop(spawn(promise.into_future()));
            }
            18 => {
                let (emitter, callback) = (self.0.borrow().emitter.clone(), self.callback());
                if self.roll(2) == 0 {
                    _ = emitter.once(|_| callback())
                } else {
                    _ = emitter.emit(())
                }
            }
            19 => testing::busy_wait(self.delay()),
            20 if self.0.borrow().panics => resume_unwind(Box::new(Planned)),
            _ => queue_in(Phase::Close, self.callback()),
        }
    }
}

fn run(seed: u64) {
    let random = fastrand::Rng::with_seed(seed);
    let program = Program { random, fuel: 150, panics: seed % 3 > 0, ..Program::default() };
    let (ledger, world) = (program.ledger.clone(), World(Rc::new(RefCell::new(program))));
    let compat = if seed % 5 == 0 { Compat::Node10 } else { Compat::Modern };
    let result = catch_unwind(AssertUnwindSafe(|| {
        virtually().compat(compat).block_on(async {
            if seed % 3 == 1 {
                on_uncaught(|panic| assert!(panic.is::<Planned>(), "{panic}"));
            }
            // An `Interval` that is held would keep the loop alive for ever.
            let holder = world.clone();
            set_interval(ms(20), move || while holder.take(|p| &mut p.futures).is_some() {})
                .set_ref(false);
            (0..4).for_each(|_| queue_tick(world.callback()));
        });
    }));
    assert!(result.as_ref().err().is_none_or(|payload| payload.is::<Planned>()), "seed {seed}");
    assert!(seed % 3 == 2 || result.is_ok(), "seed {seed}");
    drop(world.0.take());

    // A failing loop does not wait for a job that has begun.
    for _ in (0..10_000).take_while(|_| result.is_err() && Arc::strong_count(&ledger) > 1) {
        std::thread::sleep(ms(1));
    }
    for (ran, dropped) in ledger.lock().unwrap().iter() {
        assert!(
            *ran <= 1 && *dropped == 1,
            "seed {seed}: ran {ran} times, dropped {dropped} times"
        );
    }
}

#[test]
fn each_callback_runs_at_most_once_and_everything_is_dropped_once() {
    let seeds = std::env::var("NODELOOP_SEEDS").map_or(1500, |count| count.parse().unwrap());
    (0..seeds).for_each(run);
}
