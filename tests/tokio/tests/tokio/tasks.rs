//! tokio's tasks on our futures, and serving tokio's driver.

use futures::{FutureExt, StreamExt};
use nodeloop::testing::Log;
use nodeloop::{
    Phase, immediate, interval, next_tick, phase, set_immediate, sleep, spawn, yield_to,
};

use crate::common::ms;
use crate::hosting;

#[nodeloop::test(tokio)]
async fn they_resume_in_the_phase_of_our_future_however_many_they_are() {
    let task = async || {
        let mut seen = vec![sleep(ms(1)).map(|()| phase()).await];
        for next in [Phase::Pending, Phase::Idle, Phase::Prepare, Phase::Check, Phase::Close] {
            seen.push(yield_to(next).map(|()| phase()).await);
        }
        seen.push(spawn(immediate()).map(|()| phase()).await);
        seen.iter().map(Phase::to_string).collect::<Vec<_>>().join(" ")
    };
    for task in [(); 200].map(|()| tokio::spawn(task())) {
        assert_eq!(task.await.unwrap(), "timers pending idle prepare check close check");
    }
}

#[test]
fn their_ticks_run_before_the_next_phase() {
    let order = Log::record_with(hosting(), async |log| {
        let task = async move {
            for _ in 0..2 {
                set_immediate(log.later("immediate"));
                next_tick().await;
                log.push(format!("tick in {}", phase()));
                sleep(ms(1)).await;
            }
        };
        tokio::spawn(task).await.unwrap();
    });
    assert_eq!(order, ["tick in poll", "immediate", "tick in timers", "immediate"]);
}

#[test]
fn they_hold_the_loop_only_through_a_task_of_ours() {
    let order = Log::record_with(hosting(), async |log| {
        tokio::spawn(interval(ms(1)).count());
        spawn(tokio::spawn(sleep(ms(20))).map(move |_| log.push("awaited")));
    });
    assert_eq!(order, ["awaited"]);
}

#[nodeloop::test(tokio)]
async fn a_busy_loop_serves_the_driver_in_the_first_poll_phase_after_a_millisecond() {
    immediate().await;
    // No task's waker is with this timer, so nothing shows that tokio is in use.
    let mut timer = Box::pin(tokio::time::sleep(ms(1)));
    let _ = timer.as_mut().now_or_never();
    std::thread::sleep(ms(5));
    immediate().await;
    assert!(timer.is_elapsed());
}

#[test]
fn the_loop_ends_when_another_thread_drops_the_last_waker() {
    let give_away = std::future::poll_fn(|cx| {
        let waker = cx.waker().clone();
        std::thread::spawn(|| (std::thread::sleep(ms(50)), drop(waker)));
        std::task::Poll::<()>::Pending
    });
    let began = std::time::Instant::now();
    let task = hosting().block_on(async { [spawn(give_away)] });
    assert!(task[0].is_finished() && began.elapsed() >= ms(50));
}
