//! The standard streams. The harness prints to stdout, so most of these use stderr.

use std::io::{Read, Seek, Write};
use std::process::Stdio;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, poll};
use nodeloop::io::{stderr, stdin, stdout};
use nodeloop::{Phase, block_on, phase, timeout};

use crate::support::*;

fn text() -> Vec<u8> {
    (0..50_000).flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

fn copy_input() {
    block_on(futures::io::copy(stdin(), &mut stderr())).unwrap();
}

#[test]
fn pipes_are_copied_whole() {
    let mut child = rerun(copy_input).stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(&text()));
    assert!(child.wait_with_output().unwrap().stderr == text());
}

#[test]
fn files_are_copied_whole() {
    let mut command = rerun(copy_input);
    let [mut input, mut output] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    input.write_all(&text()).and_then(|()| input.rewind()).unwrap();
    assert!(
        command.stdin(input).stderr(output.try_clone().unwrap()).output().unwrap().status.success()
    );
    let mut copy = Vec::new();
    output.rewind().and_then(|()| output.read_to_end(&mut copy)).unwrap();
    assert!(copy == text());
}

/// The keyboard of a new terminal, and the program's side.
#[cfg(target_os = "linux")]
fn terminal() -> (std::fs::File, std::os::fd::OwnedFd) {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let keyboard = std::fs::File::from(openpt(flags).unwrap());
    unlockpt(&keyboard).unwrap();
    let inner = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    (keyboard, inner)
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gives_lines_and_goes_on_after_ctrl_d() {
    // A read that fills its buffer meets the end in the same turn, and that end must not be lost.
    let mut command = rerun(|| {
        block_on(async {
            for expected in [&b"one\n"[..], b"", b"two\n", b""] {
                let mut line = [0; 4];
                let count = stdin().read(&mut line).await.unwrap();
                assert_eq!(&line[..count], expected);
            }
        })
    });
    let (mut keyboard, inner) = terminal();
    keyboard.write_all(b"one\n\x04two\n\x04").unwrap();
    assert!(command.stdin(inner).output().unwrap().status.success());
}

#[cfg(target_os = "linux")]
#[test]
fn an_adapter_of_a_terminal_leaves_it_blocking_for_everybody_else() {
    use std::os::fd::AsFd;

    alone(|| {
        let is_blocking = |file: &dyn AsFd| {
            !rustix::fs::fcntl_getfl(file).unwrap().contains(rustix::fs::OFlags::NONBLOCK)
        };
        let (mut keyboard, shells) = terminal();
        rustix::stdio::dup2_stdin(&shells).unwrap();
        block_on(async {
            let duplicate = std::fs::File::from(shells.try_clone().unwrap());
            let mut keys = nodeloop::io::Async::new(duplicate).unwrap();
            assert!(is_blocking(&shells) && !is_blocking(&keys));
            keyboard.write_all(b"q\n").unwrap();
            keys.read_exact(&mut [0; 2]).await.unwrap();
            assert!(is_blocking(&keys.into_inner()));
        });
    });
}

#[test]
fn the_end_of_the_input_comes_a_turn_after_its_data() {
    alone(|| {
        let (reader, writer) = rustix::pipe::pipe().unwrap();
        std::fs::File::from(writer).write_all(b"data").unwrap();
        rustix::stdio::dup2_stdin(reader).unwrap();
        block_on(async {
            let turn = TurnCounter::start();
            stdin().read_exact(&mut [0; 4]).await.unwrap();
            let of_the_data = turn.get();
            assert_eq!(stdin().read(&mut [0]).await.unwrap(), 0);
            assert_eq!(turn.get(), of_the_data + 1);
        });
    });
}

#[test]
fn writes_that_nobody_polls_all_come_out_in_order() {
    let mut command = rerun(|| {
        let write = |line: &[u8]| drop(stderr().write_all(line));
        block_on(async { text().split_inclusive(|byte| *byte == b'\n').for_each(write) })
    });
    let child = command.spawn().unwrap();
    // So that the later ones find the pipe full.
    std::thread::sleep(ms(200));
    assert!(child.wait_with_output().unwrap().stderr == text());
}

#[test]
fn a_record_that_is_given_up_halfway_is_finished_only_for_a_reader_that_reads() {
    let mut command = rerun(|| {
        // A reader that is quick enough lets it finish at once.
        block_on(async { drop(stdout().write_all(&text().repeat(20)).now_or_never()) });
        // The clock of this one skips the two seconds.
        nodeloop::Builder::new().clock(nodeloop::Clock::Virtual).block_on(async {
            assert!(stderr().write_all(&text()).now_or_never().is_none());
        });
    });
    let mut child = command.spawn().unwrap();
    let printed = std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
    assert!(child.wait().unwrap().success() && printed.as_bytes().ends_with(&text().repeat(20)));
}

#[test]
fn a_thread_that_has_the_lock_of_std_can_write_while_another_waits_for_it() {
    alone(|| {
        let write = || stdout().write_all(b".").now_or_never().unwrap().unwrap();
        let lock = std::io::stdout().lock();
        let other = std::thread::spawn(write);
        std::thread::sleep(ms(50));
        write();
        drop(lock);
        other.join().unwrap();
    });
}

#[test]
fn a_read_that_is_given_up_neither_holds_the_loop_nor_loses_input() {
    let mut command = rerun(|| {
        block_on(async { timeout(ms(5), stdin().read(&mut [0; 64])).await.unwrap_err() });
        eprint!("?");
        block_on(async {
            let mut answer = [0; 3];
            stdin().read_exact(&mut answer).await.unwrap();
            assert_eq!((&answer, phase()), (b"yes", Phase::Poll));
            timeout(ms(5), stdin().read(&mut [0; 64])).await.unwrap_err();
        });
    });
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"yes").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_full_pipe_leaves_the_loop_running() {
    let mut command = rerun(|| {
        block_on(async {
            let (mut out, text) = (stdout(), text());
            let mut write = out.write_all(&text);
            assert!(poll!(&mut write).is_pending());
            nodeloop::sleep(ms(1)).await;
            assert_eq!(holding(), ["stdout or stderr"]);
            eprint!("!");
            write.await.unwrap();
            assert_eq!(phase(), Phase::Poll);
        });
    });
    let mut child = command.spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stdout.ends_with(&text()));
}

