//! What moves virtual time.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;

use futures::FutureExt;
use nodeloop::testing::Log;

use crate::support::*;

#[test]
fn time_stands_still_while_a_pool_job_runs() {
    let order = Timed::record(async |log| {
        assert_eq!(timeout(ms(1), spawn_blocking(|| std::thread::sleep(ms(20)))).await, Ok(()));
        log.push("job");
    });
    assert_eq!(order, ["job@0"]);
}

#[test]
fn jobs_report_oldest_first_and_only_when_the_loop_would_sleep() {
    let order = Log::record(async |log| {
        let (release, wait) = mpsc::channel();
        let (older, younger) = (log.later("older"), log.later("younger"));
        spawn(spawn_blocking(move || wait.recv().unwrap()).map(move |()| older()));
        spawn(spawn_blocking(move || release.send(()).unwrap()).map(move |()| younger()));
        for _ in 0..500 {
            immediate().await;
        }
        log.push("immediates");
    });
    assert_eq!(order, ["immediates", "older", "younger"]);
}

#[test]
fn a_job_can_talk_to_the_loop_that_waits_for_it() {
    virtually().block_on(async {
        let remote = Remote::new();
        let job = spawn_blocking(move || {
            let (reply, answer) = mpsc::channel();
            remote.post(move || reply.send(7).unwrap()).unwrap();
            answer.recv().unwrap()
        });
        assert_eq!(job.await, 7);
    });
}

#[test]
fn a_spin_moves_the_clock_one_millisecond_in_a_thousand_turns() {
    virtually().block_on(async {
        let (start, mut turns) = (now(), 0);
        while now() - start < ms(3) {
            immediate().await;
            turns += 1;
        }
        assert_eq!((turns, now() - start), (3003, ms(3)));
    });
}

#[test]
fn a_spin_ends_for_a_timer_and_for_a_job() {
    virtually().block_on(async {
        let (start, fired) = (now(), Rc::new(Cell::new(false)));
        let job = spawn(spawn_blocking(|| std::thread::sleep(ms(5))));
        while !job.is_finished() {
            immediate().await;
        }
        assert_eq!(now(), start);
        let flag = fired.clone();
        set_timeout(ms(2), move || flag.set(true));
        while !fired.get() {
            immediate().await;
        }
        assert_eq!(now() - start, ms(2));
    });
}
