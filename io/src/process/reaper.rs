//! Waiting for a child to exit.
//!
//! Each child has a small thread that waits for it alone. That needs no `SIGCHLD` handler, touches
//! nobody else's children, and still reaps one that outlives its `Child` or its loop.

use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::bell::{Bell, Ring, lock};
use crate::reactor::Label;
use crate::signal::Signal;

const STACK: usize = 64 * 1024;

/// A process, and our ends of its stdin, stdout and stderr.
pub type Started = (Arc<Process>, [Option<OwnedFd>; 3]);

#[derive(Debug)]
pub struct Process {
    pub id: u32,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    /// While this is `None` the child has not been reaped, so its id names no other process.
    exit: Option<Result<ExitStatus, Errno>>,
    bell: Bell,
}

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Started> {
        // The thread comes first, so that no child is ever left without one.
        let (sender, receiver) = mpsc::sync_channel::<(Arc<Process>, Child)>(1);
        let reap = move || receiver.into_iter().for_each(|(process, child)| process.reap(child));
        thread::Builder::new().name("nodeloop-child".into()).stack_size(STACK).spawn(reap)?;

        let mut child = command.spawn()?;
        let pipes = [
            child.stdin.take().map(OwnedFd::from),
            child.stdout.take().map(OwnedFd::from),
            child.stderr.take().map(OwnedFd::from),
        ];
        let state = Mutex::new(State { exit: None, bell: Bell::new() });
        let process = Arc::new(Process { id: child.id(), state });
        sender.send((Arc::clone(&process), child)).expect("the thread waits for its child");
        Ok((process, pipes))
    }

    fn reap(&self, mut child: Child) {
        let (pid, options) =
            (Pid::from_child(&child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        let exited = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
        let mut state = lock(&self.state);
        state.exit = Some(exited.and_then(|_| child.wait().map_err(|_| Errno::CHILD)));
        state.bell.ring();
    }

    pub fn exit(&self) -> Option<io::Result<ExitStatus>> {
        lock(&self.state).exit.map(|exit| Ok(exit?))
    }

    /// Rings once [`exit`](Self::exit) has an answer.
    pub fn listen(&self, label: Label) -> Ring {
        let mut state = lock(&self.state);
        let ring = state.bell.listen(label);
        if state.exit.is_some() {
            state.bell.ring();
        }
        ring
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        let state = lock(&self.state);
        // SAFETY: `kill` takes no pointers. rustix's would refuse the real-time signals.
        if state.exit.is_none() && unsafe { libc::kill(self.id as i32, signal.as_raw()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }
}
