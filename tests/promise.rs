//! Promises: hop counts, unhandled rejections, long chains, and life without a loop.
//!
//! The differential test compares mixtures of them with Node.

mod support;

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use nodeloop::observe::{Event, Observer, add_observer};
use nodeloop::testing::Log;
use nodeloop::{
    AsyncLocalStorage, Builder, Compat, Generator, Promise, block_on, immediate, microtask,
    on_uncaught, queue_microtask, queue_tick, set_immediate, spawn_eager, timeout,
};

use support::panic_of;

type Fallible<T = u32> = Promise<T, &'static str>;

const LONG: u32 = 200_000;

/// Counts rounds of microtasks from now on, up to ten.
fn ruler() -> Rc<Cell<u32>> {
    let hops = Rc::new(Cell::new(0));
    let count = hops.clone();
    spawn_eager(async move {
        for hop in 1..=10 {
            microtask().await;
            count.set(hop);
        }
    });
    hops
}

/// What awaiting the promise gives, and after how many hops.
fn awaited<T, E>(compat: Compat, make: impl FnOnce() -> Promise<T, E>) -> (Result<T, E>, u32)
where
    T: Clone + 'static,
    E: Clone + std::fmt::Debug + 'static,
{
    Builder::new().compat(compat).block_on(async {
        let hops = ruler();
        (make().await, hops.get())
    })
}

fn on_small_stack(f: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(f).unwrap().join().unwrap();
}

