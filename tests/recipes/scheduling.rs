//! Recipes for timers, events, promises and the process.

use std::rc::Rc;

use futures::{FutureExt, StreamExt};
use nodeloop::testing::Log;
use nodeloop::*;

use crate::ruler;
use crate::support::ms;

type Fallible<T> = Promise<T, &'static str>;

pub async fn callbacks(log: Log) {
    sleep(ms(1)).await;
    set_timeout(js_delay(f64::NAN), log.later("timeout"));
    set_immediate(log.later("immediate"));
    queue_microtask(log.later("microtask"));
    queue_tick(log.later("tick"));
}

pub async fn handles(log: Log) {
    let began = now();
    set_timeout(ms(1), log.later("cleared")).clear();
    let distant = set_timeout(ms(60_000), log.later("distant"));
    distant.set_ref(false);
    distant.refresh();
    log.push(distant.has_ref());
    let mut beats = interval(ms(2));
    for _ in 0..2 {
        beats.tick().await;
        log.push("beat");
        ruler(&log);
    }
    log.push(now() - began >= ms(2));
}

pub async fn promised_timers(log: Log) {
    set_immediate(log.later("earlier"));
    let waiting = immediate();
    set_immediate(log.later("later"));
    waiting.await;
    microtask().await;
    ruler(&log);
    log.push("resumed");
}

pub async fn emitters(log: Log) {
    let (data, end) = (EventEmitter::<u32>::new(), EventEmitter::<()>::new());
    let [each, once, ended] = [(); 3].map(|()| log.clone());
    let listener = data.on(move |number| each.push(format!("on {number}")));
    data.once(move |number| once.push(format!("once {number}")));
    end.on(move |()| ended.push("end"));
    data.emit(1);
    data.emit(2);
    data.off(listener);
    data.emit(3);
    end.emit(());
    end.clear();
    log.push(end.emit(()));
}

pub async fn awaited_events(log: Log) {
    let emitter = EventEmitter::<u32>::new();
    let (next, mut events, [once, each]) =
        (emitter.next_event(), emitter.stream(), [log.clone(), log.clone()]);
    spawn_eager(async move {
        let number = next.await;
        microtask().await;
        once.push(format!("once {number}"));
    });
    spawn_eager(async move {
        loop {
            let event = match events.next().now_or_never() {
                Some(buffered) => microtask().map(|()| buffered).await,
                None => events.next().await,
            };
            let Some(number) = event else { break };
            each.push(format!("on {number}"));
        }
    });
    immediate().await;
    ruler(&log);
    emitter.emit(1);
    emitter.emit(2);
}

pub async fn async_functions(log: Log) {
    ruler(&log);
    let inner = log.clone();
    let value = Fallible::from_async(async move {
        inner.push("called");
        Fallible::resolve(()).await
    });
    value.finally(log.later("value"));
    Fallible::from_async_promise(async { Ok(Promise::resolve(())) }).finally(log.later("promise"));
    let failed = Fallible::<()>::from_async(async { Err("thrown") }).await;
    log.push(failed.unwrap_err());
}

pub async fn handlers(log: Log) {
    ruler(&log);
    let say = |name: &'static str| {
        let log = log.clone();
        move |error: &str| log.push(format!("{name} {error}"))
    };
    let (pending, resolver) = Fallible::with_resolvers();
    pending.then(|()| ()).finally(log.later("then"));
    resolver.resolve(());
    Fallible::new(|it| it.resolve(())).try_then(|()| Err("a")).catch(say("throw"));
    Fallible::resolve(()).and_then(|()| Promise::reject("b")).catch(say("return"));
    Fallible::<()>::reject("c").then_or_else(Ok, Err).catch(say("both"));
    Fallible::<()>::reject("d").or_else(Err).catch(say("rethrow"));
    Fallible::<()>::reject("e").or_else(Fallible::reject).catch(say("catch"));
}

