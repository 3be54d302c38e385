//! Why an API should never call back before it has returned, and how a tick ensures that.

use std::cell::Cell;
use std::rc::Rc;

use nodeloop::testing::Log;
use nodeloop::{fs, next_tick, spawn_eager};

use crate::{A_FILE, after, printed};

#[test]
fn a_constructor_starts_its_work_after_the_caller_has_prepared() {
    struct MyThing(Log);

    impl MyThing {
        fn new(log: Log) -> Self {
            let thing = MyThing(log.clone());
            spawn_eager(async move { after(next_tick(), &log, "startDoingStuff").await });
            thing
        }

        fn get_ready_for_stuff(&self) {
            self.0.push("getReadyForStuff");
        }
    }
    let order = printed(async |log| MyThing::new(log).get_ready_for_stuff());
    assert_eq!(order, ["getReadyForStuff", "startDoingStuff"]);
}

/// Calls `foo` when the API has finished, and `bar` when it has returned.
fn foo_and_bar(api: impl AsyncFn(bool) + Copy + 'static, cached: bool) -> Vec<String> {
    printed(async |log| {
        let print = log.later("foo");
        spawn_eager(async move {
            api(cached).await;
            print();
        });
        log.push("bar");
    })
}

#[test]
fn an_api_that_is_sometimes_synchronous_has_two_orders() {
    async fn maybe_sync(cached: bool) {
        if !cached {
            fs::metadata(A_FILE).await.unwrap();
        }
    }
    assert_eq!(foo_and_bar(maybe_sync, true), ["foo", "bar"]);
    assert_eq!(foo_and_bar(maybe_sync, false), ["bar", "foo"]);
}

#[test]
fn an_api_that_waits_for_a_tick_has_one_order() {
    async fn definitely_async(cached: bool) {
        if cached {
            next_tick().await;
        } else {
            fs::metadata(A_FILE).await.unwrap();
        }
    }
    assert_eq!(foo_and_bar(definitely_async, true), ["bar", "foo"]);
    assert_eq!(foo_and_bar(definitely_async, false), ["bar", "foo"]);
}

#[test]
fn an_argument_error_arrives_after_the_callers_code() {
    async fn api_call(argument: Option<&str>) -> Result<(), &'static str> {
        if argument.is_none() {
            next_tick().await;
            return Err("argument should be string");
        }
        Ok(())
    }
    let order = printed(async |log| {
        let callback = log.clone();
        spawn_eager(async move { callback.push(api_call(None).await.unwrap_err()) });
        log.push("the rest of the caller");
    });
    assert_eq!(order, ["the rest of the caller", "argument should be string"]);
}

/// Prints `bar` when the API has finished, and assigns it when the API has returned.
fn bar_as_seen_after(api: impl AsyncFn() + Copy + 'static) -> Vec<String> {
    printed(async |log| {
        let bar = Rc::new(Cell::new(None));
        let seen = bar.clone();
        spawn_eager(async move {
            api().await;
            log.push(format_args!("bar {:?}", seen.get()));
        });
        bar.set(Some(1));
    })
}

#[test]
fn a_callback_that_runs_at_once_misses_a_later_assignment() {
    assert_eq!(bar_as_seen_after(async || {}), ["bar None"]);
}

#[test]
fn a_callback_that_runs_as_a_tick_sees_a_later_assignment() {
    assert_eq!(bar_as_seen_after(async || next_tick().await), ["bar Some(1)"]);
}
