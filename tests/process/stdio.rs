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

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gives_lines_and_goes_on_after_ctrl_d() {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let mut command = rerun(|| (0..2).for_each(|_| copy_input()));
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = std::fs::File::from(openpt(flags).unwrap());
    unlockpt(&keyboard).unwrap();
    command.stdin(ioctl_tiocgptpeer(&keyboard, flags).unwrap());
    keyboard.write_all(b"one\n\x04two\n\x04").unwrap();
    assert_eq!(command.output().unwrap().stderr, b"one\ntwo\n");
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
