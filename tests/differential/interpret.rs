//! Runs a program on nodeloop's public API. `node/interpret.js` is its twin.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all, ready, select_all};
use nodeloop::testing::{Log, busy_wait};
use nodeloop::{
    Builder, Clock, Compat, Generator, ImmediateHandle, Instant, Loop, Promise, Remote, Resolver,
    TimerHandle, immediate, interval, microtask, next_tick, now, on_uncaught, queue_microtask,
    queue_tick, set_immediate, set_interval, set_timeout, set_timeout_mut, sleep, spawn,
    spawn_eager,
};

use crate::program::{Block, Statement};
use crate::stores::{self, STORAGES, Stores};

/// Keeps a timer that refreshes itself, or a remote that posts to itself, from running for ever.
const MOST_REPEATS: u32 = 3;

thread_local! {
    /// The bodies of the remotes, by their index, since what is posted has to be `Send`.
    static POSTED: RefCell<Vec<Rc<dyn Fn()>>> = RefCell::default();
}

/// Runs `program` until the loop ends, and returns its log.
pub fn run(program: &Block, compat: Compat) -> String {
    let event_loop = Builder::new().clock(Clock::Virtual).compat(compat).build();
    let (slots, stores, tasks) = Default::default();
    let run = Run { began: now(), log: Log::new(), slots, stores, tasks };
    event_loop.enter(|| {
        let handler = run.clone();
        on_uncaught(move |panic| match panic.to_string() {
            text if text.starts_with("unhandled rejection") => handler.emit("unhandled"),
            text => handler.emit(text),
        });
        spawn_eager(run.task(program));
    });
    // Only a fault reaches the limit, and then the logs differ.
    while event_loop.run_once() && now() - run.began < Duration::from_secs(10) {}
    let mut log = run.log.lines().join(" ");
    if run.finish_work(&event_loop) {
        log = run.stores.note_leaks(log);
    }
    drop(event_loop);
    // The slots' handlers own the slots.
    drop((run.slots.take(), POSTED.take()));
    log
}

#[derive(Clone)]
enum Handle {
    Timer(TimerHandle),
    Immediate(ImmediateHandle),
}

#[derive(Default)]
struct Slots {
    handles: BTreeMap<u32, Handle>,
    repeats: BTreeMap<u32, u32>,
    promises: BTreeMap<u32, Promise<i32, i32>>,
    resolvers: BTreeMap<u32, Resolver<i32, i32>>,
    futures: BTreeMap<u32, LocalBoxFuture<'static, ()>>,
    generators: BTreeMap<u32, Rc<Generator<i32, i32>>>,
    /// An index into `every_remote` and `POSTED`.
    remotes: BTreeMap<u32, usize>,
    // A slot may be filled again, but these keep all that were made.
    every_remote: Vec<Option<Remote>>,
    every_promise: Vec<Promise<i32, i32>>,
    every_resolver: Vec<Resolver<i32, i32>>,
}

#[derive(Clone)]
struct Run {
    began: Instant,
    log: Log,
    slots: Rc<RefCell<Slots>>,
    stores: Stores,
    /// Each unfinished task has a weak reference to it.
    tasks: Rc<()>,
}

fn ms(millis: u32) -> Duration {
    Duration::from_millis(millis.into())
}

/// One number that depends on each value and on their order.
fn digest(values: impl IntoIterator<Item = i32>) -> i32 {
    values.into_iter().fold(1, |sum, value| (sum * 7 + value) % 1000)
}

impl Run {
    fn emit(&self, label: impl std::fmt::Display) {
        let (stores, time) = (stores::suffix(), (now() - self.began).as_millis());
        self.log.push(format_args!("{label}{stores}@{time}"));
    }

