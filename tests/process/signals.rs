//! Signals. Each test sends them to a process of its own.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;

use futures::{FutureExt, StreamExt};
use nodeloop::signal::{Signal, ctrl_c, listen};
use nodeloop::{Phase, block_on, phase, spawn, timeout};
use rustix::process::{getpid, kill_process};

use crate::support::*;

fn raise(signal: Signal) {
    kill_process(getpid(), rustix::process::Signal::from_named_raw(signal.as_raw()).unwrap())
        .unwrap();
}

#[test]
fn every_listener_on_every_loop_hears_a_signal_during_the_wait() {
    alone(|| {
        let listening = Barrier::new(3);
        let hear = || {
            block_on(async {
                let (one, mut other) =
                    (listen(Signal::USER1).unwrap(), listen(Signal::USER1).unwrap());
                listening.wait();
                one.recv().await.unwrap();
                assert_eq!(phase(), Phase::Poll);
                other.next().await.unwrap().unwrap();
            });
        };
        thread::scope(|scope| {
            scope.spawn(hear);
            scope.spawn(hear);
            listening.wait();
            thread::sleep(ms(20));
            raise(Signal::USER1);
        });
    });
}

#[test]
fn a_burst_is_heard_and_so_is_the_signal_after_it() {
    alone(|| {
        block_on(async {
            let (listener, other) =
                (listen(Signal::USER2).unwrap(), listen(Signal::HANGUP).unwrap());
            (0..20_000).for_each(|_| raise(Signal::USER2));
            listener.recv().await.unwrap();
            while timeout(ms(20), listener.recv()).await.is_ok() {}
            raise(Signal::USER2);
            listener.recv().await.unwrap();
            assert!(timeout(ms(5), other.recv()).await.is_err());
            // The process exits with its handlers in place, in case a signal is still on its way.
            static KEPT: std::sync::OnceLock<nodeloop::signal::Listener> =
                std::sync::OnceLock::new();
            KEPT.set(listener).unwrap();
        });
    });
}

#[test]
fn listening_does_not_hold_the_loop_unless_it_is_asked_to() {
    alone(|| {
        block_on(async {
            spawn(ctrl_c());
            let mut listener = listen(Signal::TERMINATE).unwrap();
            assert!(timeout(ms(1), listener.next()).await.is_err());
            assert!(holding().is_empty());
            listener.set_ref(true);
            assert_eq!(holding(), ["signal"]);
        });
    });
}

#[test]
fn the_default_action_comes_back_with_the_last_listener_and_not_before() {
    let mut command = rerun(|| {
        block_on(async {
            for _ in 0..2 {
                let (first, last) =
                    (listen(Signal::TERMINATE).unwrap(), listen(Signal::TERMINATE).unwrap());
                drop(first);
                raise(Signal::TERMINATE);
                last.recv().await.unwrap();
                eprintln!("heard");
            }
            raise(Signal::TERMINATE);
            nodeloop::sleep(ms(10_000)).await;
        });
    });
    let output = command.output().unwrap();
    assert_eq!(output.stderr, b"heard\nheard\n");
    assert_eq!(output.status.signal(), Some(Signal::TERMINATE.as_raw()));
}

#[test]
fn a_signal_that_was_ignored_is_ignored_again() {
    alone(|| {
        // Rust starts with `SIGPIPE` ignored.
        let pipe = Signal::from_raw(rustix::process::Signal::PIPE.as_raw());
        block_on(async { drop(listen(pipe).unwrap()) });
        raise(pipe);
        thread::sleep(ms(20));
    });
}

#[test]
fn ctrl_c_listens_from_the_call() {
    alone(|| {
        let heard = ctrl_c();
        raise(Signal::INTERRUPT);
        block_on(heard).unwrap();
    });
}

