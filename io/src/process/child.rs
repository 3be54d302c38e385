//! A running child: Node's `ChildProcess`.

use std::future::poll_fn;
use std::io;
use std::panic::Location;
use std::process::{ExitStatus, Output};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{FusedFuture, try_join3};
use nodeloop_executor::observe::attribute;
use nodeloop_executor::source::Kind;

use super::pipe::{ChildStderr, ChildStdin, ChildStdout};
use super::running::Process;
use super::system::{Owned, Reader, Writer};
use crate::op::{Caller, Eager, Label, wait_kind};
use crate::reactor::IoWait;
use crate::signal::Signal;
use crate::stream::closing;
use crate::stream::to_end::UNLIMITED;
use crate::sys::Direction;

static WAIT: Kind = wait_kind("Child::wait");
pub(super) static OUTPUT: Kind = wait_kind("Child::output");

/// A program that was started: Node's `ChildProcess`.
///
/// It holds the loop only while somebody waits for it. Dropping it closes its pipes and leaves the
/// program running, unless [`kill_on_drop`](super::Command::kill_on_drop) was set. It is reaped all
/// the same.
///
/// ```
/// use futures::AsyncWriteExt;
/// use nodeloop::process::{Command, Stdio};
///
/// nodeloop::block_on(async {
///     let mut sort = Command::new("sort").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
///     // Dropping the pipe ends the child's input.
///     sort.stdin.take().unwrap().write_all(b"b\na\n").await?;
///
///     let mut sorted = String::new();
///     sort.stdout.take().unwrap().read_to_string(&mut sorted).await?;
///     assert_eq!(sorted, "a\nb\n");
///     assert!(sort.wait().await?.success());
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "ChildProcess")]
#[derive(Debug)]
pub struct Child {
    /// The child's standard input, if it was piped.
    pub stdin: Option<ChildStdin>,
    /// The child's standard output, if it was piped.
    pub stdout: Option<ChildStdout>,
    /// The child's standard error, if it was piped.
    pub stderr: Option<ChildStderr>,
    owner: Owner,
}

/// The part of a `Child` that has a destructor, so that its pipes can be moved out.
#[derive(Debug)]
struct Owner {
    process: Arc<Process>,
    kill_on_drop: bool,
}

impl Drop for Owner {
    fn drop(&mut self) {
        if self.kill_on_drop {
            // It fails only for a child that has become another user's.
            let mut handle = self.process.handle();
            if !matches!(handle.signal_group(Signal::KILL), Some(Ok(()))) {
                let _ = handle.signal(Signal::KILL);
            }
        }
    }
}

/// A child whose pipes are not on a loop yet.
pub(super) struct Started {
    owner: Owner,
    pipes: [Option<Owned>; 3],
}

impl Started {
    pub fn new(
        mut child: std::process::Child,
        leads_group: bool,
        kill_on_drop: bool,
    ) -> io::Result<Self> {
        let pipes = [
            child.stdin.take().map(Owned::from),
            child.stdout.take().map(Owned::from),
            child.stderr.take().map(Owned::from),
        ];
        let process = Arc::new(Process::new(child, leads_group)?);
        Ok(Started { owner: Owner { process, kill_on_drop }, pipes })
    }
}

impl Child {
    #[track_caller]
    pub(super) fn new(Started { owner, pipes }: Started, site: Caller) -> io::Result<Self> {
        let [stdin, stdout, stderr] = pipes;
        let stdin = stdin.map(|pipe| Writer::new(pipe, site)).transpose();
        let [stdout, stderr] =
            [stdout, stderr].map(|pipe| pipe.map(|pipe| Reader::new(pipe, site)).transpose());
        if stdin.is_err() || stdout.is_err() || stderr.is_err() {
            // The caller gets no handle, so nobody else could end the child.
            let _ = owner.process.handle().signal(Signal::KILL);
        }
        Ok(Child {
            stdin: stdin?.map(|pipe| ChildStdin { pipe: Some(pipe), site }),
            stdout: stdout?.map(|pipe| ChildStdout { pipe, site }),
            stderr: stderr?.map(|pipe| ChildStderr { pipe, site }),
            owner,
        })
    }

    /// The process id.
    #[doc(alias = "pid")]
    pub fn id(&self) -> u32 {
        self.owner.process.id
    }

    /// Sends `SIGKILL`, as `std` does. Node's `kill()` is `signal(Signal::TERMINATE)`.
    pub fn kill(&self) -> io::Result<()> {
        self.signal(Signal::KILL)
    }

