//! A running child: Node's `ChildProcess`.

use std::fs::File;
use std::io;
use std::panic::Location;
use std::process::{ExitStatus, Output};
use std::sync::Arc;

use futures::future::try_join3;
use futures::{AsyncRead, AsyncReadExt};
use nodeloop_executor::source::Kind;

use super::reaper::{Process, Started};
use super::{ChildStderr, ChildStdin, ChildStdout};
use crate::io::Async;
use crate::reactor::{Label, Site, kind};
use crate::signal::Signal;

static WAIT: Kind = kind("Child::wait");

/// A program that was started: Node's `ChildProcess`.
///
/// It holds the loop only while somebody waits for it. Dropping it closes its pipes and leaves the
/// program running; it is reaped all the same, by a small thread that each child has.
#[doc(alias = "ChildProcess")]
#[derive(Debug)]
pub struct Child {
    /// The child's standard input, if it was piped.
    pub stdin: Option<ChildStdin>,
    /// The child's standard output, if it was piped.
    pub stdout: Option<ChildStdout>,
    /// The child's standard error, if it was piped.
    pub stderr: Option<ChildStderr>,
    process: Arc<Process>,
}

impl Child {
    #[track_caller]
    pub(super) fn new((process, pipes): Started, site: Site) -> io::Result<Self> {
        let [stdin, stdout, stderr] = pipes.map(|pipe| {
            let pipe = pipe.map(|pipe| Async::new_at(File::from(pipe), site)).transpose();
            // The caller gets no handle, so nobody else could end the child.
            pipe.inspect_err(|_| _ = process.signal(Signal::KILL))
        });
        Ok(Child {
            stdin: stdin?.map(|pipe| ChildStdin(Some(pipe))),
            stdout: stdout?.map(ChildStdout),
            stderr: stderr?.map(ChildStderr),
            process,
        })
    }

    /// The process id.
    #[doc(alias = "pid")]
    pub fn id(&self) -> u32 {
        self.process.id
    }

    /// Sends `SIGKILL`, as `std` does. Node's `kill()` is `signal(Signal::TERMINATE)`.
    pub fn kill(&self) -> io::Result<()> {
        self.signal(Signal::KILL)
    }

    /// Sends `signal`, unless the child has exited: `subprocess.kill(signal)`.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.process.signal(signal)
    }

    /// The exit status, if the child has exited.
    #[doc(alias = "exitCode")]
    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.process.exit().transpose()
    }

    /// Closes `stdin`, and resumes in the poll phase once the child has exited: the `exit` event.
    ///
    /// It holds the loop while it waits, and dropping it does nothing to the child. It does not
    /// borrow the child, which can be killed meanwhile.
    ///
    /// # Errors
    /// If something else has reaped the child, as happens when `SIGCHLD` is ignored.
    ///
    /// # Panics
    /// The future panics on a thread with no loop, or if it moves to another while it waits.
    #[doc(alias = "exit")]
    #[track_caller]
    pub fn wait(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        self.wait_at(Location::caller())
    }

    /// As [`wait`](Self::wait), but it also reads `stdout` and `stderr` to their ends, both at once.
    #[track_caller]
    pub fn wait_with_output(self) -> impl Future<Output = io::Result<Output>> {
        self.output_at(Location::caller())
    }

    pub(super) fn wait_at(
        &mut self,
        site: Site,
    ) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        self.stdin = None;
        let process = Arc::clone(&self.process);
        async move {
            process.listen(Label(&WAIT, site)).await;
            process.exit().expect("the bell rings after the exit")
        }
    }

    pub(super) async fn output_at(mut self, site: Site) -> io::Result<Output> {
        let (status, stdout, stderr) =
            try_join3(self.wait_at(site), read_all(self.stdout), read_all(self.stderr)).await?;
        Ok(Output { status, stdout, stderr })
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
