//! A parked main, counting threads, and the notices.

use std::future::pending;
use std::sync::Arc;
use std::thread;

use futures::StreamExt;
use futures::channel::{mpsc, oneshot};
use nodeloop::{
    KeepAlive, block_on, exit, on_before_exit, set_timeout, spawn, spawn_background, spawn_blocking,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::common::ms;

crate::programs! {
    a_parked_main_is_stuck_only_after_the_last_thread => 13, "thread\nbefore exit", ["main is stuck"];
    a_parked_main_is_named_once => 0, "", ["nothing could have woken main", "threads.rs:"];
    a_parked_main_with_a_keep_alive_is_not => 0, "";
    a_busy_background_task_puts_off_no_notice => 0, "", ["main has returned", "threads.rs:"];
    a_caught_sigterm_has_the_holders_named => 0, "", ["another library catches", "set_timeout at"];
    threads_are_counted_with_no_free_descriptor => 13, "", ["main is stuck"];
    the_child_of_a_fork_waits_for_its_own_thread => 0, "7";
}

/// A little longer than the loop waits before it gives a notice.
const PAST_NOTICE: u64 = 6500;

fn exit_past_the_notice() {
    thread::spawn(|| {
        thread::sleep(ms(PAST_NOTICE));
        exit(0)
    });
}

#[nodeloop::main]
async fn a_parked_main_is_stuck_only_after_the_last_thread() {
    thread::spawn(|| (thread::sleep(ms(100)), println!("thread")));
    on_before_exit(|| println!("before exit"));
    pending().await
}

#[nodeloop::main]
async fn a_parked_main_is_named_once() {
    exit_past_the_notice();
    pending().await
}

#[nodeloop::main]
async fn a_parked_main_with_a_keep_alive_is_not() {
    let _meant = KeepAlive::new();
    exit_past_the_notice();
    pending().await
}

fn a_busy_background_task_puts_off_no_notice() {
    let ((sender, samples), (_idle, never)) = (mpsc::unbounded(), oneshot::channel::<()>());
    exit_past_the_notice();
    thread::spawn(move || {
        while sender.unbounded_send(()).is_ok() {
            thread::sleep(ms(50));
        }
    });
    block_on(async {
        spawn_background(samples.for_each(|()| spawn_blocking(|| {})));
        spawn(never);
    });
}

#[nodeloop::main]
async fn a_caught_sigterm_has_the_holders_named() {
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::default()).unwrap();
    set_timeout(ms(PAST_NOTICE), || {});
}

fn threads_are_counted_with_no_free_descriptor() {
    setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..getrlimit(Resource::Nofile) })
        .unwrap();
    let (_sender, never) = oneshot::channel::<()>();
    block_on(never).unwrap();
}

fn the_child_of_a_fork_waits_for_its_own_thread() {
    unsafe extern "C" {
        fn fork() -> i32;
    }
    let (tell, has_begun) = std::sync::mpsc::channel();
    thread::spawn(move || {
        let _helper = nodeloop::source::HelperThread::enter();
        (tell.send(()), thread::sleep(ms(3_600_000)))
    });
    has_begun.recv().unwrap();
    // SAFETY: the only other thread holds no lock that the child needs.
    if unsafe { fork() } == 0 {
        let (sender, answer) = oneshot::channel();
        thread::spawn(|| (thread::sleep(ms(100)), sender.send(7)));
        return println!("{}", block_on(answer).unwrap());
    }
    rustix::process::wait(rustix::process::WaitOptions::empty()).unwrap();
}
