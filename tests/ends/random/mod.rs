//! Seeded random programs, whose generator knows which work must finish and whether the process must end.
//!
//! `NODELOOP_SEEDS` says how many to run. With the feature `tokio`, each also runs hosting a runtime.

mod interpret;
mod program;

use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use program::Program;

use crate::common::ms;

/// They mostly sleep, so many can run at once.
const AT_ONCE: usize = 12;
/// A program that must not end is watched for this long after its work is done.
const WATCH_MILLIS: u64 = 200;

/// In a child process: runs the program that `name` stands for. Returns false if it is no such name.
pub fn run_if_named(name: &str) -> bool {
    let Some((seed, hosts_tokio)) = name.split_once(' ') else { return false };
    interpret::run(Program::generate(seed.parse().unwrap()), hosts_tokio.parse().unwrap());
    true
}

/// What was wrong with the program's ending, if anything.
fn judge(seed: u64, hosts_tokio: bool) -> Option<String> {
    let (program, output) = (Program::generate(seed), tempfile::NamedTempFile::new().unwrap());
    let (expected, name) = (program.exit_code(hosts_tokio), format!("{seed} {hosts_tokio}"));
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("PROGRAM", &name).stdout(output.reopen().unwrap()).stderr(Stdio::null());
    let (mut child, began) = (command.spawn().unwrap(), Instant::now());

    let unfinished = || {
        let printed = std::fs::read_to_string(&output).unwrap();
        let is_missing = |index: &usize| !printed.lines().any(|line| line == index.to_string());
        program.must_finish().into_iter().filter(is_missing).collect::<Vec<_>>()
    };
    while child.try_wait().unwrap().is_none() && began.elapsed().as_secs() < 25 {
        if expected.is_none() && unfinished().is_empty() {
            thread::sleep(ms(WATCH_MILLIS));
            break;
        }
        thread::sleep(ms(10));
    }
    let code = child.try_wait().unwrap().map(|status| status.code().unwrap_or(-1));
    child.kill().unwrap();
    child.wait().unwrap();
    let lost = unfinished();
    (code != expected || !lost.is_empty()).then(|| {
        format!(
            "PROGRAM='{name}' ends with {code:?}, not {expected:?}, and loses {lost:?}: {program:?}"
        )
    })
}

pub fn check() {
    let count = std::env::var("NODELOOP_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let modes: &[bool] = if cfg!(feature = "tokio") { &[false, true] } else { &[false] };
    let (next, faults) = (AtomicU64::new(0), Mutex::new(Vec::new()));
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)) {
            if seed >= count || faults.lock().unwrap().len() >= 10 {
                break;
            }
            let found: Vec<_> = modes.iter().filter_map(|mode| judge(seed, *mode)).collect();
            faults.lock().unwrap().extend(found);
        }
    };
    thread::scope(|scope| (0..AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let faults = faults.into_inner().unwrap();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