/// The kind and the line of each callback.
#[derive(Default)]
struct Callbacks(RefCell<Vec<(&'static str, u32)>>);

impl Observer for Callbacks {
    fn event(&self, _: Duration, event: Event<'_>) {
        if let Event::Begin(callback) = event {
            self.0.borrow_mut().push((callback.kind, callback.site.as_ref().unwrap().line));
        }
    }
}

#[test]
fn each_method_takes_as_many_hops_as_in_javascript() {
    let modern = |make: fn() -> Fallible| awaited(Compat::Modern, make);
    assert_eq!(modern(|| Promise::resolve(1)), (Ok(1), 1));
    assert_eq!(modern(|| Promise::new(|resolver| resolver.reject("no"))), (Err("no"), 1));
    assert_eq!(modern(|| Promise::from_async(async { Ok(1) })), (Ok(1), 1));
    assert_eq!(modern(|| Promise::resolve(1).then(|n| n + 1)), (Ok(2), 2));
    assert_eq!(modern(|| Fallible::reject("no").then(|n: u32| n + 1)), (Err("no"), 2));
    assert_eq!(modern(|| Promise::reject("no").catch(|_| 7)), (Ok(7), 2));
    assert_eq!(modern(|| Promise::resolve(1).catch(|_| 7)), (Ok(1), 2));
    assert_eq!(modern(|| Promise::resolve(1).and_then(Promise::resolve)), (Ok(1), 4));
    assert_eq!(modern(|| Promise::reject("no").finally(|| {})), (Err("no"), 4));
    assert_eq!(modern(|| Promise::race([Promise::resolve(1), Promise::reject("no")])), (Ok(1), 2));
}

#[test]
fn await_takes_three_hops_in_node_10() {
    assert_eq!(awaited(Compat::Node10, || Promise::ok(1)), (Ok(1), 3));
}

#[test]
fn combinators_keep_the_order_of_their_inputs() {
    let late = |n: u32| Fallible::resolve(n).then(|n| n);
    let modern = Compat::Modern;
    let all = awaited(modern, || Promise::all([late(1), Promise::resolve(2)]));
    assert_eq!(all, (Ok(vec![1, 2]), 3));
    assert_eq!(awaited(modern, || Promise::all([late(1), Promise::reject("no")])), (Err("no"), 2));
    assert_eq!(awaited(modern, || Promise::any([Promise::reject("no"), late(1)])), (Ok(1), 3));
    let failures = || [Fallible::reject("a").then(|n: u32| n), Promise::reject("b")];
    assert_eq!(awaited(modern, || Promise::any(failures())), (Err(vec!["a", "b"]), 3));
    let settled = awaited(modern, || Promise::all_settled([late(1), Promise::reject("no")]));
    assert_eq!(settled, (Ok(vec![Ok(1), Err("no")]), 3));
}

#[test]
fn combinators_of_nothing_settle_at_once_but_for_race() {
    assert_eq!(awaited(Compat::Modern, || <Fallible>::all([])), (Ok(vec![]), 1));
    assert_eq!(awaited(Compat::Modern, || <Fallible>::all_settled([])), (Ok(vec![]), 1));
    assert_eq!(awaited(Compat::Modern, || <Fallible>::any([])), (Err(vec![]), 1));
    assert_eq!(block_on(async { format!("{:?}", <Fallible>::race([])) }), "Promise(<pending>)");
}

#[test]
fn the_first_call_of_a_resolver_wins() {
    let (promise, resolver) = Fallible::with_resolvers();
    resolver.clone().resolve(1);
    resolver.reject("late");
    resolver.resolve(2);
    assert_eq!(block_on(promise.into_future()), Ok(1));
}

#[test]
fn a_task_behind_a_wrapped_waker_resumes_inside_its_reaction() {
    let order = Log::record(async |log| {
        let promise = Promise::ok(());
        let mut set = FuturesUnordered::from_iter([promise.clone().into_future()]);
        promise.finally(log.later("next reaction"));
        set.next().await;
        log.push("task");
    });
    assert_eq!(order, ["task", "next reaction"]);
}

#[test]
fn an_unhandled_rejection_ends_the_loop_with_its_error_and_first_line() {
    let (log, line) = (Log::new(), line!() + 4);
    let message = panic_of(|| {
        block_on(async {
            set_immediate(log.later("immediate"));
            let rejected = <Fallible>::reject("disk full");
            rejected.then(|n| n + 1).finally(log.later("finally"));
        });
    });
    assert!(message.starts_with(&format!("unhandled rejection at {}:{line}:", file!())));
    assert!(message.contains("\"disk full\""), "{message}");
    assert_eq!(log.lines(), ["finally"]);
}

#[test]
fn a_handler_is_in_time_until_the_drain_ends() {
    let order = Log::record(async |log| {
        let seen = log.clone();
        on_uncaught(move |panic| seen.push(panic.to_string().split('"').nth(1).unwrap()));
        let [in_time, late, _] = ["in time", "late", "never"].map(Fallible::<()>::reject);
        let caught = log.later("caught");
        queue_microtask(|| queue_tick(move || _ = in_time.catch(move |_| caught())));
        immediate().await;
        log.push(format!("{:?}", late.await));
    });
    assert_eq!(order, ["caught", "late", "never", "Err(\"late\")"]);
}

#[test]
fn each_loop_of_a_thread_watches_for_unhandled_rejections() {
    for _ in 0..2 {
        let message = panic_of(|| block_on(async { _ = <Fallible>::reject("again") }));
        assert!(message.contains("again"), "{message}");
    }
}

#[test]
fn a_panic_that_nobody_awaits_runs_finally_spares_other_handlers_and_is_uncaught() {
    let order = Log::record(async |log| {
        let seen = log.clone();
        on_uncaught(move |panic| seen.push(panic));
        let promise = Fallible::resolve(1);
        promise.then(|_| -> u8 { panic!("boom") }).catch(|_| 0).finally(log.later("finally"));
        promise.finally(log.later("sibling"));
    });
    assert_eq!(order, ["sibling", "finally", "boom"]);
}

#[test]
fn a_panic_reaches_each_waiter_however_late_and_through_each_combinator() {
    let failing = || <Fallible>::from_async(immediate().map(|()| panic!("boom")));
    let order = Log::record(async |log| {
        let seen = log.clone();
        on_uncaught(move |_| seen.push("uncaught"));
        let (shared, unit) = (failing().then(|n| n), |_| ());
        let waits = [
            shared.then(unit),
            shared.then(unit),
            Promise::all([failing()]).then(drop),
            Promise::race([failing()]).then(drop),
            Promise::all_settled([failing()]).then(drop),
            Promise::all_of((failing(), Fallible::resolve(()))).then(drop),
            Promise::any([failing()]).then(drop).or_else(|_| Err("none")),
        ];
        nodeloop::sleep(Duration::from_secs(1)).await;
        for wait in waits {
            let payload = AssertUnwindSafe(wait.into_future()).catch_unwind().await.unwrap_err();
            log.push(nodeloop::source::panic_text(&*payload).unwrap());
        }
    });
    assert_eq!(order, ["boom"; 7]);
}

#[test]
fn errors_need_not_be_clone() {
    #[derive(Debug, PartialEq)]
    struct Unique;

    block_on(async {
        let read = Promise::from_async(nodeloop::fs::read("no such file"));
        let (length, again) = (read.then(|bytes| bytes.len()), read.clone());
        let all = Promise::all_settled_shared([read, again]);
        assert_eq!(length.await.unwrap_err().kind(), std::io::ErrorKind::NotFound);
        assert!(
            all.await.unwrap().iter().all(|it| it.as_ref().unwrap_err().raw_os_error().is_some())
        );

        let failed = Promise::<u8, Unique>::from_async(async { Err(Unique) });
        assert_eq!(failed.finally(|| {}).await, Err(Unique));
        let again = AssertUnwindSafe(failed.into_future()).catch_unwind().await.unwrap_err();
        assert!(again.downcast_ref::<String>().unwrap().contains("put it in an `Rc`"));
    });
    let message = panic_of(|| block_on(async { _ = Promise::from_async(nodeloop::fs::read("")) }));
    assert!(message.contains("unhandled rejection") && message.contains("NotFound"), "{message}");
}

#[test]
fn each_waiter_gets_an_error_that_is_clone() {
    block_on(async {
        let failed = Promise::<u8, _>::from_async(async { Err(vec![7]) });
        let clones = vec![failed.then(|n| n); 2];
        assert_eq!(Promise::any(clones).await, Err(vec![vec![7]; 2]));
        assert_eq!(failed.await, Err(vec![7]));
    });
}

#[test]
fn a_race_keeps_nothing_alive_through_an_input_that_never_settles() {
    block_on(async {
        let (lasting, value) = (Promise::<Rc<()>>::with_resolvers(), Rc::new(()));
        Promise::race([lasting.0.clone(), Promise::ok(value.clone())]).await.unwrap();
        assert_eq!(Rc::strong_count(&value), 1);
    });
}

#[test]
fn long_chains_settle_on_a_small_stack() {
    fn count_down(n: u32) -> Promise<u32> {
        Promise::ok(n).and_then(|n| if n == 0 { Promise::ok(7) } else { count_down(n - 1) })
    }
    on_small_stack(|| {
        block_on(async {
            let chain = (0..LONG).fold(Promise::ok(0), |last, _| last.then(|n| n + 1));
            assert_eq!(chain.await, Ok(LONG));
            assert_eq!(count_down(LONG).await, Ok(7));
        });
    });
}

#[test]
fn long_chains_drop_on_a_small_stack_with_or_without_a_loop() {
    #[derive(Clone)]
    struct Link {
        _next: Option<Promise<Link>>,
        _alive: Rc<()>,
    }

    fn chains(alive: &Rc<()>) -> impl Sized + use<> {
        let never = || Promise::<Rc<()>>::with_resolvers().0;
        let (by_reaction, mut by_closure) = (never(), never());
        let mut last = by_reaction.clone();
        let mut by_value = Link { _next: None, _alive: alive.clone() };
        for _ in 0..LONG {
            let (held, previous) = (alive.clone(), by_closure);
            last = last.then(move |_| held);
            by_closure = never().and_then(move |_| previous);
            by_value = Link { _next: Some(Promise::ok(by_value)), _alive: alive.clone() };
        }
        (by_reaction, by_closure, by_value)
    }
    on_small_stack(|| {
        let alive = Rc::new(());
        let outliving = block_on(async {
            drop(chains(&alive));
            assert_eq!(Rc::strong_count(&alive), 1);
            chains(&alive)
        });
        drop(outliving);
        assert_eq!(Rc::strong_count(&alive), 1);
    });
}

#[test]
fn waiters_that_gave_up_do_not_pile_up() {
    let callbacks = Rc::new(Callbacks::default());
    let order = Log::record(async |log| {
        let (promise, resolver) = Promise::<()>::with_resolvers();
        for round in 0..10_000 {
            let wait = promise.clone().into_future();
            assert!(timeout(Duration::from_secs(1), wait).await.is_err());
            if round % 4000 == 0 {
                promise.finally(log.later(round));
            }
        }
        add_observer(callbacks.clone());
        resolver.resolve(());
    });
    assert_eq!(order, ["0", "4000", "8000"]);
    let kept = callbacks.0.take().iter().filter(|(kind, _)| *kind == "await").count();
    assert!(kept < 10, "{kept} waiters were kept");
}

#[test]
fn observers_see_the_line_of_the_handler() {
    let (callbacks, first) = (Rc::new(Callbacks::default()), line!() + 3);
    block_on(async {
        add_observer(callbacks.clone());
        let next = Promise::ok(1).then(|n| n);
        let Ok(_) = next.await;
    });
    assert_eq!(callbacks.0.take(), [("then", first), ("await", first + 1)]);
}

#[test]
fn handlers_of_an_ended_loop_never_run() {
    let log = Log::new();
    let [first, second] = block_on(async {
        [(); 2].map(|()| Promise::<()>::with_resolvers()).map(|(promise, resolver)| {
            promise.finally(log.later("stale"));
            (promise.into_future(), resolver)
        })
    });
    first.1.resolve(());
    block_on(async { second.1.resolve(()) });
    assert!(log.lines().is_empty());
    assert!(catch_unwind(AssertUnwindSafe(|| first.0.now_or_never())).is_err());
}

#[test]
fn a_handler_or_a_rejection_with_no_loop_says_what_to_do() {
    let message = panic_of(|| _ = Promise::ok(1).then(|n| n));
    assert!(message.contains("`then` needs a loop") && message.contains("block_on"), "{message}");
    assert!(panic_of(|| _ = <Fallible>::reject("no")).contains("`reject` needs a loop"));
}

#[test]
fn an_async_function_has_a_waker_of_its_own_from_its_first_poll() {
    let order = Log::record(async |log| {
        let (inner, mut polls) = (log.clone(), 0);
        Promise::<()>::from_async(std::future::poll_fn(move |cx| {
            polls += 1;
            inner.push(format!("poll {polls}"));
            cx.waker().wake_by_ref();
            if polls < 2 { Poll::Pending } else { Poll::Ready(Ok(())) }
        }));
        queue_microtask(log.later("microtask"));
    });
    assert_eq!(order, ["poll 1", "poll 2", "microtask"]);
}

#[test]
fn the_waker_of_an_async_function_that_never_waited_wakes_nobody() {
    block_on(async {
        let own_waker = std::future::poll_fn(|cx| Poll::Ready(Ok(cx.waker().clone())));
        let Ok(stale) = Promise::<std::task::Waker>::from_async(own_waker).await;
        let polls = Rc::new(Cell::new(0));
        let counted = Rc::clone(&polls);
        Promise::<()>::from_async(std::future::poll_fn(move |_| {
            counted.set(counted.get() + 1);
            Poll::Pending
        }));
        stale.wake();
        immediate().await;
        assert_eq!(polls.get(), 1);
    });
}

#[test]
fn an_async_function_stays_in_place_and_in_its_context_when_it_becomes_a_task() {
    static USER: AsyncLocalStorage<u8> = AsyncLocalStorage::new();
    async fn stays<const SIZE: usize>() -> Result<(bool, u8), ()> {
        let own = [0_u8; SIZE];
        let address = own.as_ptr().addr();
        immediate().await;
        Ok((own.as_ptr().addr() == address, *USER.get().unwrap()))
    }

    block_on(async {
        let small = USER.run(1, || Promise::from_async(stays::<8>()));
        let large = USER.run(2, || Promise::from_async(stays::<5000>()));
        assert_eq!(Promise::all([small, large]).await, Ok(vec![(true, 1), (true, 2)]));
    });
}

#[test]
fn an_async_function_that_is_called_as_the_loop_ends_is_dropped_unpolled() {
    struct CallOnDrop(Log, Rc<()>);
    impl Drop for CallOnDrop {
        fn drop(&mut self) {
            let (polled, owned) = (self.0.later("polled"), Rc::clone(&self.1));
            Promise::<()>::from_async(async move {
                let _owned = owned;
                polled();
                Ok(())
            });
        }
    }

    let (log, owned) = (Log::new(), Rc::new(()));
    let guard = CallOnDrop(log.clone(), Rc::clone(&owned));
    block_on(async {
        spawn_eager(async move { (std::future::pending::<()>().await, guard) });
    });
    assert_eq!((log.lines().len(), Rc::strong_count(&owned)), (0, 1));
}

#[test]
fn an_async_function_is_dropped_before_its_promise_settles() {
    struct OnDrop(Log);
    impl Drop for OnDrop {
        fn drop(&mut self) {
            queue_microtask(self.0.later("queued by its drop"));
        }
    }

    let order = Log::record(async |log| {
        // Unlike an `async` block, this keeps what it owns after it has finished.
        let (guard, mut hop) = (OnDrop(log.clone()), microtask());
        let future = std::future::poll_fn(move |cx| {
            let _owned = &guard;
            std::pin::Pin::new(&mut hop).poll(cx).map(Ok)
        });
        let handler = log.later("handler");
        Promise::<()>::from_async(future).then(move |()| handler());
    });
    assert_eq!(order, ["queued by its drop", "handler"]);
}

#[test]
fn generic_handlers_leave_the_error_for_other_waiters() {
    #[derive(Clone, Debug, PartialEq)]
    struct Own;

    fn watch<E: std::fmt::Debug + 'static>(promise: &Promise<u8, E>) -> Promise<u8, E> {
        promise.then(|n| n).finally(|| {})
    }
    fn swallow<E: std::fmt::Debug + 'static>(error: E) -> Promise<u8, E> {
        let promise = Promise::reject(error);
        promise.catch(|_| 0);
        promise
    }
    block_on(async {
        let failed = Promise::reject(Own);
        let watched = watch(&failed).catch(|Own| 1);
        nodeloop::sleep(Duration::ZERO).await;
        assert_eq!((failed.await, watched.await), (Err(Own), Ok(1)));
        assert_eq!(swallow(String::from("text")).await, Err("text".into()));
        assert_eq!(swallow(404_u16).await, Err(404));
        let lost = AssertUnwindSafe(swallow(Own).into_future()).catch_unwind().await.unwrap_err();
        assert!(lost.downcast_ref::<String>().unwrap().contains("add `E: Clone`"));
    });
}

