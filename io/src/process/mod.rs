//! Child processes: Node's `child_process`, under `std::process`'s names.
//!
//! ```
//! use nodeloop::process::Command;
//!
//! let output = nodeloop::block_on(Command::new("echo").arg("hello").output())?;
//! assert_eq!(output.stdout, b"hello\n");
//! # std::io::Result::Ok(())
//! ```
//!
//! One child's pipe, or a [`File`](crate::fs::File), can be another's stream. The bytes then do not pass
//! through this process.
//!
//! ```
//! use nodeloop::process::{Command, Stdio};
//!
//! // echo hello | tr a-z A-Z
//! let output = nodeloop::block_on(async {
//!     let echo = Command::new("echo").arg("hello").stdout(Stdio::piped()).spawn()?;
//!     let output = Command::new("tr").args(["a-z", "A-Z"]).stdin(echo.stdout.unwrap()).output();
//!     output.await
//! })?;
//! assert_eq!(output.stdout, b"HELLO\n");
//! # std::io::Result::Ok(())
//! ```
//!
//! As in std, a [`Command`] keeps its copy of such a stream until it is dropped. Drop it before waiting:
//! until then a child that reads the pipe sees no end, and one that writes to it no broken pipe.

mod child;
mod pipe;
mod running;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::ffi::OsStr;
use std::io;
use std::panic::Location;
use std::path::Path;
pub use std::process::{ExitStatus, Output, Stdio};

use futures::FutureExt;
use futures::future::FusedFuture;
use nodeloop_executor::next_tick;

pub use child::Child;
pub use pipe::{ChildStderr, ChildStdin, ChildStdout};

use crate::op::{Eager, Label};
use child::{OUTPUT, Started};

/// Describes a program to run, as `std::process::Command` does. No shell reads the arguments.
///
/// ```
/// use nodeloop::process::Command;
///
/// nodeloop::block_on(async {
///     let mut command = Command::new("sh");
///     command.args(["-c", "echo $GREETING from $PWD"]).env("GREETING", "hello").current_dir("/");
///     assert_eq!(command.output().await?.stdout, b"hello from /\n");
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[doc(alias = "child_process")]
#[derive(Debug)]
pub struct Command {
    command: std::process::Command,
    /// Which of stdin, stdout and stderr the user has set.
    chosen: [bool; 3],
    kill_on_drop: bool,
    /// The process group to put the child in. 0 is a new one.
    group: Option<i32>,
}

