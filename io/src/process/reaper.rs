//! Waiting for a child to exit, and reaping it.
//!
//! On Linux a pidfd tells the reactor of the exit. Where there is none, a thread waits for that one
//! child. Neither needs a `SIGCHLD` handler, or touches anybody else's children. A child is reaped
//! only under its lock, so while its status is unknown, its id names no other process. The leader of a
//! process group is reaped only when its handle goes, so until then its id names no other group.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::reactor::Registration;
use crate::signal::Signal;
use crate::sys::{lock, spawn_helper};

/// Children that outlived their handles, and whether a thread looks after them.
static ORPHANS: Mutex<(Vec<Child>, bool)> = Mutex::new((Vec::new(), false));
/// That thread's pause doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Process {
    pub id: u32,
    /// Rises with each start. Exits that are found together are reported in this order, as in libuv.
    serial: u64,
    leads_group: bool,
    /// `None` only while it is dropped.
    child: Mutex<Option<Child>>,
    /// The registration that becomes readable at the exit. It belongs to the loop that waited last.
    exit: Mutex<Option<Arc<Registration>>>,
}

impl Process {
    pub fn new(child: Child, leads_group: bool) -> Self {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let serial = STARTED.fetch_add(1, Ordering::Relaxed);
        Process {
            id: child.id(),
            serial,
            leads_group,
            child: Mutex::new(Some(child)),
            exit: Mutex::new(None),
        }
    }

    fn with_child<T>(&self, f: impl FnOnce(&mut Child) -> T) -> T {
        f(lock(&self.child).as_mut().expect("only dropping takes it"))
    }

    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.with_child(|child| self.status_of(child))
    }

    fn status_of(&self, child: &mut Child) -> io::Result<Option<ExitStatus>> {
        if self.leads_group { peek_at_status(child) } else { child.try_wait() }
    }

    pub fn signal_group(&self, signal: Signal) -> io::Result<()> {
        if !self.leads_group {
            let cure = "the child leads no process group: start it with `process_group(0)`";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cure));
        }
        // If somebody else has reaped the leader, the id may be a stranger's, and this fails.
        let has_exited = self.try_wait()?.is_some();
        // SAFETY: `killpg` takes no pointers.
        if unsafe { libc::killpg(self.id as i32, signal.as_raw()) } == 0 {
            return Ok(());
        }
        match io::Error::last_os_error() {
            // Nobody in it is running. Apple's systems say `EPERM` of a group that has only zombies.
            error if error.raw_os_error() == Some(libc::ESRCH) => Ok(()),
            error
                if error.raw_os_error() == Some(libc::EPERM)
                    && has_exited
                    && cfg!(target_vendor = "apple") =>
            {
                Ok(())
            }
            error => Err(error),
        }
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.with_child(|child| {
            // An error means that somebody else has reaped it.
            let running = matches!(self.status_of(child), Ok(None));
            // SAFETY: `kill` takes no pointers. rustix's would refuse the real-time signals.
            if running && unsafe { libc::kill(self.id as i32, signal.as_raw()) } != 0 {
                return Err(io::Error::last_os_error());
            }
            Ok(())
        })
    }

    /// The exit on this thread's loop. Waits share it, so a new one finds what an earlier one asked for.
    #[track_caller]
    pub fn exit(&self) -> io::Result<Arc<Registration>> {
        let known = lock(&self.exit).clone().filter(|exit| exit.home().is_current());
        if let Some(exit) = known {
            return Ok(exit);
        }
        let mut registration = Registration::new();
        registration.serve_last(self.serial);
        self.with_child(|child| match self.status_of(child) {
            Ok(None) => watch(child, &mut registration),
            _ => {
                registration.readiness().set();
                Ok(())
            }
        })?;
        let exit = Arc::new(registration);
        lock(&self.exit).replace(Arc::clone(&exit));
        Ok(exit)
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

/// Has `registration` hear of the exit of a child that is running.
fn watch(child: &Child, registration: &mut Registration) -> io::Result<()> {
    let (pid, readiness) = (Pid::from_child(child), registration.readiness());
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

impl Drop for Process {
    fn drop(&mut self) {
        let Some(mut child) = lock(&self.child).take() else { return };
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
