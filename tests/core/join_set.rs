//! `JoinSet`.

use std::future::pending;
use std::panic::AssertUnwindSafe;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, select};
use nodeloop::testing::Log;
use nodeloop::{Aborted, JoinSet};

use crate::support::*;

fn after(millis: u64) -> impl Future<Output = u64> {
    sleep(ms(millis)).map(move |()| millis)
}

#[test]
fn results_come_as_the_tasks_end_also_those_that_nobody_was_waiting_for() {
    virtually().block_on(async {
        let mut set: JoinSet<_> = [30, 20, 10, 50, 40].map(after).into_iter().collect();
        assert_eq!(set.try_join_next(), None);
        sleep(ms(35)).await;
        assert_eq!((set.try_join_next(), set.len()), (Some(Ok(10)), 4));
        assert_eq!(set.join_all().await, [20, 30, 40, 50]);
    });
}

#[test]
fn its_waiter_resumes_in_a_microtask_and_an_empty_set_gives_none() {
    let order = Log::record(async |log| {
        let (mut set, tick) = (JoinSet::new(), log.later("tick"));
        set.spawn(immediate().map(|()| queue_tick(tick)));
        set_immediate(log.later("next immediate"));
        log.push(format!("{:?}", set.join_next().await));
        log.push(format!("{:?}", set.join_next().await));
    });
    assert_eq!(order, ["tick", "Some(Ok(()))", "None", "next immediate"]);
}

#[test]
fn dropping_it_aborts_its_tasks_oldest_first_but_not_detached_ones() {
    let order = Log::record(async |log| {
        let work = |name: &'static str| {
            let (guard, done) = (on_drop(log.later(name)), log.later("finished"));
            sleep(HOUR).map(move |()| (done(), drop(guard)).0)
        };
        let mut set = JoinSet::new();
        set.spawn(work("detached"));
        set.detach_all();
        set.spawn_eager(work("begun"));
        set.spawn(work("never polled"));
        drop(set);
        log.push("dropped");
    });
    assert_eq!(order, ["begun", "never polled", "dropped", "finished", "detached"]);
}

#[test]
fn an_aborted_task_gives_aborted_and_one_that_had_ended_its_result() {
    virtually().block_on(async {
        let mut set = JoinSet::new();
        let one = set.spawn(pending());
        set.extend([after(5), after(50)]);
        set_immediate(move || one.abort());
        assert_eq!(set.join_next().await, Some(Err(Aborted)));
        sleep(ms(10)).await;
        set.abort_all();
        assert_eq!(set.by_ref().collect::<Vec<_>>().await, [Ok(5), Err(Aborted)]);
        set.spawn(pending());
        set.shutdown().await;
        assert!(set.is_empty());
    });
}

#[test]
fn a_panic_goes_to_whoever_takes_that_result_or_is_uncaught() {
    let order = Log::record(async |log| {
        let seen = log.clone();
        on_uncaught(move |panic| seen.push(panic));
        let mut set = JoinSet::new();
        set.spawn(async { panic!("taken") });
        set.spawn(after(5));
        set.spawn(after(6).map(|_| panic!("left")));
        log.push(AssertUnwindSafe(set.join_next()).catch_unwind().await.is_err());
        log.push(set.join_next().await.unwrap().unwrap());
        sleep(ms(5)).await;
    });
    assert_eq!(order, ["true", "5", "left"]);
}

#[test]
fn a_wait_that_is_given_up_or_wrapped_loses_no_result() {
    virtually().block_on(async {
        let (mut set, mut results) =
            (JoinSet::from_iter((1..=20).map(|n| after(n * 3))), Vec::new());
        while results.len() < 10 {
            select! {
                result = set.join_next() => results.extend(result),
                () = sleep(ms(2)) => {}
            }
        }
        while let Some(Some(result)) = FuturesUnordered::from_iter([set.join_next()]).next().await {
            results.push(result);
        }
        assert_eq!(results, Vec::from_iter((1..=20).map(|n| Ok(n * 3))));
    });
}

#[test]
fn a_main_that_waits_for_tasks_which_cannot_end_is_stuck() {
    let stuck =
        || virtually().block_on(async { JoinSet::from_iter([pending::<()>()]).join_all().await });
    assert!(panic_of(stuck).contains("main"));
}
