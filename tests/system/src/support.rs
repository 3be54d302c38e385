//! What both judges use.

use std::path::Path;
use std::process::{Child, ExitCode, ExitStatus};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

/// Far more than any program needs, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(20);

/// Waits for `child`. It is killed, and has no status, if it takes too long or `is_enough` says so.
pub fn wait_for(child: &mut Child, is_enough: impl Fn() -> bool) -> Option<ExitStatus> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE && !is_enough() {
        if let Some(status) = child.try_wait().unwrap() {
            return Some(status);
        }
        thread::sleep(Duration::from_millis(2));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    None
}

/// Waits for `path` to exist, with no system call that the sweep fails.
pub fn wait_for_file(path: &Path) {
    let began = Instant::now();
    while rustix::fs::access(path, rustix::fs::Access::EXISTS).is_err() {
        assert!(began.elapsed() < PATIENCE, "{path:?} has not appeared");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Judges the trials, a few at a time.
pub fn judge_all<T: Sync>(trials: &[T], judge: impl Fn(&T) -> Verdict + Sync) -> Vec<Verdict> {
    let left = Mutex::new(trials.iter());
    let work =
        || std::iter::from_fn(|| left.lock().unwrap().next()).map(&judge).collect::<Vec<_>>();
    thread::scope(|scope| {
        let workers = [(); 3].map(|()| scope.spawn(work));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

/// How a trial has passed, or why it has not.
pub type Verdict = Result<&'static str, String>;

pub fn report(verdicts: Vec<Verdict>) -> ExitCode {
    let mut counts = std::collections::BTreeMap::new();
    for verdict in &verdicts {
        let kind = verdict.as_ref().inspect_err(|why| println!("{why}\n")).unwrap_or(&"FAILED");
        *counts.entry(*kind).or_insert(0) += 1;
    }
    println!("{} runs: {counts:?}", verdicts.len());
    ExitCode::from(u8::from(verdicts.is_empty() || verdicts.iter().any(Result::is_err)))
}

/// Sends `signal` to this process.
pub fn raise(signal: rustix::process::Signal) -> std::io::Result<()> {
    Ok(rustix::process::kill_process(rustix::process::getpid(), signal)?)
}
