//! The inbox's users under loom, which tries every interleaving of up to three preemptions. A lost wake
//! shows as a deadlock.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Wake;

use loom::sync::atomic::AtomicBool;
use loom::sync::{Condvar, Mutex};
use loom::thread;

use crate::base::ids::{LoopId, TaskKey};
use crate::state::inbox::{Inbox, Message};

/// What a parked thread, a reactor and a host have in common: a wake ends this wait or the next.
#[derive(Default)]
struct Notify(Mutex<bool>, Condvar);

impl Wake for Notify {
    fn wake(self: Arc<Self>) {
        *self.0.lock().unwrap() = true;
        self.1.notify_one();
    }
}

impl Notify {
    fn wait(&self) {
        let mut notified = self.0.lock().unwrap();
        while !std::mem::take(&mut *notified) {
            notified = self.1.wait(notified).unwrap();
        }
    }
}

fn model(check: impl Fn(Arc<Inbox>, Arc<Notify>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let notify = Arc::new(Notify::default());
        check(Arc::new(Inbox::new(notify.clone().into())), notify);
    });
}

fn on_thread(inbox: &Arc<Inbox>, f: impl FnOnce(&Inbox) + 'static) -> thread::JoinHandle<()> {
    let inbox = inbox.clone();
    thread::spawn(move || f(&inbox))
}

/// One poll phase. Returns how many messages it took.
fn poll(inbox: &Inbox, notify: &Notify) -> usize {
    if inbox.fall_asleep() {
        notify.wait();
        inbox.wake_up();
    }
    inbox.batch().count()
}

fn chore() -> Message {
    Message::Chore(Box::new(|| {}))
}

#[test]
fn loom_no_post_is_lost_as_the_loop_falls_asleep() {
    model(|inbox, notify| {
        let sender = on_thread(&inbox, |inbox| assert!(inbox.post(chore()) && inbox.post(chore())));
        let mut taken = 0;
        while taken < 2 {
            taken += poll(&inbox, &notify);
        }
        sender.join().unwrap();
    });
}

#[test]
fn loom_no_post_is_lost_as_the_host_takes_over() {
    model(|inbox, _| {
        let host = Arc::new(Notify::default());
        inbox.add_host(host.clone().into());
        let sender = on_thread(&inbox, |inbox| assert!(inbox.post(chore())));
        if inbox.hand_to_host() {
            host.wait();
        }
        assert_eq!(inbox.batch().count(), 1);
        sender.join().unwrap();
    });
}

#[test]
fn loom_a_merged_wake_is_followed_by_a_poll_that_sees_its_write() {
    model(|inbox, notify| {
        let key = TaskKey::new(LoopId::from_bits(1), 1, 1);
        let ready = Arc::new(AtomicBool::new(false));
        let flag = ready.clone();
        let waker = on_thread(&inbox, move |inbox| {
            inbox.wake(key);
            flag.store(true, Relaxed);
            inbox.wake(key);
        });
        while poll(&inbox, &notify) == 0 || !ready.load(Relaxed) {}
        waker.join().unwrap();
    });
}

#[test]
fn loom_a_key_dropped_on_another_thread_as_the_loop_ends_is_dropped_once() {
    struct Key(Arc<AtomicUsize>);

    impl Drop for Key {
        fn drop(&mut self) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    model(|inbox, _| {
        let drops = Arc::new(AtomicUsize::new(0));
        let key = Key(drops.clone());
        let other =
            on_thread(&inbox, |inbox| _ = inbox.post(Message::Chore(Box::new(|| drop(key)))));
        drop(inbox.close());
        other.join().unwrap();
        // The inbox still lives, so nothing may be left in it.
        assert_eq!(drops.load(Relaxed), 1);
    });
}

#[test]
fn loom_a_wake_as_or_after_the_loop_ends_leaves_nothing_behind() {
    model(|inbox, _| {
        let key = TaskKey::new(LoopId::from_bits(1), 1, 1);
        inbox.fall_asleep();
        let waker = on_thread(&inbox, move |inbox| inbox.wake(key));
        inbox.wake_up();
        assert!(inbox.close().len() <= 1);
        waker.join().unwrap();
        inbox.wake(key);
        assert!(inbox.is_empty() && !inbox.post(chore()));
    });
}

/// A loop that only one task holds, through `kept` clones of its waker, which other threads have. It
/// turns and sleeps as `run/hold.rs` has it do, until it believes that no clone is left. Returns whether
/// the task was woken before that.
fn is_woken_before_the_end(inbox: &Inbox, notify: &Notify, mut kept: i32) -> bool {
    let mut is_woken = false;
    loop {
        kept += inbox.take_clones().unwrap_or_default().into_values().sum::<i32>();
        if kept == 0 {
            return is_woken;
        } else if inbox.fall_asleep() {
            notify.wait();
            inbox.wake_up();
        }
        for message in inbox.batch() {
            is_woken |= matches!(message, Message::Wake(_) | Message::WakeAndDrop(_));
            kept -= i32::from(matches!(message, Message::Drop(_) | Message::WakeAndDrop(_)));
        }
    }
}

/// Gives each of `threads` a clone of a task's waker, which it must use up. One of them wakes the task.
fn count_wakers(threads: &'static [fn(&Inbox, TaskKey)]) {
    model(move |inbox, notify| {
        let key = TaskKey::new(LoopId::from_bits(1), 1, 1);
        let start = |f: &'static fn(&Inbox, TaskKey)| on_thread(&inbox, move |inbox| f(inbox, key));
        let handles: Vec<_> = threads.iter().map(start).collect();
        assert!(is_woken_before_the_end(&inbox, &notify, threads.len() as i32));
        handles.into_iter().for_each(|handle| handle.join().unwrap());
    });
}

#[test]
fn loom_a_wake_is_delivered_before_the_drop_of_its_waker_is_counted() {
    count_wakers(&[|inbox, key| {
        inbox.wake(key);
        inbox.drop_waker(key);
    }]);
}

#[test]
fn loom_a_clone_holds_the_loop_after_its_original_is_dropped() {
    count_wakers(&[|inbox, key| {
        inbox.clone_waker(key);
        inbox.drop_waker(key);
        inbox.wake_and_drop(key);
    }]);
}

#[test]
fn loom_a_clone_that_is_used_up_is_counted_once() {
    count_wakers(&[|inbox, key| {
        inbox.clone_waker(key);
        inbox.wake_and_drop(key);
        inbox.drop_waker(key);
    }]);
}

#[test]
fn loom_one_threads_drop_does_not_hide_anothers_wake() {
    count_wakers(&[Inbox::drop_waker, Inbox::wake_and_drop]);
}