    /// Runs what the program has left waiting, while its promises, handles and generators are kept.
    /// Returns whether all of it could finish, in which case no store is needed any more.
    fn finish_work(&self, event_loop: &Loop) -> bool {
        let mut logged = None;
        while logged.replace(self.log.lines().len()) != logged {
            event_loop.enter(|| {
                let resolvers = std::mem::take(&mut self.slots.borrow_mut().every_resolver);
                resolvers.iter().for_each(|resolver| resolver.resolve(0));
                self.slots.borrow_mut().every_remote.fill(None);
                // It holds the loop for the unreferenced timers.
                set_timeout(ms(1000), || {});
            });
            let limit = now() + ms(1000);
            while event_loop.run_once() && now() <= limit {}
        }
        let is_pending = |promise: &Promise<i32, i32>| format!("{promise:?}").contains("pending");
        Rc::weak_count(&self.tasks) == 0
            && !self.slots.borrow().every_promise.iter().any(is_pending)
    }

    fn promise(&self, slot: u32) -> Promise<i32, i32> {
        self.slots.borrow().promises.get(&slot).cloned().unwrap_or_else(|| Promise::resolve(0))
    }

    fn take_future(&self, slot: u32) -> LocalBoxFuture<'static, ()> {
        self.slots.borrow_mut().futures.remove(&slot).unwrap_or_else(|| ready(()).boxed_local())
    }

    fn task(&self, body: &Block) -> impl Future<Output = ()> + use<> {
        let (run, body, token) = (self.clone(), body.clone(), Rc::downgrade(&self.tasks));
        async move {
            let _unfinished = token;
            run.await_each(&body, &mut 0).await;
        }
    }

    /// Runs the statements of a task. `value` is what `show` logs.
    async fn await_each(&self, body: &Block, value: &mut i32) {
        for statement in body.0.iter() {
            let numbers = &statement.numbers;
            let futures = || numbers.iter().map(|slot| self.take_future(*slot));
            match statement.word.as_str() {
                "await" => _ = join_all(futures()).await,
                "select" => *value = select_all(futures()).await.1 as i32,
                "await_promise" => *value = self.promise(numbers[0]).await.unwrap_or_else(|e| -e),
                "await_scope" => {
                    let body = Box::pin(self.await_each(&statement.body, value));
                    STORAGES[numbers[0] as usize].scope(self.stores.make(numbers[1]), body).await;
                }
                "interval" => {
                    let mut ticks = interval(ms(numbers[0]));
                    for _ in 0..numbers[1] {
                        ticks.tick().await;
                        Box::pin(self.await_each(&statement.body, value)).await;
                    }
                }
                _ => self.step(statement, *value),
            }
        }
    }

    fn handler(&self, body: &Block) -> impl Fn(i32) -> i32 + use<> {
        let (run, body) = (self.clone(), body.clone());
        move |value| {
            body.0.iter().for_each(|statement| run.step(statement, value));
            value + 1
        }
    }

    fn callback(&self, body: &Block) -> impl Fn() + use<> {
        let handler = self.handler(body);
        move || _ = handler(0)
    }

    fn step(&self, statement: &Statement, value: i32) {
        let Statement { word, numbers, body } = statement;
        let [slot, argument] = [0, 1].map(|index| numbers.get(index).copied().unwrap_or(0));
        let handle = self.slots.borrow().handles.get(&slot).cloned();
        let resolver = self.slots.borrow().resolvers.get(&slot).cloned();
        match (word.as_str(), handle, resolver) {
            ("log", ..) => self.emit(slot),
            ("show", ..) => self.emit(format_args!("{slot}={value}")),
            ("busy_wait", ..) => busy_wait(ms(slot)),
            // WebAssembly cannot unwind. A `throw` ends its callback, so reporting it comes to the same.
            ("throw", ..) if cfg!(panic = "abort") => {
                nodeloop::host::throw(Box::new(slot.to_string()))
            }
            ("throw", ..) => resume_unwind(Box::new(slot.to_string())),
            ("queue_tick", ..) => queue_tick(self.callback(body)),
            ("queue_microtask", ..) => queue_microtask(self.callback(body)),
            ("scope", ..) => self.stores.run(slot, argument, || _ = self.handler(body)(value)),
            ("generator", ..) => self.add_generator(slot, argument as i32, body),
            ("remote", ..) => self.add_remote(slot, body),
            ("post", ..) => self.post(slot),
            ("unhandled", ..) => _ = self.promise(slot).then(|value| value),
            ("drop", ..) => drop(self.take_future(slot)),
            ("clear", Some(Handle::Timer(timer)), _) => timer.clear(),
            ("clear", Some(Handle::Immediate(immediate)), _) => immediate.clear(),
            ("set_ref", Some(Handle::Timer(timer)), _) => timer.set_ref(argument == 1),
            ("set_ref", Some(Handle::Immediate(immediate)), _) => immediate.set_ref(argument == 1),
            ("refresh", Some(Handle::Timer(timer)), _) if self.may_repeat(slot) => timer.refresh(),
            ("fulfil", _, Some(resolver)) => resolver.resolve(argument as i32),
            ("fail", _, Some(resolver)) => resolver.reject(argument as i32),
            ("follow", _, Some(resolver)) => resolver.follow(self.promise(argument)),
            ("clear" | "set_ref" | "refresh" | "fulfil" | "fail" | "follow", ..) => {}
            _ => self.fill_slot(statement),
        }
    }

    fn may_repeat(&self, slot: u32) -> bool {
        let mut slots = self.slots.borrow_mut();
        let count = slots.repeats.entry(slot).or_default();
        *count += 1;
        *count <= MOST_REPEATS
    }

    /// A generator that calls `body` as an async function before each of its `count` values.
    fn add_generator(&self, slot: u32, count: i32, body: &Block) {
        let (run, body) = (self.clone(), body.clone());
        let generator = Generator::new(async move |out| {
            for number in 1..=count {
                let Ok(()) = Promise::<()>::from_async(run.task(&body).map(Ok)).await;
                run.emit(format_args!("yield{slot}"));
                if !out.give(number).await {
                    break;
                }
            }
            run.emit(format_args!("return{slot}"));
            Ok(())
        });
        self.slots.borrow_mut().generators.insert(slot, Rc::new(generator));
    }

    fn add_remote(&self, slot: u32, body: &Block) {
        let slots = &mut *self.slots.borrow_mut();
        slots.remotes.insert(slot, slots.every_remote.len());
        slots.every_remote.push(Some(Remote::unreferenced()));
        POSTED.with_borrow_mut(|bodies| bodies.push(Rc::new(self.callback(body))));
    }

    fn post(&self, slot: u32) {
        let Some(index) = self.slots.borrow().remotes.get(&slot).copied() else { return };
        let remote = self.slots.borrow().every_remote[index].clone();
        if let Some(remote) = remote.filter(|_| self.may_repeat(slot)) {
            remote.post(move || POSTED.with_borrow(|bodies| bodies[index].clone())()).unwrap();
        }
    }

    fn fill_slot(&self, statement: &Statement) {
        let slot = statement.numbers[0];
        if let Some(handle) = self.make_handle(statement) {
            self.slots.borrow_mut().handles.insert(slot, handle);
        } else if let Some(future) = self.make_future(statement) {
            self.slots.borrow_mut().futures.insert(slot, future);
        } else {
            let promise = self.make_promise(statement);
            // No rejection is unhandled.
            promise.catch(|_| 0);
            self.slots.borrow_mut().every_promise.push(promise.clone());
            self.slots.borrow_mut().promises.insert(slot, promise);
        }
    }

    fn make_handle(&self, Statement { word, numbers, body }: &Statement) -> Option<Handle> {
        let callback = self.callback(body);
        Some(match word.as_str() {
            "set_immediate" => Handle::Immediate(set_immediate(callback)),
            "set_timeout" => Handle::Timer(set_timeout(ms(numbers[1]), callback)),
            "set_timeout_mut" => Handle::Timer(set_timeout_mut(ms(numbers[1]), callback)),
            "set_interval" => {
                let own = Rc::new(OnceCell::<TimerHandle>::new());
                let (timer, mut left) = (own.clone(), numbers[2]);
                let handle = set_interval(ms(numbers[1]), move || {
                    left -= 1;
                    let _clear = (left == 0).then(|| ClearOnDrop(timer.get().unwrap()));
                    callback();
                });
                Handle::Timer(own.get_or_init(|| handle).clone())
            }
            _ => return None,
        })
    }

    fn make_future(&self, statement: &Statement) -> Option<LocalBoxFuture<'static, ()>> {
        Some(match statement.word.as_str() {
            "sleep" => sleep(ms(statement.numbers[1])).boxed_local(),
            "immediate" => immediate().boxed_local(),
            "next_tick" => next_tick().boxed_local(),
            "microtask" => microtask().boxed_local(),
            "spawn" => spawn(self.task(&statement.body)).boxed_local(),
            "spawn_eager" => spawn_eager(self.task(&statement.body)).boxed_local(),
            _ => return None,
        })
    }

    fn make_promise(&self, Statement { word, numbers, body }: &Statement) -> Promise<i32, i32> {
        let (slot, handler) = (numbers[0], self.handler(body));
        let source = || self.promise(numbers[1]);
        let inputs = numbers[1..].iter().map(|slot| self.promise(*slot));
        let (thrown, returner) = (self.handler(body), self.handler(body));
        let (run, throwing) = (self.clone(), move |value| Err(thrown(value)));
        let returning = |slot| move |value| (returner(value), run.promise(slot)).1;
        match word.as_str() {
            "resolve" => Promise::resolve(numbers[1] as i32),
            "reject" => Promise::reject(numbers[1] as i32),
            "with_resolvers" => Promise::new(|resolver| {
                self.slots.borrow_mut().every_resolver.push(resolver.clone());
                self.slots.borrow_mut().resolvers.insert(slot, resolver);
            }),
            "next" | "close" => {
                let generator = self.slots.borrow().generators.get(&numbers[1]).cloned();
                let ask = if word == "next" { Generator::next } else { Generator::close };
                let answer = generator.map_or_else(|| Promise::resolve(None), |it| ask(&it));
                answer.then(|value| value.unwrap_or(0))
            }
            "then" => source().then(handler),
            "catch" => source().catch(handler),
            "finally" => source().finally(self.callback(body)),
            "and_then" => source().and_then(returning(numbers[2])),
            "try_then" => source().try_then(throwing),
            "then_or_else" => source().then_or_else(throwing, returning(numbers[2])),
            "or_else" => source().or_else(returning(numbers[2])),
            "rethrow" => source().or_else(throwing),
            "all_of" => {
                Promise::all_of((source(), self.promise(numbers[2]).then(|n| n.to_string())))
                    .then(|(number, text)| digest([number, text.parse().unwrap()]))
            }
            "return_promise" => {
                let returning = returning(numbers[1]);
                Promise::from_async_promise(async move { Ok(returning(0)) })
            }
            "for_await" => Promise::from_async(for_await(
                numbers[1] as i32,
                numbers[2] as i32,
                Rc::new(handler),
            )),
            "race" => Promise::race(inputs),
            "all" => Promise::all(inputs).then(digest),
            "all_settled" => Promise::all_settled(inputs).then(|results| {
                digest(results.into_iter().map(|result| result.unwrap_or_else(|error| error + 10)))
            }),
            "any" => Promise::new(|resolver| {
                let winner = resolver.clone();
                let any = Promise::any(inputs).then(move |value| winner.resolve(value));
                any.catch(move |errors| resolver.reject(digest(errors)));
            }),
            "from_async" => {
                let result = if numbers[1] == 1 { Ok(slot as i32) } else { Err(slot as i32) };
                Promise::from_async(self.task(body).map(move |()| result))
            }
            _ => panic!("unknown statement `{word}`"),
        }
    }
}

/// Takes numbers from a generator of `count`, and leaves the loop at `taken`.
async fn for_await(count: i32, taken: i32, handler: Rc<dyn Fn(i32) -> i32>) -> Result<i32, i32> {
    let clean_up = handler.clone();
    let numbers = Generator::<i32, i32>::new(async move |out| {
        for number in 1..=count {
            if !out.give(number).await {
                break;
            }
        }
        microtask().await;
        clean_up(0);
        Ok(())
    });
    while let Some(number) = numbers.next().await? {
        handler(number);
        if number == taken {
            numbers.close().await?;
            break;
        }
    }
    Ok(count)
}

/// Ends an interval after its last run, even if that throws.
struct ClearOnDrop<'a>(&'a TimerHandle);

impl Drop for ClearOnDrop<'_> {
    fn drop(&mut self) {
        self.0.clear();
    }
}
