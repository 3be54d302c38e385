//! `AsyncLocalStorage`. `tests/differential/node/context.js` is the same program for Node.

use std::future::pending;
use std::rc::Rc;
use std::thread;

use futures::FutureExt;
use nodeloop::testing::Log;
use nodeloop::{AsyncLocalStorage, Generator};

use crate::support::*;

static STORE: AsyncLocalStorage<&str> = AsyncLocalStorage::new();

static HELD: AsyncLocalStorage<Rc<()>> = AsyncLocalStorage::new();

fn store() -> &'static str {
    STORE.get().map_or("none", |value| *value)
}

const EXPECTED: &str = "after await a, async call a, emitted b, exited none, file a, immediate a, \
    inner b, interval a, microtask a, outside none, outsider none, refreshed a, then a, tick a, \
    timer a";

#[test]
fn a_value_follows_where_work_was_begun_and_not_who_makes_it_run() {
    let mut seen = Log::record(async |log| {
        let note = |what: &'static str| {
            let log = log.clone();
            move || log.push(format!("{what} {}", store()))
        };
        let ((promise, resolver), emitter) = (Promise::<()>::with_resolvers(), EventEmitter::new());
        let (outsider, waited) = (note("outsider"), promise.clone());
        spawn_eager(async move { waited.await.map(|()| outsider()) });
        let refreshed = STORE.run("a", || {
            queue_tick(note("tick"));
            queue_microtask(note("microtask"));
            set_immediate(note("immediate"));
            set_timeout(ms(1), note("timer"));
            let interval = set_interval(ms(20), note("interval"));
            set_timeout(ms(21), move || interval.clear());
            promise.finally(note("then"));
            let emitted = note("emitted");
            emitter.on(move |()| emitted());
            let (called, file) = (note("async call"), note("file"));
            spawn_eager(async move { (called(), fs::metadata(".").await, file()) });
            STORE.run("b", note("inner"));
            STORE.exit(|| set_immediate(note("exited")));
            set_timeout(ms(5), note("refreshed"))
        });
        STORE.run("b", || (resolver.resolve(()), emitter.emit(()), refreshed.refresh()));
        let after = note("after await");
        STORE.scope("a", async move { (sleep(ms(1)).await, after()) }).await;
        note("outside")();
    });
    seen.sort();
    assert_eq!(seen.join(", "), EXPECTED);
}

#[test]
#[ignore = "it needs NODE"]
fn node_agrees() {
    let mut node = std::process::Command::new(std::env::var("NODE").unwrap());
    let output = node.arg("tests/differential/node/context.js").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), EXPECTED);
}

#[test]
fn storages_are_apart_and_a_value_goes_with_the_last_work_that_sees_it() {
    let (other, value) = (Rc::new(AsyncLocalStorage::new()), Rc::new(()));
    block_on(async {
        let inner = other.clone();
        let task = async move { (immediate().await, STORE.get(), inner.get().is_some()) };
        let task = STORE.run("a", || other.run(value.clone(), || spawn(task)));
        immediate().await;
        assert_eq!(Rc::strong_count(&value), 2);
        assert_eq!(task.await, ((), Some(Rc::new("a")), true));
        assert_eq!(Rc::strong_count(&value), 1);
    });
    panic_of(|| STORE.run("a", || panic!("boom")));
    assert_eq!(STORE.get(), None);
}

/// What `on_uncaught` sees of the failures that `begin` sets going, in the order of the alphabet.
fn uncaught(begin: impl AsyncFnOnce()) -> Vec<String> {
    let mut seen = Log::record(async |log| {
        on_uncaught(move |_| log.push(store()));
        begin().await;
    });
    seen.sort();
    seen
}

#[test]
fn on_uncaught_sees_the_context_of_whatever_failed() {
    let seen = uncaught(async || {
        STORE.run("tick", || queue_tick(|| panic!()));
        let interval = STORE.run("interval", || set_interval(ms(2), || panic!()));
        set_timeout(ms(3), move || interval.clear());
        STORE.run("handler", || Promise::ok(()).finally(|| panic!()));
        let (promise, resolver) = Promise::<(), u8>::with_resolvers();
        STORE.run("all", || Promise::all([promise]));
        resolver.reject(1);
        STORE.run("rejected", || Promise::<(), u8>::reject(2));
        drop(STORE.run("job", || spawn_blocking(|| panic!())));
        drop(STORE.run("file", || fs::remove_file("no such file")));
        STORE.run("post", Remote::new).post(|| panic!()).unwrap();
        set_immediate(|| panic!());
        let task = STORE.run("task", || spawn_eager(async { panic!() }));
        STORE.run("dropper", || drop(task));
    });
    assert_eq!(seen.join(" "), "all file handler interval job none post rejected task tick");
}

