//! `tokio::time` on the virtual clock.

use std::time::Duration;

use futures::FutureExt;
use nodeloop::testing::{Log, advance, busy_wait, hold_clock};
use nodeloop::{Clock, now, set_timeout, sleep_until, spawn, spawn_blocking};
use tokio::time::{Instant, sleep, timeout};

use crate::common::{ms, panic_of};
use crate::hosting;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn the_timers_of_both_fire_in_the_order_of_one_clock() {
    let order = Log::record_with(hosting().clock(Clock::Virtual), async |log| {
        let began = (now(), Instant::now());
        let note = move |name: &str| {
            assert_eq!(now() - began.0, began.1.elapsed());
            log.push(format!("{name} at {}", (now() - began.0).as_secs() / 3600));
        };
        let [ours, theirs, later] = [(); 3].map(|()| note.clone());
        set_timeout(2 * HOUR, move || ours("ours"));
        tokio::spawn(sleep(HOUR).map(move |()| theirs("tokio's task")));
        spawn(sleep(4 * HOUR).map(move |()| later("our task")));
        advance(3 * HOUR).await;
        busy_wait(ms(1500));
        note("main");
    });
    assert_eq!(order, ["tokio's task at 1", "ours at 2", "main at 3", "our task at 4"]);
}

#[nodeloop::test(tokio, clock = "virtual")]
async fn a_deadline_between_two_milliseconds_is_kept() {
    let deadline = now() + Duration::from_micros(5200);
    sleep_until(deadline).await;
    assert_eq!(now(), deadline);
}

#[nodeloop::test(tokio, clock = "virtual")]
async fn time_stands_still_for_either_pool_and_under_a_hold() {
    let (began, slow) = (now(), || std::thread::sleep(ms(30)));
    timeout(ms(1), spawn_blocking(slow)).await.unwrap();
    nodeloop::timeout(ms(1), tokio::task::spawn_blocking(slow)).await.unwrap().unwrap();
    let (_held, (sender, receiver)) = (hold_clock(), tokio::sync::oneshot::channel());
    std::thread::spawn(move || (slow(), sender.send(())));
    timeout(ms(1), receiver).await.unwrap().unwrap();
    assert_eq!(now(), began);
}

#[test]
fn an_idle_consumer_ends_with_the_loop_and_sees_no_time_pass() {
    let (_sender, never) = tokio::sync::oneshot::channel::<()>();
    let passed = Log::record_with(hosting().clock(Clock::Virtual), async |log| {
        let began = now();
        spawn(never);
        nodeloop::on_exit(move |_| log.push((now() - began).as_secs()));
    });
    assert_eq!(passed, ["0"]);
}

#[test]
fn a_deadlock_beside_a_heartbeat_fails_the_test() {
    let body = async {
        nodeloop::set_interval(HOUR, || {}).set_ref(false);
        std::future::pending::<()>().await
    };
    let builder = hosting().clock(Clock::Virtual).test_grace(ms(100));
    assert!(panic_of(|| builder.run_test(body)).contains("main is stuck"));
}
