//! Runs of small writes, which the kernel gathers. The tests ask it how many bytes it has not sent yet.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use futures::{AsyncWriteExt, FutureExt};
use nodeloop::net::TcpStream;
use rustix::ioctl::{Getter, ioctl};
use socket2::SockRef;

use crate::support::*;

/// A socket that never waits for an acknowledgement, its peer, and a duplicate to look at it through.
fn watched() -> (TcpStream, std::net::TcpStream, OwnedFd) {
    let (stream, peer) = pair();
    stream.set_nodelay(true).unwrap();
    let duplicate = stream.as_fd().try_clone_to_owned().unwrap();
    (stream, peer, duplicate)
}

fn unsent(socket: &OwnedFd) -> i32 {
    const SIOCOUTQNSD: rustix::ioctl::Opcode = 0x894B;
    // SAFETY: this request writes one `int`.
    unsafe { ioctl(socket, Getter::<SIOCOUTQNSD, i32>::new()) }.unwrap()
}

fn write_bytes(mut stream: &TcpStream, count: usize) {
    (0..count).for_each(|_| stream.write_all(b"x").now_or_never().unwrap().unwrap());
}

#[nodeloop::test]
async fn a_run_is_held_from_its_third_write_until_its_callback_ends() {
    let ((one, _peer, first), (other, _others_peer, second)) = (watched(), watched());
    // From the second round on, the task is resumed by a microtask, and then by one more.
    for _ in 0..3 {
        for held in [0, 0, 1, 2] {
            write_bytes(&one, 1);
            write_bytes(&other, 1);
            assert_eq!([unsent(&first), unsent(&second)], [held; 2]);
        }
        nodeloop::microtask().await;
        assert_eq!([unsent(&first), unsent(&second)], [0; 2]);
    }
}

#[nodeloop::test]
async fn it_leaves_earlier_at_a_flush_a_read_or_the_end_of_the_handle() {
    let ways: [fn(TcpStream) -> Option<TcpStream>; 5] = [
        |mut stream| stream.flush().now_or_never().map(|_| stream),
        |stream| pair().0.try_read(&mut [0]).err().map(|_| stream),
        |stream| TcpStream::from_std(stream.into_std()).ok(),
        |_| None,
        |stream| std::thread::spawn(move || drop(stream)).join().err().and(None),
    ];
    for way in ways {
        let (stream, _peer, socket) = watched();
        write_bytes(&stream, 5);
        assert_eq!(unsent(&socket), 3);
        let _stream = way(stream);
        assert_eq!(unsent(&socket), 0);
    }
}

#[nodeloop::test]
async fn a_task_that_panics_leaves_nothing_behind() {
    let (stream, _peer, socket) = watched();
    let stream = std::rc::Rc::new(stream);
    let shared = stream.clone();
    let task = nodeloop::spawn(async move {
        write_bytes(&shared, 5);
        panic!("on purpose");
    });
    assert!(std::panic::AssertUnwindSafe(task).catch_unwind().await.is_err());
    assert_eq!(unsent(&socket), 0);
}

#[test]
fn nothing_is_held_outside_a_task_or_on_the_virtual_clock() {
    let check = || {
        let (stream, _peer, socket) = watched();
        write_bytes(&stream, 5);
        assert_eq!(unsent(&socket), 0);
    };
    nodeloop::Builder::new().clock(nodeloop::Clock::Virtual).block_on(async { check() });
    nodeloop::Builder::new().build().enter(check);
}

#[nodeloop::test]
async fn a_cork_of_the_users_stays_in() -> io::Result<()> {
    let (stream, _peer, socket) = watched();
    SockRef::from(&stream).set_tcp_cork(true)?;
    write_bytes(&stream, 5);
    nodeloop::next_tick().await;
    assert!(SockRef::from(&socket).tcp_cork()?);
    Ok(())
}

#[nodeloop::test]
async fn a_close_that_resets_the_connection_comes_after_the_run() -> io::Result<()> {
    let (stream, mut peer, _) = watched();
    peer.write_all(b"never read")?;
    stream.readable().await?;
    write_bytes(&stream, 5);
    drop(stream);
    peer.read_exact(&mut [0; 5])
}

#[test]
fn so_does_an_exit_that_resets_it() -> io::Result<()> {
    let mut program = rerun(|| {
        nodeloop::block_on(async {
            let (stream, mut peer, _) = watched();
            peer.write_all(b"never read").unwrap();
            // It outlives this process, and prints to the same pipe.
            let mut reader = nodeloop::process::Command::new("head");
            reader.args(["-c", "5"]).stdin(OwnedFd::from(peer)).spawn().unwrap();
            stream.readable().await.unwrap();
            write_bytes(&stream, 5);
            std::process::exit(0)
        })
    });
    assert!(String::from_utf8_lossy(&program.output()?.stdout).contains("xxxxx"));
    Ok(())
}