#[test]
fn a_scope_that_is_given_up_is_dropped_in_its_context_and_one_that_ends_frees_it() {
    let seen = Log::record(async |log| {
        let guard = on_drop(|| log.push(store()));
        let never_polled = STORE.scope("inner", pending::<()>().map(|()| drop(guard)));
        STORE.run("outer", || drop(never_polled));

        let value = Rc::new(());
        let mut scope = HELD.scope(value.clone(), immediate());
        (&mut scope).await;
        log.push(Rc::strong_count(&value));
    });
    assert_eq!(seen, ["inner", "1"]);
}

#[test]
fn a_scope_that_goes_to_another_thread_refuses_to_run_there_and_its_value_comes_home() {
    let value = Rc::new(());
    block_on(async {
        let scope = HELD.scope(value.clone(), async {});
        let message = thread::spawn(|| panic_of(|| scope.now_or_never())).join().unwrap();
        assert!(message.contains("another thread"), "{message}");
        assert_eq!(Rc::strong_count(&value), 2);
        immediate().await;
        assert_eq!(Rc::strong_count(&value), 1);
    });
}

#[test]
fn what_has_run_keeps_no_store() {
    virtually().block_on(async {
        let (value, never) = (Rc::new(()), Promise::<u8>::with_resolvers());
        let kept = HELD.run(value.clone(), || {
            let numbers = Generator::<u8>::new(async |out| Ok(_ = out.give(1).await));
            let promises = [
                Promise::ok(1).and_then(Promise::ok).finally(|| {}),
                Promise::race([never.0.clone(), Promise::ok(1)]),
                numbers.next().then(Option::unwrap),
            ];
            let waits = (never.0.clone().into_future(), spawn(immediate()));
            (promises, numbers, waits, set_timeout(ms(1), || {}), set_timeout_mut(ms(1), || {}))
        });
        sleep(ms(5)).await;
        assert_eq!(Rc::strong_count(&value), 1);
        drop(kept);
    });
}

#[test]
fn a_remote_frees_its_store_when_it_goes_or_its_loop_ends() {
    let value = Rc::new(());
    let _outliving = block_on(async {
        let remotes = [(); 2].map(|()| HELD.run(value.clone(), Remote::unreferenced));
        let [dropped, kept] = remotes;
        drop(dropped);
        immediate().await;
        assert_eq!(Rc::strong_count(&value), 2);
        kept
    });
    assert_eq!(Rc::strong_count(&value), 1);
}

#[test]
fn a_long_chain_of_stores_and_promises_drops_on_a_small_stack() {
    static PREVIOUS: AsyncLocalStorage<Promise<()>> = AsyncLocalStorage::new();
    let run = || {
        block_on(async {
            for source in [|| Promise::ok(()), || Promise::with_resolvers().0] {
                let link = |last, _| PREVIOUS.run(last, || source().then(|()| ()));
                let chain = (0..100_000).fold(Promise::ok(()), link);
                immediate().await;
                drop(chain);
            }
        });
    };
    thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn a_task_is_dropped_in_its_own_context_whoever_ends_it() {
    let seen = Log::record(async |log| {
        let start = |name| {
            let log = log.clone();
            let guard = on_drop(move || log.push(store()));
            STORE.run(name, || spawn(pending::<()>().map(|()| drop(guard))))
        };
        let (aborted, _left) = (start("aborted"), start("left at the end"));
        STORE.run("aborter", || aborted.abort());
    });
    assert_eq!(seen, ["aborted", "left at the end"]);
}

#[test]
fn the_context_around_a_loop_reaches_main_but_no_callback_that_has_none() {
    let begin = |log: &Log| {
        log.push(store());
        let [tick, check] = [log.clone(), log.clone()].map(|log| move || log.push(store()));
        nodeloop::AsyncContext::default().run(|| (queue_tick(tick), set_immediate(check)));
    };
    let expected = ["around", "none", "none"];
    assert_eq!(STORE.run("around", || Log::record(async |log| begin(&log))), expected);
    let (hosted, log) = (virtually().build(), Log::new());
    STORE.run("around", || (hosted.enter(|| begin(&log)), hosted.run()));
    assert_eq!(log.lines(), expected);
}
