//! How a test's loop ends. None of them may end the process.

use std::future::pending;

use futures::StreamExt;
use nodeloop::testing::{Explorer, Log};
use nodeloop::{
    Builder, Clock, Promise, exit, interval, on_exit, on_uncaught, set_exit_code, set_immediate,
    set_interval, sleep, spawn_background, spawn_blocking, spawn_eager,
};

use crate::common::ms;

const STUCK: [&str; 2] = ["main is stuck", "main at tests/ends/tests.rs:"];

crate::programs! {
    a_test_that_is_stuck => 101, "", STUCK;
    a_deadlock_beside_an_unreferenced_interval => 101, "", STUCK;
    a_deadlock_beside_a_background_task_that_uses_the_pool => 101, "", STUCK;
    a_test_that_an_unreferenced_interval_keeps_waking => 0, "outlasted";
    a_test_that_leaves_an_interval => 101, "", ["still held", "set_interval at tests/ends/tests.rs:"];
    a_test_that_sets_an_exit_code => 101, "", ["set_exit_code(2)"];
    exit_before_the_body_returns => 101, "exit 0", ["`exit(0)` before its body had returned"];
    exit_with_a_failure_after_the_body => 101, "", ["called `exit(4)`"];
    exit_in_a_pool_job_of_a_test => 101, "", ["`exit(0)` before its body had returned"];
    exit_with_0_after_the_body_wherever_it_is_called => 0, "0 0 0 0";
    exit_is_an_ending_to_the_explorer => 0, "Exit(5)";
}

fn hasty() -> Builder {
    Builder::new().clock(Clock::Virtual).test_grace(ms(100))
}

fn a_test_that_is_stuck() {
    std::thread::spawn(|| std::thread::sleep(ms(3_600_000)));
    Builder::new().run_test(pending::<()>());
}

fn a_deadlock_beside_an_unreferenced_interval() {
    hasty().run_test(async {
        set_interval(ms(1000), || drop(set_immediate(|| {}))).set_ref(false);
        pending::<()>().await
    });
}

fn a_deadlock_beside_a_background_task_that_uses_the_pool() {
    Log::record_with(hasty(), async |_| {
        spawn_background(interval(ms(1000)).for_each(|()| spawn_blocking(|| {})));
        pending().await
    });
}

fn a_test_that_an_unreferenced_interval_keeps_waking() {
    hasty().run_test(async {
        let (began, mut ticks) = (std::time::Instant::now(), interval(ms(1000)));
        ticks.set_ref(false);
        while began.elapsed() < ms(300) {
            ticks.tick().await;
        }
        println!("outlasted");
    });
}

fn a_test_that_leaves_an_interval() {
    hasty().run_test(async { drop(set_interval(ms(1000), || {})) });
}

fn a_test_that_sets_an_exit_code() {
    Builder::new().run_test(async { set_exit_code(2) });
}

fn exit_before_the_body_returns() {
    Builder::new().run_test::<()>(async {
        on_exit(|code| println!("exit {code}"));
        exit(0)
    });
}

fn exit_with_a_failure_after_the_body() {
    Builder::new().run_test(async { drop(set_immediate(|| exit(4))) });
}

fn exit_in_a_pool_job_of_a_test() {
    Builder::new().run_test::<()>(async { spawn_blocking(|| exit(0)).await });
}

fn exit_with_0_after_the_body_wherever_it_is_called() {
    let callers: [fn(Log); 4] = [
        |_| exit(0),
        |log| (spawn_eager(async { exit(0) }), log.push("exit has returned")).1,
        |log| drop(Promise::ok(()).then(|()| -> () { exit(0) }).finally(log.later("finally"))),
        |_| {
            on_exit(|_| exit(0));
            exit(1)
        },
    ];
    let seen = callers.map(|caller| {
        Log::record(async |log| {
            let [late, hook, handler] = [(); 3].map(|()| log.clone());
            on_exit(move |_| hook.push(0));
            on_uncaught(move |error| handler.push(error));
            set_immediate(move || caller(log));
            spawn_eager(async move { (sleep(ms(1)).await, late.push("too late")) });
        })
    });
    println!("{}", seen.concat().join(" "));
}

fn exit_is_an_ending_to_the_explorer() {
    let orders = Explorer::new().explore(async |_| exit(5));
    println!("{:?}", orders.iter().next().unwrap().ending);
}