#[test]
fn a_promise_that_is_resolved_with_itself_fails() {
    let directly = || {
        let (promise, resolver) = Promise::<()>::with_resolvers();
        resolver.follow(promise.clone());
        promise
    };
    let from_its_handler = || {
        let own = Rc::new(Cell::new(None));
        let taken = own.clone();
        let promise = Promise::ok(()).and_then(move |()| taken.take().unwrap());
        own.set(Some(promise.clone()));
        promise
    };
    for make in [directly, from_its_handler] {
        assert!(panic_of(|| block_on(async { make().await })).contains("resolved with itself"));
        assert!(panic_of(|| block_on(async { _ = make() })).contains("resolved with itself"));
    }
}

#[test]
fn a_panic_in_cloning_a_followed_value_reaches_the_follower() {
    #[derive(Debug)]
    struct Fragile;
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            panic!("no clone")
        }
    }
    block_on(async {
        let (kept, (promise, resolver)) = (Promise::ok(Fragile), Promise::with_resolvers());
        resolver.follow(kept.clone());
        let payload = AssertUnwindSafe(promise.into_future()).catch_unwind().await.unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"no clone"));
    });
}

#[test]
fn a_give_that_is_dropped_before_its_hop_answers_nobody() {
    block_on(async {
        let numbers = Generator::<u32>::new(async |out| {
            assert_eq!(out.give(1).now_or_never(), None);
            out.give(2).await;
            Ok(())
        });
        assert_eq!(numbers.next().await, Ok(Some(2)));
        assert_eq!(numbers.next().await, Ok(None));
    });
}

#[test]
fn two_gives_at_once_answer_two_requests_in_order() {
    block_on(async {
        let numbers = Generator::<u32>::new(async |out| {
            futures::join!(out.give(1), out.give(2));
            Ok(())
        });
        let answers = Promise::all([numbers.next(), numbers.next(), numbers.next()]);
        assert_eq!(answers.await, Ok(vec![Some(1), Some(2), None]));
    });
}

#[test]
fn a_generator_that_is_dropped_during_a_give_answers_and_is_freed() {
    block_on(async {
        let owned = Rc::new(());
        let inside = Rc::clone(&owned);
        let numbers = Generator::<u32>::new(async move |out| {
            let _inside = inside;
            while out.give(1).await {}
            Ok(())
        });
        let answer = numbers.next();
        drop(numbers);
        assert_eq!((answer.await, Rc::strong_count(&owned)), (Ok(Some(1)), 1));
    });
}
