//! A child on Unix: signalling it, hearing of its exit, and reaping it.
//!
//! On Linux a pidfd tells the reactor of the exit. Where there is none, a thread waits for that one
//! child. Neither needs a `SIGCHLD` handler, or touches anybody else's children. A child is reaped
//! only through its `Handle`, so while its status is unknown, its id names no other process. The leader of
//! a process group is reaped only when its handle goes, so until then its id names no other group.

mod pipe;

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

pub use pipe::{Owned, Reader, Writer};

use crate::reactor::Registration;
use crate::signal::Signal;
use crate::sys::signal_action::keep_exit_statuses;
use crate::sys::{lock, spawn_helper};

/// Children that outlived their handles, and whether a thread looks after them.
static ORPHANS: Mutex<(Vec<Child>, bool)> = Mutex::new((Vec::new(), false));
/// That thread's pause doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Starts a child, in the process group `group` if there is one.
pub fn spawn(command: &mut Command, group: Option<i32>) -> io::Result<Child> {
    if let Some(id) = group {
        command.process_group(id);
    }
    keep_exit_statuses();
    command.spawn()
}

#[derive(Debug)]
pub struct Handle {
    /// `None` only while it is dropped.
    child: Option<Child>,
    leads_group: bool,
}

impl Handle {
    pub fn new(child: Child, leads_group: bool) -> io::Result<Self> {
        Ok(Handle { child: Some(child), leads_group })
    }

    fn child(&mut self) -> &mut Child {
        self.child.as_mut().expect("only dropping takes it")
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.leads_group { peek_at_status(self.child()) } else { self.child().try_wait() }
    }

    pub fn signal(&mut self, signal: Signal) -> io::Result<()> {
        // An error means that somebody else has reaped it.
        let is_running = matches!(self.try_wait(), Ok(None));
        // SAFETY: `kill` takes no pointers. rustix's would refuse the real-time signals.
        if is_running && unsafe { libc::kill(self.child().id() as i32, signal.as_raw()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }

    /// It is `None` if the child leads no group.
    pub fn signal_group(&mut self, signal: Signal) -> Option<io::Result<()>> {
        self.leads_group.then(|| {
            // If somebody else has reaped the leader, the id may be a stranger's, and this fails.
            let has_exited = self.try_wait()?.is_some();
            // SAFETY: `killpg` takes no pointers.
            if unsafe { libc::killpg(self.child().id() as i32, signal.as_raw()) } == 0 {
                return Ok(());
            }
            let error = io::Error::last_os_error();
            match error.raw_os_error() {
                // Nobody in it is running. Apple's systems say `EPERM` of a group that has only zombies.
                Some(libc::ESRCH) => Ok(()),
                Some(libc::EPERM) if has_exited && cfg!(target_vendor = "apple") => Ok(()),
                _ => Err(error),
            }
        })
    }

    /// Has `registration` hear of the exit of a child that is running.
    pub fn watch(&mut self, registration: &mut Registration) -> io::Result<()> {
        let (pid, readiness) = (Pid::from_child(self.child()), registration.readiness());
        // It fails before Linux 5.3, in some sandboxes, and when the process is out of descriptors.
        #[cfg(all(target_os = "linux", not(nodeloop_portable)))]
        if rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())
            .is_ok_and(|pidfd| registration.watch_owned(pidfd).is_ok())
        {
            return Ok(());
        }
        spawn_helper("nodeloop-child", move || {
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            // If it fails, the child has been reaped, and `try_wait` has the answer.
            let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options));
            readiness.set();
        })?;
        Ok(())
    }
}

/// As `try_wait`, but it leaves the child to be reaped.
fn peek_at_status(child: &Child) -> io::Result<Option<ExitStatus>> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let status = waitid(WaitId::Pid(Pid::from_child(child)), options)?;
    // `waitpid`'s form: the code in the second byte, or else the signal and a bit for a core dump.
    Ok(status.map(|it| {
        let (code, signal) = (it.exit_status().unwrap_or(0), it.terminating_signal().unwrap_or(0));
        ExitStatus::from_raw(code << 8 | signal | i32::from(it.dumped()) << 7)
    }))
}

impl Drop for Handle {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        if matches!(child.try_wait(), Ok(None)) {
            let (orphans, has_thread) = &mut *lock(&ORPHANS);
            orphans.push(child);
            // If no thread can be started, the next orphan tries again.
            *has_thread = *has_thread || spawn_helper("nodeloop-reaper", reap_orphans).is_ok();
        }
    }
}

/// Nobody waits for these, so looking now and then is soon enough, and costs no descriptor.
fn reap_orphans() {
    let mut pause = Duration::from_millis(1);
    loop {
        thread::sleep(pause);
        let (orphans, has_thread) = &mut *lock(&ORPHANS);
        let before = orphans.len();
        orphans.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if orphans.is_empty() {
            *has_thread = false;
            return;
        }
        pause = if orphans.len() < before { pause / 2 } else { pause * 2 }
            .clamp(Duration::from_millis(1), LONGEST_PAUSE);
    }
}