    /// Sends `signal`, unless the child has exited: `subprocess.kill(signal)`.
    ///
    /// Windows has no signals. There, as in Node, any of them ends the child at once, with code 1.
    ///
    /// ```
    /// use nodeloop::{process::Command, signal::Signal};
    ///
    /// nodeloop::block_on(async {
    ///     let mut child = Command::new("sleep").arg("600").spawn()?;
    ///     child.signal(Signal::TERMINATE)?;
    ///     assert_eq!(child.wait().await?.code(), None);
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        self.owner.process.handle().signal(signal)
    }

    /// Sends `SIGKILL` to the child and to all that it has started: see [`signal_group`](Self::signal_group).
    pub fn kill_group(&self) -> io::Result<()> {
        self.signal_group(Signal::KILL)
    }

    /// Sends `signal` to the child's process group, even if the child itself has exited:
    /// `process.kill(-pid, signal)`.
    ///
    /// So that the group's id cannot pass to a stranger, a leader is reaped only when this handle is dropped.
    ///
    /// ```
    /// use nodeloop::process::{Command, Stdio};
    ///
    /// nodeloop::block_on(async {
    ///     let mut shell = Command::new("sh");
    ///     shell.args(["-c", "sleep 600 &"]).stdout(Stdio::piped()).process_group(0);
    ///     let mut child = shell.spawn()?;
    ///     child.wait().await?;
    ///     child.kill_group()?;
    ///     child.wait_with_output().await // `sleep` had the pipe open.
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// `InvalidInput` if it was not started with [`process_group(0)`](super::Command::process_group).
    #[doc(alias = "killpg")]
    pub fn signal_group(&self, signal: Signal) -> io::Result<()> {
        self.owner.process.handle().signal_group(signal).unwrap_or_else(|| {
            let cure = "the child leads no process group: start it with `process_group(0)`";
            Err(io::Error::new(io::ErrorKind::InvalidInput, cure))
        })
    }

    /// The exit status, if the child has exited.
    #[doc(alias = "exitCode")]
    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.owner.process.try_wait()
    }

    /// Finishes once the child has exited, and leaves `stdin` open: the `exit` event. A wait resumes in
    /// the poll phase. Children that are found to have exited together report in the order of their start.
    ///
    /// It holds the loop while it waits, and dropping it does nothing to the child. It does not
    /// borrow the child, which can be written to or killed meanwhile.
    ///
    /// ```
    /// use futures::AsyncWriteExt;
    /// use nodeloop::process::{Command, Stdio};
    ///
    /// nodeloop::block_on(async {
    ///     let mut shell = Command::new("sh").stdin(Stdio::piped()).spawn()?;
    ///     let exit = nodeloop::spawn(shell.exited());
    ///     shell.stdin.as_mut().unwrap().write_all(b"exit 3\n").await?;
    ///     assert_eq!(exit.await?.code(), Some(3));
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    ///
    /// # Errors
    /// If something else has reaped the child.
    ///
    /// # Panics
    /// The future panics on a thread with no loop, or if it moves to another while it waits.
    #[doc(alias = "exit")]
    #[track_caller]
    pub fn exited(&self) -> impl FusedFuture<Output = io::Result<ExitStatus>> + use<> {
        exit_of(Arc::clone(&self.owner.process), Location::caller()).fuse()
    }

    /// As [`exited`](Self::exited), but it first closes `stdin`, as std's does, so that a child which
    /// reads to the end can finish.
    #[track_caller]
    pub fn wait(&mut self) -> impl FusedFuture<Output = io::Result<ExitStatus>> + use<> {
        self.wait_at(Location::caller()).fuse()
    }

    /// As [`wait`](Self::wait), but it also reads `stdout` and `stderr` to their ends, both at once.
    /// It reads from now on, whether or not its future is polled. Dropping that drops the child.
    ///
    /// It resumes where Node emits `close`: in the close phase after the last pipe's end, or in the
    /// poll phase if the exit comes later than that.
    #[doc(alias = "close")]
    #[track_caller]
    pub fn wait_with_output(self) -> impl FusedFuture<Output = io::Result<Output>> {
        let label = Label::here(&OUTPUT);
        Eager::start(label, self.output_at(label))
    }

    pub(super) fn wait_at(
        &mut self,
        site: Caller,
    ) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        self.stdin = None;
        exit_of(Arc::clone(&self.owner.process), site)
    }

    pub(super) async fn output_at(mut self, label: Label) -> io::Result<Output> {
        let stdout = read_all(self.stdout.take().map(|it| it.pipe), label);
        let stderr = read_all(self.stderr.take().map(|it| it.pipe), label);
        let (status, stdout, stderr) = try_join3(self.wait_at(label.1), stdout, stderr).await?;
        Ok(Output { status, stdout, stderr })
    }
}

async fn exit_of(process: Arc<Process>, site: Caller) -> io::Result<ExitStatus> {
    let mut wait = IoWait::new(process.exit()?, Direction::Read, Label(&WAIT, site));
    let status = || process.try_wait()?.ok_or(io::ErrorKind::WouldBlock.into());
    poll_fn(|cx| wait.poll(cx, status)).await
}

/// Reads a pipe to its end, and finishes in the close phase after that.
async fn read_all(pipe: Option<Reader>, label: Label) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let Some(pipe) = pipe else { return Ok(bytes) };
    let mut wait = IoWait::new(pipe.registration(), Direction::Read, label);
    while poll_fn(|cx| pipe.poll_append(&mut wait, cx, &mut bytes, UNLIMITED, true)).await? > 0 {}
    let mut closed = attribute(label.0.name(), || label.1.into(), closing::close_event);
    poll_fn(|cx| closed.poll(cx)).await;
    Ok(bytes)
}
