//! Busy peers, peers that go away, and a process with no descriptors left.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::rc::Rc;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, join};
use nodeloop::io::Async;
#[cfg(unix)]
use nodeloop::net::TcpStream;
use nodeloop::{Builder, JoinHandle, sleep, spawn, spawn_eager, timeout};

use crate::support::*;

/// The most times that `step` finishes in one turn, out of 2,100.
async fn most_in_a_turn(mut step: impl AsyncFnMut()) -> usize {
    let (turn, mut results) = (TurnCounter::start(), BTreeMap::new());
    for _ in 0..2100 {
        step().await;
        *results.entry(turn.get()).or_insert(0) += 1;
    }
    results.into_values().max().unwrap()
}

#[nodeloop::test]
async fn a_socket_gives_32_results_in_a_turn() -> io::Result<()> {
    let (mut stream, mut peer) = pair();
    peer.write_all(&[0; 2100])?;
    assert_eq!(most_in_a_turn(async || stream.read_exact(&mut [0]).await.unwrap()).await, 32);
    drop(peer);
    let at_the_end = async || assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(most_in_a_turn(at_the_end).await, 32);
    Ok(())
}

#[nodeloop::test]
async fn errors_are_rationed_too_and_leave_the_socket_usable() -> io::Result<()> {
    let (stream, mut peer) = pair();
    let mut stream = Async::new(stream.into_std())?;
    peer.write_all(b"x")?;
    let fail = |_: &_| Err::<(), _>(io::Error::other("passing"));
    assert_eq!(most_in_a_turn(async || _ = stream.read_with(fail).await.unwrap_err()).await, 32);
    nodeloop::immediate().await;
    let write = async || _ = stream.write_with(fail).await.unwrap_err();
    assert_eq!(most_in_a_turn(write).await, 1024);
    stream.read_exact(&mut [0]).await?;
    stream.write_all(b"x").await
}

#[nodeloop::test]
async fn a_flood_leaves_room_for_timers_and_other_sockets() -> io::Result<()> {
    let ((mut flooded, mut source), (mut quiet, mut peer)) = (pair(), pair());
    let flood =
        std::thread::spawn(move || (0..1 << 14).try_for_each(|_| source.write_all(&[0; 1 << 16])));
    let reads = Rc::new(Cell::new(0));
    let counter = Rc::clone(&reads);
    // Reads this small cannot keep up.
    let reader = spawn(async move {
        while flooded.read(&mut [0; 16]).await.unwrap() > 0 {
            counter.set(counter.get() + 1);
        }
    });
    for _ in 0..5 {
        sleep(ms(10)).await;
        peer.write_all(b"x")?;
        quiet.read_exact(&mut [0]).await?;
    }
    while reads.get() == 0 {
        sleep(ms(10)).await;
    }
    assert!(!reader.is_finished());
    reader.abort();
    assert!(flood.join().unwrap().is_err());
    Ok(())
}

#[nodeloop::test]
async fn a_reset_fails_a_blocked_write_and_wakes_the_reader() {
    let (stream, peer) = pair();
    fill(&stream);
    let write = async { (&stream).write_all(&vec![0; 32 << 20]).await };
    let read = async { (&stream).read(&mut [0]).await };
    let (written, read, ()) = join!(write, read, sleep(ms(5)).map(|()| reset(peer)));
    assert!(written.is_err());
    assert!(matches!(read, Err(_) | Ok(0)));
}

#[test]
fn a_hang_up_that_nobody_reads_does_not_spin_the_loop() {
    let event_loop = Builder::new().build();
    let ((_closed, one), (_reset, other)) = (pair(), pair());
    drop(one);
    reset(other);
    assert!(turns_while_idle(&event_loop) < 10);
}

#[nodeloop::test]
async fn a_new_socket_gets_no_event_of_the_one_whose_place_it_takes() -> io::Result<()> {
    let tasks: Rc<RefCell<Vec<JoinHandle<()>>>> = Rc::default();
    let (done, result) = futures::channel::oneshot::channel();
    let done = Rc::new(Cell::new(Some(done)));
    let mut peers = Vec::new();
    for _ in 0..2 {
        let (mut stream, mut peer) = pair();
        peer.write_all(b"x")?;
        peers.push(peer);
        let (both, done) = (Rc::clone(&tasks), Rc::clone(&done));
        // Whichever is first drops the other, whose event is later in the same batch.
        tasks.borrow_mut().push(spawn(async move {
            stream.read_exact(&mut [0]).await.unwrap();
            both.take().into_iter().for_each(|task: JoinHandle<_>| task.abort());
            let (fresh, peer) = pair();
            let fresh = Async::new(fresh.into_std()).unwrap();
            spawn_eager(async move {
                let woken = timeout(ms(20), fresh.read_with(|_| Ok(()))).await.is_ok();
                done.take().unwrap().send(woken).unwrap();
                drop(peer);
            });
        }));
    }
    assert_eq!(result.await, Ok(false));
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_duplicate_of_a_dropped_socket_reports_nothing() {
    use std::os::fd::AsFd;

    let event_loop = Builder::new().build();
    let (old, mut old_peer) = pair();
    let _duplicate = old.as_fd().try_clone_to_owned().unwrap();
    assert!((&old).read(&mut [0]).now_or_never().is_none());
    drop(old);
    let (fresh, _peer) = pair();
    let fresh = Async::new(fresh.into_std()).unwrap();
    let woken = spawn(async move { fresh.read_with(|_| Ok(())).await });
    old_peer.write_all(b"x").unwrap();
    assert!(turns_while_idle(&event_loop) < 10);
    assert!(!woken.is_finished());
}

#[cfg(unix)]
#[test]
fn out_of_descriptors_is_an_error_that_timers_and_the_listener_outlast() {
    alone(|| {
        nodeloop::block_on(async {
            let (listener, address) = listen();
            let client = std::net::TcpStream::connect(address).unwrap();
            let hoard = use_up_descriptors();
            let too_many = Some(rustix::io::Errno::MFILE.raw_os_error());
            let retry_at_once = async {
                loop {
                    assert_eq!(listener.accept().await.unwrap_err().raw_os_error(), too_many);
                    assert_eq!(
                        TcpStream::connect(address).await.unwrap_err().raw_os_error(),
                        too_many
                    );
                }
            };
            timeout(ms(20), retry_at_once).await.unwrap_err();
            drop(hoard);
            // This system closes a connection for which it has no descriptor.
            #[cfg(target_vendor = "apple")]
            let client = (client, std::net::TcpStream::connect(address).unwrap()).1;
            assert_eq!(listener.accept().await.unwrap().1, client.local_addr().unwrap());
        });
    });
}

#[cfg(unix)]
#[test]
fn a_loop_that_cannot_make_a_poller_says_so_and_still_runs_timers() {
    alone(|| {
        nodeloop::block_on(async {
            let socket = std::net::TcpListener::bind(any_port()).unwrap();
            let hoard = use_up_descriptors();
            let error = nodeloop::net::TcpListener::from_std(socket).unwrap_err().to_string();
            assert!(
                error.starts_with("cannot make the loop's poller: Too many open files"),
                "{error}"
            );
            sleep(ms(1)).await;
            drop(hoard);
            let (_listener, address) = listen();
            TcpStream::connect(address).await.unwrap();
        });
    });
}
