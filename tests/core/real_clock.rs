//! What has to hold on the real clock, however slow the machine.

use std::time::{Duration, Instant};

use nodeloop::testing::{Log, busy_wait};

use crate::support::*;

#[test]
fn the_real_clock_is_the_default() {
    let start = Instant::now();
    block_on(sleep(ms(5)));
    assert!(start.elapsed() >= ms(5));
}

#[test]
fn a_delay_counts_from_the_call_and_is_never_cut_short() {
    block_on(async {
        busy_wait(ms(20));
        let start = Instant::now();
        sleep(ms(10)).await;
        assert!(start.elapsed() >= ms(10));

        // Starts at every tenth of a millisecond, with a turning loop and with a sleeping one.
        for round in 0..40 {
            let spin = spawn(async move {
                if round % 2 == 0 {
                    loop {
                        immediate().await;
                    }
                }
            });
            busy_wait(Duration::from_micros(round / 2 * 100));
            let start = Instant::now();
            sleep(ms(1)).await;
            assert!(start.elapsed() >= ms(1));
            spin.abort();
        }
    });
}

#[test]
fn a_timer_of_over_a_second_fires_on_a_loop_that_keeps_turning() {
    block_on(async {
        let start = Instant::now();
        let timer = spawn(sleep(ms(2001)));
        let due = Instant::now() + ms(2001);
        while !timer.is_finished() {
            busy_wait(ms(20));
            let overdue = Instant::now() > due;
            immediate().await;
            immediate().await;
            assert!(!overdue || timer.is_finished());
        }
        assert!(start.elapsed() >= ms(2001));
    });
}

#[test]
fn an_overdue_timer_is_not_held_back_for_its_millisecond() {
    for _ in 0..20 {
        let order = Log::record_with(Builder::new(), async |log| {
            set_timeout(ms(1), log.later("timeout"));
            let due = Instant::now() + ms(1);
            busy_wait(Duration::from_micros(300));
            set_timeout(ms(1), || {});
            while Instant::now() < due {}
            set_immediate(log.later("immediate"));
        });
        assert_eq!(order, ["timeout", "immediate"]);
    }
}

#[test]
fn timers_of_one_millisecond_share_a_pass() {
    use nodeloop::source::clock;

    let mut checked = 0;
    while checked < 5 {
        let mut same_millisecond = false;
        let order = Log::record_with(Builder::new(), async |log| {
            let (before, check, second) = (clock(), log.later("immediate"), log.later("second"));
            set_timeout(ms(20), || drop(set_immediate(check)));
            while clock() < before + Duration::from_micros(400) {}
            set_timeout(ms(20), second);
            // Only a run that the machine did not interrupt says anything.
            same_millisecond = before.as_millis() == clock().as_millis();
            yield_to(Phase::Close).await;
            same_millisecond &= clock() < before + ms(5);
        });
        if same_millisecond {
            assert_eq!(order, ["second", "immediate"]);
            checked += 1;
        }
    }
}

#[test]
fn a_whole_file_takes_two_poll_phases_on_either_clock() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for builder in both_clocks() {
        let order = Log::record_with(builder.pool_size(1), async |log| {
            let (written, read) = (fs::write(&file, "text"), fs::read(&file));
            let text = fs::read_to_string(&file);
            let (done, wait) = std::sync::mpsc::channel();
            spawn_blocking(move || done.send(()));
            wait.recv().unwrap();
            set_immediate(log.later("immediate"));
            futures::join!(
                async { (written.await.unwrap(), note(&log, "write")) },
                async { (read.await.unwrap(), note(&log, "read")) },
                async { (text.await.unwrap(), note(&log, "text")) },
            );
        });
        assert_eq!(order, ["immediate", "write in poll", "read in poll", "text in poll"]);
    }
}

#[test]
fn a_finished_job_waits_for_the_first_poll_phase() {
    let order = Log::record_with(Builder::new().pool_size(1), async |log| {
        let (done, wait) = std::sync::mpsc::channel();
        let mut job = spawn_blocking(|| ());
        spawn_blocking(move || done.send(()));
        wait.recv().unwrap();
        assert!(futures::poll!(&mut job).is_pending());
        set_immediate(log.later("immediate"));
        job.await;
        note(&log, "job");
    });
    assert_eq!(order, ["job in poll", "immediate"]);
}

#[test]
fn the_loops_clock_agrees_with_the_systems_in_every_part_of_a_second() {
    let before = Instant::now();
    block_on(async {
        let after = Instant::now();
        while after.elapsed() < ms(1100) {
            let (least, time, most) = (after.elapsed(), source::clock(), before.elapsed());
            assert!((least..=most).contains(&time), "{least:?} {time:?} {most:?}");
            busy_wait(ms(5));
        }
    });
}

#[test]
fn run_until_idle_waits_for_the_pool_and_not_for_a_timer_on_either_clock() {
    for builder in both_clocks() {
        let order = Log::record_with(builder, async |log| {
            let (_distant, done) = (sleep(HOUR), log.later("worked"));
            spawn(async move {
                spawn_blocking(|| std::thread::sleep(ms(5))).await;
                immediate().await;
                done();
            });
            testing::run_until_idle().await;
            note(&log, "idle");
        });
        assert_eq!(order, ["worked", "idle in poll"]);
    }
}

#[test]
fn time_asleep_counts_as_idle_and_time_in_a_callback_does_not() {
    use nodeloop::diagnostics::event_loop_utilization;

    block_on(async {
        let start = event_loop_utilization();
        busy_wait(ms(5));
        assert_eq!(event_loop_utilization().since(start).idle, Duration::ZERO);
        while event_loop_utilization().since(start).idle < ms(5) {
            sleep(ms(5)).await;
        }
        assert!(event_loop_utilization().since(start).active >= ms(5));
    });
}

#[test]
fn a_timer_that_joins_a_millisecond_moves_the_next_deadline_to_its_own() {
    let gap = Duration::from_micros(200);
    loop {
        let guest = Builder::new().build();
        let before = source::clock();
        set_timeout(HOUR, || {});
        let (first, set) = (guest.next_deadline().unwrap(), source::clock());
        while source::clock() < set + gap {}
        set_timeout(HOUR, || {});
        // Only a run that the machine did not interrupt says anything.
        if before.as_millis() == source::clock().as_millis() {
            return assert!(guest.next_deadline().unwrap() >= first + gap);
        }
    }
}
