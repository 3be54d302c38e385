//! Children, signals and the standard streams.

use std::process::Stdio;

use rustix::process::{Signal, getpid, kill_process};

use super::{process::Command, *};
use crate::measure::Stopwatch;
use crate::mirrored::{MIB, at_both_sizes, printer};

pub async fn run(name: &str) -> Option<Vec<f64>> {
    Some(match name {
        "child_output" => at_both_sizes(child_output).await,
        "children" => children().await,
        "child_pipeline" => vec![pipeline(100, 50).await, pipeline(16 * MIB, 4).await],
        "child_relay" => relay().await,
        "stdin_to_end" => stdin_to_end().await,
        "stdout_lines" => stdout_lines().await,
        "signals" => signals().await,
        _ => return None,
    })
}

async fn child_output(size: usize) -> Vec<u8> {
    Command::new("head").args(printer(size).get_args()).output().await.unwrap().stdout
}

async fn children() -> Vec<f64> {
    let watch = Stopwatch::start();
    for _ in 0..300 {
        assert!(Command::new("true").spawn().unwrap().wait().await.unwrap().success());
    }
    vec![watch.cpu_per(300) / 1e3]
}

async fn stdin_to_end() -> Vec<f64> {
    let mut child = printer(64 * MIB).stdout(Stdio::piped()).spawn().unwrap();
    rustix::stdio::dup2_stdin(child.stdout.take().unwrap()).unwrap();
    let (mut bytes, watch) = (Vec::new(), Stopwatch::start());
    assert_eq!(io::stdin().read_to_end(&mut bytes).await.unwrap(), 64 * MIB);
    assert!(child.wait().unwrap().success());
    vec![watch.cpu_per(64) / 1e3]
}

async fn stdout_lines() -> Vec<f64> {
    const LINES: usize = 30_000;
    const LINE: &[u8] = b"GET /index.html 200 in 3 ms, and 1,532 bytes\n";
    let mut counter = std::process::Command::new("wc");
    let mut counter =
        counter.arg("-l").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let real = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned().unwrap();
    rustix::stdio::dup2_stdout(counter.stdin.take().unwrap()).unwrap();
    let (mut stdout, watch) = (io::stdout(), Stopwatch::start());
    for _ in 0..LINES {
        stdout.write_all(LINE).await.unwrap();
    }
    stdout.flush().await.unwrap();
    let cost = watch.cpu_per(LINES) / 1e3;
    rustix::stdio::dup2_stdout(real).unwrap();
    assert_eq!(counter.wait_with_output().unwrap().stdout, format!("{LINES}\n").into_bytes());
    vec![cost]
}

async fn signals() -> Vec<f64> {
    const SIGNALS: usize = 30_000;
    let (mut next, watch) = (listen_for_sigusr1(), Stopwatch::start());
    for _ in 0..SIGNALS {
        kill_process(getpid(), Signal::USR1).unwrap();
        next().await;
    }
    vec![watch.cpu_per(SIGNALS) / 1e3]
}

/// A child that prints `size` bytes, and the command of one that counts them.
fn printer_and_counter(size: usize) -> (process::Child, Command) {
    let head = Command::new("head").args(printer(size).get_args()).stdout(Stdio::piped()).spawn();
    let mut counter = Command::new("wc");
    counter.arg("-c").stdout(Stdio::piped());
    (head.unwrap(), counter)
}

async fn assert_counted(size: usize, mut head: process::Child, counter: process::Child) {
    assert_eq!(counter.wait_with_output().await.unwrap().stdout, format!("{size}\n").into_bytes());
    assert!(head.wait().await.unwrap().success());
}

/// The microseconds for `head | wc`, whose bytes go straight from one to the other.
#[allow(clippy::unnecessary_fallible_conversions, reason = "tokio's conversion can fail")]
async fn pipeline(size: usize, times: usize) -> f64 {
    let watch = Stopwatch::start();
    for _ in 0..times {
        let (mut head, mut counter) = printer_and_counter(size);
        let output: Stdio = head.stdout.take().unwrap().try_into().unwrap();
        assert_counted(size, head, counter.stdin(output).spawn().unwrap()).await;
    }
    watch.cpu_per(times) / 1e3
}

/// The microseconds for each MiB of `head | wc`, whose bytes go through this process.
async fn relay() -> Vec<f64> {
    let (mut head, mut counter) = printer_and_counter(64 * MIB);
    let (mut counter, watch) = (counter.stdin(Stdio::piped()).spawn().unwrap(), Stopwatch::start());
    pipe(head.stdout.take().unwrap(), counter.stdin.take().unwrap()).await.unwrap();
    assert_counted(64 * MIB, head, counter).await;
    vec![watch.cpu_per(64) / 1e3]
}