impl Command {
    /// Runs `program` with no arguments, in this process's environment and directory.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Command {
            command: std::process::Command::new(program),
            chosen: [false; 3],
            kill_on_drop: false,
            group: None,
        }
    }

    /// Adds an argument.
    pub fn arg(&mut self, arg: impl AsRef<OsStr>) -> &mut Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(&mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.command.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(&mut self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(key, value)])
    }

    /// Sets environment variables.
    pub fn envs<K: AsRef<OsStr>, V: AsRef<OsStr>>(
        &mut self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> &mut Self {
        self.command.envs(variables);
        self
    }

    /// Leaves an environment variable out.
    pub fn env_remove(&mut self, key: impl AsRef<OsStr>) -> &mut Self {
        self.command.env_remove(key);
        self
    }

    /// Leaves out every environment variable so far.
    pub fn env_clear(&mut self) -> &mut Self {
        self.command.env_clear();
        self
    }

    /// Sets the working directory.
    #[doc(alias = "cwd")]
    pub fn current_dir(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.command.current_dir(directory);
        self
    }

    /// Sets the child's standard input.
    pub fn stdin(&mut self, stdio: impl Into<Stdio>) -> &mut Self {
        self.choose(0, stdio.into())
    }

    /// Sets the child's standard output.
    pub fn stdout(&mut self, stdio: impl Into<Stdio>) -> &mut Self {
        self.choose(1, stdio.into())
    }

    /// Sets the child's standard error.
    pub fn stderr(&mut self, stdio: impl Into<Stdio>) -> &mut Self {
        self.choose(2, stdio.into())
    }

    /// Sets whether the program is killed when its [`Child`], or the future of [`status`](Self::status)
    /// or [`output`](Self::output), is dropped. With `timeout`, that is Node's `timeout` option.
    ///
    /// ```
    /// use nodeloop::{process::Command, timeout};
    /// use std::time::Duration;
    ///
    /// nodeloop::block_on(async {
    ///     let slow = Command::new("sleep").arg("600").kill_on_drop(true).status();
    ///     assert!(timeout(Duration::from_millis(10), slow).await.is_err()); // and `sleep` is killed
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    pub fn kill_on_drop(&mut self, on: bool) -> &mut Self {
        self.kill_on_drop = on;
        self
    }

    /// Puts the child in a process group: with 0 in a new one, which it leads, and otherwise in that of
    /// this id. What it starts stays in the group, unless that leaves.
    ///
    /// A leader can be [killed with its group](Child::kill_group), and [`kill_on_drop`](Self::kill_on_drop)
    /// then does that. Another group than the terminal's does not get its Ctrl-C, and cannot read from it.
    ///
    /// On Windows only 0 works. The child joins its group just after it starts, so a process that it starts
    /// in that instant is left out.
    #[doc(alias = "detached", alias = "setpgid")]
    pub fn process_group(&mut self, id: i32) -> &mut Self {
        self.group = Some(id);
        self
    }

    /// For the options of std's `CommandExt`. Set the three streams and the process
    /// group here instead.
    pub fn as_std_mut(&mut self) -> &mut std::process::Command {
        &mut self.command
    }

    /// Starts the program now: `child_process.spawn`. Streams that were not set are inherited.
    ///
    /// # Errors
    /// If the program cannot be started, or the process is out of descriptors.
    ///
    /// # Panics
    /// If a stream is piped, on a thread with no loop.
    #[track_caller]
    pub fn spawn(&mut self) -> io::Result<Child> {
        Child::new(self.start([Stdio::inherit; 3])?, Location::caller())
    }

    /// Starts the program now, as [`spawn`](Self::spawn) does, and [waits](Child::wait) for it. If it
    /// cannot be started, the future fails in a tick, where Node emits `error`.
    ///
    /// ```
    /// use nodeloop::process::Command;
    ///
    /// let status = nodeloop::block_on(Command::new("sh").args(["-c", "exit 3"]).status())?;
    /// assert_eq!(status.code(), Some(3));
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn status(&mut self) -> impl FusedFuture<Output = io::Result<ExitStatus>> + use<> {
        let (started, site) = (in_a_tick(self.start([Stdio::inherit; 3])), Location::caller());
        let wait = async move {
            let mut child = Child::new(started.await?, site)?;
            child.wait_at(site).await
        };
        wait.fuse()
    }

    /// Starts the program now, and [collects](Child::wait_with_output) what it prints:
    /// `child_process.execFile`. Unless they were set, its input is empty and its outputs are piped.
    /// If it cannot be started, the future fails in a tick.
    ///
    /// ```
    /// use nodeloop::process::Command;
    ///
    /// nodeloop::block_on(async {
    ///     let output = Command::new("sh").args(["-c", "echo out; echo err >&2"]).output().await?;
    ///     assert!(output.status.success());
    ///     assert_eq!([output.stdout, output.stderr], [b"out\n", b"err\n"]);
    ///     std::io::Result::Ok(())
    /// })?;
    /// # std::io::Result::Ok(())
    /// ```
    #[doc(alias = "execFile")]
    #[track_caller]
    pub fn output(&mut self) -> impl FusedFuture<Output = io::Result<Output>> + use<> {
        let started = in_a_tick(self.start([Stdio::null, Stdio::piped, Stdio::piped]));
        let label = Label::here(&OUTPUT);
        Eager::start(
            label,
            async move { Child::new(started.await?, label.1)?.output_at(label).await },
        )
    }

    fn choose(&mut self, stream: usize, stdio: Stdio) -> &mut Self {
        self.chosen[stream] = true;
        self.set(stream, stdio);
        self
    }

    fn set(&mut self, stream: usize, stdio: Stdio) {
        use std::process::Command as Std;
        [Std::stdin::<Stdio>, Std::stdout, Std::stderr][stream](&mut self.command, stdio);
    }

    #[track_caller]
    fn start(&mut self, defaults: [fn() -> Stdio; 3]) -> io::Result<Started> {
        crate::chance::meet_outside("child process");
        for (stream, default) in defaults.into_iter().enumerate() {
            if !self.chosen[stream] {
                self.set(stream, default());
            }
        }
        system::spawn(&mut self.command, self.group)
            .and_then(|child| Started::new(child, self.group == Some(0), self.kill_on_drop))
            .map_err(|error| {
                // The system refuses a process with `EAGAIN`, but waiting for an event would not help.
                let kind = Some(error.kind()).filter(|kind| *kind != io::ErrorKind::WouldBlock);
                let message = format!("cannot start {:?}: {error}", self.command.get_program());
                io::Error::new(kind.unwrap_or(io::ErrorKind::Other), message)
            })
    }
}

/// Gives a started child at once, and an error in a tick that is queued now.
#[track_caller]
fn in_a_tick(started: io::Result<Started>) -> impl Future<Output = io::Result<Started>> {
    let tick = if started.is_err() { Some(next_tick()) } else { None };
    async move {
        futures::future::OptionFuture::from(tick).await;
        started
    }
}