#[nodeloop::test]
async fn signals_that_cannot_be_heard_are_refused() {
    for signal in [Signal::KILL, Signal::from_raw(0), Signal::from_raw(-1), Signal::from_raw(9999)]
    {
        assert_eq!(listen(signal).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_worker_that_looks_only_between_its_jobs_hears_ctrl_c() {
    alone(|| {
        block_on(async {
            let mut stop = Box::pin(ctrl_c());
            raise(Signal::INTERRUPT);
            between_jobs(|| (&mut stop).now_or_never()).await.unwrap();
        });
    });
}

#[test]
fn more_listeners_than_descriptors_all_hear_it() {
    alone(|| {
        limit_descriptors(64);
        block_on(async {
            let all = futures::future::try_join_all((0..500).map(|_| ctrl_c()));
            raise(Signal::INTERRUPT);
            all.await.unwrap();
        });
    });
}

#[test]
fn running_out_of_descriptors_is_not_taken_for_ctrl_c() {
    alone(|| {
        let _hoard = use_up_descriptors();
        block_on(async {
            let mut stop = Box::pin(ctrl_c());
            assert!(timeout(ms(5), &mut stop).await.is_err());
            raise(Signal::INTERRUPT);
            stop.await.unwrap();
        });
    });
}

#[test]
fn another_library_hears_its_signal_whenever_it_began_to_listen() {
    alone(|| {
        block_on(async {
            let theirs = |signal: Signal| {
                let heard = Arc::new(AtomicBool::new(false));
                signal_hook::flag::register(signal.as_raw(), heard.clone()).unwrap();
                heard
            };
            let signals = [Signal::USER1, Signal::USER2, Signal::HANGUP];
            let before = theirs(signals[0]);
            let ours = signals.map(|signal| listen(signal).unwrap());
            let during = theirs(signals[1]);
            let each_hears = async |flags: &[&AtomicBool]| {
                for (signal, heard) in signals.into_iter().zip(flags) {
                    raise(signal);
                    between_jobs(|| heard.swap(false, SeqCst).then_some(())).await;
                }
            };
            each_hears(&[&before, &during]).await;
            futures::try_join!(ours[0].recv(), ours[1].recv()).unwrap();
            drop(ours);
            each_hears(&[&before, &during, &theirs(signals[2])]).await;
        });
    });
}

/// Unlike `raise`, it has run the handler when it returns.
fn catch(signal: Signal) {
    signal_hook::low_level::raise(signal.as_raw()).unwrap();
}

#[test]
fn signals_are_heard_in_the_order_in_which_they_were_caught() {
    alone(|| {
        let kinds = [Signal::HANGUP, Signal::USER1, Signal::USER2];
        let mut random = fastrand::Rng::with_seed(1);
        let sent: Vec<Signal> = (0..500).map(|_| kinds[random.usize(..3)]).collect();
        let heard: Vec<Signal> = block_on(async {
            let (sender, heard) = futures::channel::mpsc::unbounded();
            for kind in kinds {
                spawn(listen(kind).unwrap().map(move |_| Ok(kind)).forward(sender.clone()));
            }
            sent.iter().copied().for_each(catch);
            heard.take(sent.len()).collect().await
        });
        assert_eq!(heard, sent);
    });
}

#[test]
fn a_signal_that_one_listener_leaves_unheard_goes_to_the_next() {
    alone(|| {
        block_on(async {
            for turns_before_leaving in [0, 3] {
                let mut first = Box::pin(ctrl_c());
                assert!((&mut first).now_or_never().is_none());
                catch(Signal::INTERRUPT);
                turns(turns_before_leaving).await;
                drop(first);
                timeout(ms(10_000), ctrl_c()).await.unwrap().unwrap();
                assert!(timeout(ms(5), ctrl_c()).await.is_err(), "it was heard twice");
            }
        });
    });
}

#[test]
fn it_does_even_if_that_began_to_listen_before_the_first_has_left() {
    alone(|| {
        block_on(async {
            let first = listen(Signal::USER1).unwrap();
            assert!(first.recv().now_or_never().is_none());
            catch(Signal::USER1);
            turns(3).await;
            let next = spawn(async { listen(Signal::USER1).unwrap().recv().await });
            turns(3).await;
            assert!(!next.is_finished());
            drop(first);
            timeout(ms(10_000), next).await.unwrap().unwrap();
        });
    });
}

#[test]
fn it_does_even_if_another_loop_has_heard_it_meanwhile() {
    alone(|| {
        let (other, first) = (ctrl_c(), ctrl_c());
        block_on(async {
            let mut first = Box::pin(first);
            assert!((&mut first).now_or_never().is_none());
            catch(Signal::INTERRUPT);
            thread::spawn(|| block_on(other)).join().unwrap().unwrap();
            drop(first);
            timeout(ms(10_000), ctrl_c()).await.unwrap().unwrap();
        });
    });
}

#[test]
fn with_no_next_listener_it_takes_its_default_action_unless_it_was_ignored() {
    let mut command = rerun(|| {
        block_on(async {
            for is_waited_on in [false, true] {
                let listener = listen(Signal::TERMINATE).unwrap();
                assert!(!is_waited_on || listener.recv().now_or_never().is_none());
                catch(Signal::TERMINATE);
                drop(listener);
                nodeloop::sleep(ms(if is_waited_on { 10_000 } else { 20 })).await;
                eprint!("survived");
            }
        });
    });
    let output = command.output().unwrap();
    assert_eq!(output.stderr, b"survived");
    assert_eq!(output.status.signal(), Some(Signal::TERMINATE.as_raw()));
}

#[test]
fn a_new_listener_hears_once_whether_or_not_the_handler_above_calls_ours() {
    unsafe extern "C" {
        fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    }
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        CALLS.fetch_add(1, SeqCst);
    }
    alone(|| {
        block_on(async {
            for (round, kind) in [Signal::USER1, Signal::USER2].repeat(10).into_iter().enumerate() {
                let earlier = listen(kind).unwrap();
                // SAFETY: the handlers only add to an atomic. signal-hook's calls ours, and the other not.
                unsafe {
                    match round {
                        1 => _ = signal_hook::low_level::register(kind.as_raw(), || count(0)),
                        _ if kind == Signal::USER1 => _ = signal(kind.as_raw(), count),
                        _ => {}
                    }
                }
                drop(earlier);
                // While nobody listens, it is only theirs.
                catch(kind);
                let listener = listen(kind).unwrap();
                catch(kind);
                timeout(ms(10_000), listener.recv()).await.unwrap().unwrap();
                assert!(timeout(ms(2), listener.recv()).await.is_err());
                assert_eq!(CALLS.swap(0, SeqCst), 2);
            }
        });
    });
}
