//! Programs that end although a task is unfinished.

use std::future::pending;
use std::thread;

use futures::channel::{mpsc, oneshot};
use futures::future::select;
use futures::stream::FuturesUnordered;
use futures::{AsyncReadExt, FutureExt, StreamExt};
use nodeloop::net::{TcpListener, TcpStream};
use nodeloop::{
    Builder, Clock, EventEmitter, Promise, block_on, immediate, interval, on_before_exit, on_exit,
    sleep, spawn, spawn_background, spawn_blocking, spawn_eager, timeout,
};

use crate::common::ms;

const STUCK: [&str; 2] = ["main is stuck", "main at tests/ends/stops.rs:"];

crate::programs! {
    an_idle_consumer_with_no_thread_but_the_pools => 0, "";
    a_cancellation_token_whose_thread_has_exited => 0, "";
    a_waker_that_a_lasting_thread_drops => 0, "";
    a_hundred_promises_that_never_settle => 0, "";
    two_tasks_that_await_each_other => 0, "";
    a_stale_waker_after_select => 0, "";
    background_tasks_whatever_they_wait_on => 0, "";
    unreferenced_timers_also_made_before_the_loop => 0, "";
    a_read_that_main_gave_up => 0, "";
    a_read_that_a_lasting_task_has_handed_to_the_background => 0, "";
    a_consumer_on_the_virtual_clock => 0, "";
    main_awaits_a_promise_that_nobody_settles => 13, "before exit\nexit 13", STUCK;
    main_awaits_a_channel_whose_thread_has_exited => 13, "", STUCK;
    main_missed_an_event_after_a_timeout_and_a_signal_listener => 13, "", STUCK;
    a_timer_that_only_background_tasks_share => 0, "";
    a_hook_has_the_last_word_after_exit => 3, "exit 0";
    a_hook_that_panics_after_exit => 101, "", ["boom"];
}

fn start_a_lasting_thread() {
    thread::spawn(|| thread::sleep(ms(3_600_000)));
}

fn an_idle_consumer_with_no_thread_but_the_pools() {
    let (_sender, messages) = mpsc::unbounded::<()>();
    block_on(async {
        spawn(messages.count());
        spawn_blocking(|| ()).await;
    });
}

fn a_cancellation_token_whose_thread_has_exited() {
    let (_cancel, cancelled) = oneshot::channel::<()>();
    thread::spawn(|| thread::sleep(ms(100)));
    block_on(async { drop(spawn(cancelled)) });
}

fn a_waker_that_a_lasting_thread_drops() {
    start_a_lasting_thread();
    let give_away = std::future::poll_fn(|cx| {
        let waker = cx.waker().clone();
        thread::spawn(|| (thread::sleep(ms(50)), drop(waker)));
        std::task::Poll::<()>::Pending
    });
    block_on(async { drop(spawn(give_away)) });
}

fn a_hundred_promises_that_never_settle() {
    start_a_lasting_thread();
    let promises = [(); 100].map(|()| Promise::<()>::with_resolvers());
    block_on(async { promises.iter().for_each(|(promise, _)| _ = spawn(promise.clone())) });
}

fn two_tasks_that_await_each_other() {
    start_a_lasting_thread();
    block_on(async {
        let (give, handle) = oneshot::channel::<nodeloop::JoinHandle<()>>();
        let first = spawn(async { handle.await.unwrap().await });
        give.send(spawn(first)).unwrap();
    });
}

fn a_stale_waker_after_select() {
    start_a_lasting_thread();
    let (_sender, message) = oneshot::channel::<()>();
    // The channel keeps the waker of a task that has ended, and whose slot others might take.
    let _kept = block_on(async {
        let kept = spawn(select(message, immediate())).await;
        spawn(pending::<()>());
        kept
    });
}

fn background_tasks_whatever_they_wait_on() {
    start_a_lasting_thread();
    let (_sender, message) = oneshot::channel::<()>();
    block_on(async {
        let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let hour = ms(3_600_000);
        let tasks = [
            spawn(message.map(drop)),
            spawn_eager(sleep(hour)),
            spawn(interval(ms(1)).for_each(async |()| {})),
            spawn(FuturesUnordered::from_iter([sleep(hour)]).collect()),
            spawn(async move { drop(listener.accept().await) }),
            spawn(futures::stream::repeat(()).for_each(|()| immediate())),
        ];
        tasks.iter().for_each(|task| task.set_ref(false));
        sleep(ms(10)).await;
    });
}

fn unreferenced_timers_also_made_before_the_loop() {
    let (timer, ticks) = (sleep(ms(3_600_000)), interval(ms(1)));
    timer.set_ref(false);
    block_on(async {
        ticks.set_ref(false);
        spawn(async { futures::join!(timer, ticks.count()) });
    });
}

fn a_read_that_main_gave_up() {
    let _pool = block_on(async {
        let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        timeout(ms(5), stream.read(&mut [0])).await.unwrap_err();
        (listener, stream)
    });
}

fn a_read_that_a_lasting_task_has_handed_to_the_background() {
    let _listener = block_on(async {
        let listener = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        spawn(async move {
            timeout(ms(5), stream.read(&mut [0])).await.unwrap_err();
            spawn_background(async move { stream.read(&mut [0]).await });
            pending::<()>().await
        });
        listener
    });
}

fn a_consumer_on_the_virtual_clock() {
    start_a_lasting_thread();
    let (_sender, message) = oneshot::channel::<()>();
    Builder::new().clock(Clock::Virtual).block_on(async { drop(spawn(message)) });
}

#[nodeloop::main]
async fn main_awaits_a_promise_that_nobody_settles() {
    on_before_exit(|| println!("before exit"));
    on_exit(|code| println!("exit {code}"));
    let Ok(()) = Promise::<()>::new(drop).await;
}

fn main_awaits_a_channel_whose_thread_has_exited() {
    let (_sender, message) = oneshot::channel::<()>();
    thread::spawn(|| thread::sleep(ms(100)));
    block_on(message).unwrap();
}

#[nodeloop::main]
async fn main_missed_an_event_after_a_timeout_and_a_signal_listener() {
    let ready = EventEmitter::new();
    timeout(ms(3_600_000), select(Box::pin(nodeloop::signal::ctrl_c()), immediate()))
        .await
        .unwrap();
    ready.emit(());
    ready.next_event().await;
}

fn a_timer_that_only_background_tasks_share() {
    let (_sender, message) = oneshot::channel::<()>();
    block_on(async {
        let timer = sleep(ms(3_600_000)).shared();
        drop([timer.clone(), timer].map(spawn_background));
        spawn(message);
    });
}

#[nodeloop::main]
async fn a_hook_has_the_last_word_after_exit() {
    on_exit(|_| nodeloop::set_exit_code(3));
    on_exit(|code| println!("exit {code}"));
    nodeloop::exit(0)
}

#[nodeloop::main]
async fn a_hook_that_panics_after_exit() {
    on_exit(|_| panic!("boom"));
    nodeloop::exit(0)
}
