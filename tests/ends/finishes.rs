//! Work that goes on after main has returned.

use std::future::poll_fn;
use std::task::Poll;
use std::thread;

use futures::channel::{mpsc, oneshot};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use nodeloop::testing::hold_clock;
use nodeloop::{
    Builder, Clock, Promise, Remote, active_resources, block_on, microtask, on_before_exit,
    on_exit, set_exit_code, sleep, spawn, spawn_blocking, spawn_eager,
};

use crate::common::ms;

crate::programs! {
    a_task_waits_for_a_thread => 0, "7";
    so_does_one_behind_a_wrapped_waker => 0, "7";
    so_does_one_on_a_held_virtual_clock => 0, "7";
    so_does_one_that_a_host_drives => 0, "7";
    a_consumer_gets_every_message => 0, "4950";
    a_thread_that_wakes_and_exits_at_once_loses_nothing => 0, "2000";
    a_waker_that_only_another_thread_has_cloned_holds => 0, "woken";
    a_shared_timer_outlasts_the_task_that_polled_it_last => 0, "rang";
    a_host_is_told_to_run_while_work_may_have_changed_hands => 0, "rang";
    work_that_before_exit_hands_on => 0, "rang";
    what_a_background_task_starts_still_holds => 0, "job\ntask";
    main_waits_for_a_remote_and_for_an_abort => 0, "posted\naborted";
    before_exit_can_free_a_stuck_main => 0, "freed";
    an_exit_code_lets_the_work_finish => 3, "timer\nexit 3";
    an_idle_consumer_is_named_once => 0, "task", ["finishes.rs:", "set_ref(true)", "spawn_background"];
}

fn from_thread(millis: u64) -> impl Future<Output = u32> {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || {
        thread::sleep(ms(millis));
        sender.send(7)
    });
    receiver.map(Result::unwrap)
}

async fn print_from_thread() {
    println!("{}", from_thread(100).await);
}

fn a_task_waits_for_a_thread() {
    block_on(async { drop(spawn(print_from_thread())) });
}

fn so_does_one_behind_a_wrapped_waker() {
    block_on(async { drop(spawn(FuturesUnordered::from_iter([print_from_thread()]).count())) });
}

fn so_does_one_on_a_held_virtual_clock() {
    Builder::new().clock(Clock::Virtual).block_on(async {
        let held = hold_clock();
        spawn(print_from_thread().map(|()| held));
    });
}

fn so_does_one_that_a_host_drives() {
    let (guest, host) = (Builder::new().build(), thread::current());
    guest.on_wake(move || host.unpark());
    let (_sender, never) = oneshot::channel::<()>();
    guest.enter(|| (spawn(print_from_thread()), spawn(never)));
    // It ends when the thread does, of which only the deadline can tell.
    while guest.run_nowait() {
        thread::park_timeout(
            guest.next_deadline().map_or(ms(0), |at| at - nodeloop::now().min(at)),
        );
    }
}

fn a_consumer_gets_every_message() {
    let (sender, numbers) = mpsc::unbounded();
    thread::spawn(move || {
        (0..100).try_for_each(|n| (thread::sleep(ms(1)), sender.unbounded_send(n)).1)
    });
    let sum = numbers.fold(0, async |sum, n| sum + n);
    block_on(async { drop(spawn(sum.map(|sum| println!("{sum}")))) });
}

fn a_thread_that_wakes_and_exits_at_once_loses_nothing() {
    let log = nodeloop::testing::Log::new();
    for _ in 0..2000 {
        let done = log.later("done");
        block_on(async { drop(spawn_eager(from_thread(0).map(move |_| done()))) });
    }
    println!("{}", log.lines().len());
}

fn a_waker_that_only_another_thread_has_cloned_holds() {
    let mut waker = None;
    let woken = poll_fn(move |cx| {
        if waker.is_some() {
            println!("woken");
            return Poll::Ready(());
        }
        let lent = cx.waker();
        let clone = thread::scope(|scope| scope.spawn(|| lent.clone()).join().unwrap());
        waker = Some(thread::spawn(|| (thread::sleep(ms(50)), clone.wake())));
        Poll::Pending
    });
    block_on(async { drop(spawn(woken)) });
}

fn a_shared_timer_outlasts_the_task_that_polled_it_last() {
    block_on(async {
        let timer = sleep(ms(30)).shared();
        spawn_eager(timer.clone().map(|()| println!("rang")));
        assert!(futures::poll!(timer).is_pending());
    });
}

/// A wrapper whose timer a task has polled that has since ended.
async fn begun_elsewhere() -> impl Future<Output = ()> {
    let mut timers = FuturesUnordered::from_iter([sleep(ms(200))]).count();
    let begin = async move { (futures::poll!(&mut timers), timers) };
    spawn_eager(begin).await.1.map(|_| println!("rang"))
}

fn a_host_is_told_to_run_while_work_may_have_changed_hands() {
    let guest = Builder::new().clock(Clock::Virtual).build();
    guest.enter(|| spawn(begun_elsewhere().flatten()));
    while guest.is_alive() {
        guest.run_once();
    }
}

fn work_that_before_exit_hands_on() {
    Builder::new().clock(Clock::Virtual).block_on(async {
        let mut work = Some(begun_elsewhere().await);
        on_before_exit(move || drop(work.take().map(spawn)));
    });
}

fn what_a_background_task_starts_still_holds() {
    block_on(async {
        let background = spawn(async {
            spawn_blocking(|| thread::sleep(ms(30))).await;
            println!("job");
            spawn(sleep(ms(30)).map(|()| println!("task")));
        });
        background.set_ref(false);
    });
}

fn main_waits_for_a_remote_and_for_an_abort() {
    thread_local!(static POSTED: (Promise<()>, nodeloop::Resolver<()>) = Promise::with_resolvers());
    block_on(async {
        let remote = Remote::unreferenced();
        let post = move || remote.post(|| POSTED.with(|posted| posted.1.resolve(())));
        thread::spawn(move || (thread::sleep(ms(50)), post()));
        let Ok(()) = POSTED.with(|posted| posted.0.clone()).await;
        println!("posted");

        let task = spawn(std::future::pending::<()>());
        let handle = task.abort_handle();
        thread::spawn(move || (thread::sleep(ms(50)), handle.abort()));
        task.unless_aborted().await.unwrap_err();
        println!("aborted");
    });
}

fn before_exit_can_free_a_stuck_main() {
    block_on(async {
        let Ok(()) = Promise::<()>::new(|it| on_before_exit(move || it.resolve(()))).await;
        println!("freed");
    });
}

#[nodeloop::main]
async fn an_exit_code_lets_the_work_finish() {
    on_exit(|code| println!("exit {code}"));
    spawn(sleep(ms(20)).map(|()| println!("timer")));
    set_exit_code(3);
}

fn an_idle_consumer_is_named_once() {
    block_on(async {
        spawn(from_thread(6500));
        microtask().await;
        println!("{}", active_resources().holding[1].kind);
    });
}
