//! The interleavings of a loop and its pool threads with up to three preemptions, checked with loom.
//! A job that no thread comes
//! for shows as a deadlock.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::mpsc::{Sender, channel};

use super::queue::{Job, Queue, Share};

fn model(size: usize, check: impl Fn(&Arc<Queue>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let queue = Arc::new(Queue::new(size));
        check(&queue);
        queue.close();
        assert_eq!(queue.finish().count(), 0);
    });
}

fn job(done: &Sender<()>, work: impl FnOnce() + Send + 'static) -> Job {
    let done = done.clone();
    Box::new(move |worked| {
        work();
        worked();
        done.send(()).unwrap();
    })
}

#[test]
fn loom_a_job_is_not_lost_as_the_thread_goes_to_sleep() {
    model(2, |queue| {
        let (done, results) = channel();
        for _ in 0..3 {
            queue.push(job(&done, || {}), Share::All).unwrap();
            results.recv().unwrap();
        }
    });
}

#[test]
fn loom_a_blocked_job_does_not_hold_up_the_next() {
    model(2, |queue| {
        let ((done, results), (release, wait)) = (channel(), channel());
        queue.push(job(&done, move || wait.recv().unwrap()), Share::All).unwrap();
        queue.push(job(&done, move || release.send(()).unwrap()), Share::All).unwrap();
        results.recv().and(results.recv()).unwrap();
    });
}

#[test]
fn loom_lookups_leave_half_the_threads_free() {
    model(2, |queue| {
        let ((done, results), (release, wait)) = (channel(), channel());
        let (pass_on, second) = channel();
        queue
            .push(job(&done, move || pass_on.send(wait.recv().unwrap()).unwrap()), Share::Half)
            .unwrap();
        queue.push(job(&done, move || second.recv().unwrap()), Share::Half).unwrap();
        queue.push(job(&done, move || release.send(()).unwrap()), Share::All).unwrap();
        (0..3).for_each(|_| results.recv().unwrap());
    });
}

#[test]
fn loom_a_job_either_runs_or_is_handed_back_when_the_loop_ends() {
    model(1, |queue| {
        let ((done, results), runs) = (channel(), Arc::new(AtomicUsize::new(0)));
        let count = runs.clone();
        queue.push(job(&done, move || _ = count.fetch_add(1, Relaxed)), Share::All).unwrap();
        queue.close();
        let handed_back = queue.finish().count();
        if handed_back == 0 {
            results.recv().unwrap();
        }
        assert_eq!(runs.load(Relaxed) + handed_back, 1);
    });
}