#[test]
fn a_write_with_room_is_done_at_once_and_in_order_with_print() {
    let mut command = rerun(|| {
        print!("one ");
        stdout().write_all(b"two ").now_or_never().unwrap().unwrap();
        println!("three");
    });
    assert!(command.output().unwrap().stdout.ends_with(b"one two three\n"));
}

#[test]
fn a_prompt_that_timed_out_leaves_the_input_to_a_child_and_the_descriptor_blocking() {
    let mut command = rerun(|| {
        block_on(async {
            let mut input = stdin();
            timeout(ms(5), input.read(&mut [0; 64])).await.unwrap_err();
            eprint!("?");
            nodeloop::sleep(ms(50)).await;
            let mut cat = nodeloop::process::Command::new("cat");
            assert!(cat.stdout(std::io::stderr()).status().await.unwrap().success());
        });
    });
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child.stdin.as_mut().unwrap().write_all(b"for the child").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stderr, b"for the child");
}

#[test]
fn an_adapter_of_a_standard_stream_gives_its_mode_back() {
    let mut command = rerun(|| {
        block_on(async {
            let _kept = nodeloop::io::Async::new(std::io::stdin()).unwrap();
            std::process::exit(0)
        })
    });
    let (shared, _other_end) = std::os::unix::net::UnixStream::pair().unwrap();
    command.stdin(std::os::fd::OwnedFd::from(shared.try_clone().unwrap()));
    assert!(command.output().unwrap().status.success());
    assert!(!socket2::SockRef::from(&shared).nonblocking().unwrap());
}

#[test]
fn long_lines_of_many_tasks_reach_a_slow_reader_whole_and_in_order() {
    let line = |number: usize| format!("{number:0>10000}\n");
    let mut command = rerun(|| {
        block_on(async {
            for number in 0..300 {
                nodeloop::spawn(async move {
                    let (mut out, line) = (stderr(), line(number));
                    match number % 2 {
                        0 => out.write_all(line.as_bytes()).await,
                        _ => AsyncWriteExt::write_all(&mut out, line.as_bytes()).await,
                    }
                });
            }
        });
    });
    let mut child = command.spawn().unwrap();
    let (mut pipe, mut text) = (child.stderr.take().unwrap(), String::new());
    while Read::by_ref(&mut pipe).take(30_000).read_to_string(&mut text).unwrap() > 0 {
        std::thread::sleep(ms(1));
    }
    assert!(child.wait().unwrap().success() && text == (0..300).map(line).collect::<String>());
}