pub async fn combinators(log: Log) {
    ruler(&log);
    let inputs = || [Fallible::resolve(1).then(|n| n), Fallible::resolve(2)];
    Promise::all(inputs()).finally(log.later("all"));
    Promise::race(inputs()).finally(log.later("race"));
    Promise::any(inputs()).finally(log.later("any"));
    Promise::all_settled(inputs()).finally(log.later("settled"));
    let (number, text) =
        Promise::all_of((Fallible::resolve(1), Promise::resolve("a"))).await.unwrap();
    log.push(format!("{number}{text}"));
}

pub async fn generator(log: Log) {
    ruler(&log);
    let cleaned = log.later("cleaned");
    let letters = Generator::<char>::new(async move |out| {
        let _ = out.give('a').await && out.give('b').await;
        cleaned();
        Ok(())
    });
    if let Ok(Some(letter)) = letters.next().await {
        log.push(letter);
        let Ok(_) = letters.close().await;
    }
    log.push("left");
}

pub async fn rejections(log: Log) {
    let (uncaught, handled) = (log.clone(), log.clone());
    on_uncaught(move |_| uncaught.push("unhandled"));
    on_rejection_handled(move |_| handled.push("handled"));
    let promise = Fallible::<()>::reject("late");
    ruler(&log);
    immediate().await;
    promise.catch(|_| ());
    ruler(&log);
}

pub async fn ending(log: Log) {
    let (mut again, exit) = (Some(log.clone()), log.clone());
    set_exit_code(0);
    on_before_exit(move || again.take().iter().for_each(ruler));
    on_exit(move |code| exit.push(format!("exit {code}")));
}

pub async fn module(log: Log) {
    ruler(&log);
}

pub async fn storage(log: Log) {
    let storage = Rc::new(AsyncLocalStorage::new());
    let show = || {
        let (storage, log) = (storage.clone(), log.clone());
        move || log.push(storage.get().map_or("none", |name| *name))
    };
    storage.run("inside", || set_immediate(show()));
    queue_tick(show());
}

pub async fn abort_signals(log: Log) {
    let (controller, other) = (AbortController::new(), AbortController::new());
    let signal = controller.signal();
    let either = AbortSignal::any([other.signal(), signal.clone()]);
    let nested = AbortSignal::any([either.clone()]);
    for (name, signal) in [("nested", &nested), ("either", &either), ("signal", &signal)] {
        let (waiter, listener, nested) = (log.clone(), log.clone(), nested.clone());
        let wait = signal.race(sleep(ms(60_000)));
        spawn_eager(async move { waiter.push(format!("{name} {}", wait.await.unwrap_err())) });
        signal.on_abort(move |_| listener.push(format!("{name} {}", nested.is_aborted())));
    }
    signal.on_abort(|_| unreachable!()).remove();
    immediate().await;
    ruler(&log);
    controller.abort_with("stop");
    other.abort_with("too late");
    log.push(nested.check().unwrap_err());
}

pub async fn abort_limit(log: Log) {
    let (heard, distant) = (log.clone(), log.later("distant"));
    AbortSignal::timeout(ms(60_000)).on_abort(move |_| distant());
    set_timeout(ms(5), log.later("earlier"));
    let signal = AbortSignal::timeout(ms(5));
    signal.on_abort(move |_| ruler(&heard));
    let result = signal.race(sleep(ms(60_000))).await;
    log.push(result == Err(AbortReason::TimedOut));
}

pub async fn abort_group(log: Log) {
    struct CleanUp(Log, &'static str);
    impl Drop for CleanUp {
        fn drop(&mut self) {
            self.0.push(self.1);
        }
    }
    let work = async |_clean_up: CleanUp| sleep(ms(60_000)).await;
    let mut group = JoinSet::from_iter(["a", "b"].map(|name| work(CleanUp(log.clone(), name))));
    let first = log.clone();
    group.spawn(immediate().map(move |()| ruler(&first)));
    group.join_next().await;
    drop(group);
    log.push("aborted");
}
