//! Long chains cost no stack, to run or to drop.

use std::cell::Cell;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::pending;

use crate::support::*;

const LINKS: usize = 100_000;

/// Runs `main` on a stack of 512 KiB, and checks that it has counted every link.
fn check(main: impl AsyncFnOnce(Rc<Cell<usize>>) + Send + 'static) {
    let run = || {
        let count = Rc::new(Cell::new(0));
        virtually().block_on(main(count.clone()));
        count.get()
    };
    assert_eq!(
        std::thread::Builder::new().stack_size(512 << 10).spawn(run).unwrap().join().unwrap(),
        LINKS
    );
}

fn counter(count: &Rc<Cell<usize>>) -> impl Drop + use<> {
    let count = count.clone();
    on_drop(move || count.set(count.get() + 1))
}

#[test]
fn each_task_spawns_and_awaits_its_successor() {
    fn link(count: Rc<Cell<usize>>, left: usize) -> JoinHandle<()> {
        spawn(async move {
            let _counter = counter(&count);
            if left > 1 {
                link(count, left - 1).await;
            }
        })
    }
    check(async |count| link(count, LINKS).await);
}

#[test]
fn unfinished_tasks_that_await_each_other_are_dropped() {
    check(async |count| {
        (0..LINKS).fold(spawn(pending::<()>()), |previous, _| {
            let counter = counter(&count);
            spawn(previous.map(|()| drop(counter)))
        });
    });
}

#[test]
fn tasks_that_abort_each_other_are_dropped() {
    check(async |count| {
        let last = (0..LINKS).fold(spawn(pending::<()>()), |previous, _| {
            let guards = (counter(&count), on_drop(move || previous.abort()));
            spawn(pending::<()>().map(|()| drop(guards)))
        });
        last.abort();
        assert_eq!(count.get(), LINKS);
    });
}

#[test]
fn outputs_that_hold_the_next_handle_are_dropped() {
    struct Link(#[expect(dead_code)] Box<dyn Fn()>);
    check(async |count| {
        let _last = (0..LINKS).fold(spawn(async { Link(Box::new(|| {})) }), |previous, _| {
            let link = Link(Box::new(holding((previous, counter(&count)))));
            spawn(async { link })
        });
        immediate().await;
    });
}

#[test]
fn closures_that_hold_the_next_timer_are_dropped() {
    check(async |count| {
        let _last = (0..LINKS).fold(set_timeout_mut(ms(1), || {}), |previous, _| {
            set_timeout_mut(ms(1), holding((previous, counter(&count))))
        });
        sleep(ms(2)).await;
        assert_eq!(count.get(), 0);
    });
}

#[test]
fn destructors_that_each_queue_another_are_dropped() {
    fn link(count: Rc<Cell<usize>>) {
        count.set(count.get() + 1);
        let next = on_drop(move || {
            if count.get() < LINKS {
                link(count);
            }
        });
        spawn(pending::<()>().map(|()| drop(next)));
    }
    check(async |count| link(count));
}
