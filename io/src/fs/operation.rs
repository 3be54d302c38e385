//! The future of a file operation, which lets no failed change pass in silence.

use std::fs::Metadata;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures::future::{Either, FusedFuture, Ready, ready};

use super::access::Access;
use super::job;
use crate::chance::disk;
use crate::op::{Blame, Failure, Label, Polled};
use crate::pool::Blocking;
use crate::sys::file::FileId;

/// Why a job has no value.
pub struct Fault {
    cause: Cause,
    /// Node finds it in the first of several steps, and so reports it in the first poll phase.
    is_at_open: bool,
}

enum Cause {
    /// The job's own call has failed, and perhaps left a file incomplete.
    Error(io::Error, Option<FileId>),
    /// An error that somebody has to hear of.
    Failure(Failure),
}

impl Fault {
    /// The error of opening a file that was to be read or written whole.
    pub fn at_open(error: io::Error) -> Self {
        Fault { is_at_open: true, ..error.into() }
    }

    /// The error of writing to the file that `target` describes.
    pub fn in_write(error: io::Error, target: io::Result<Metadata>) -> Self {
        let damaged = match target {
            Ok(target) => Some(FileId::of(&target)),
            Err(error) => (error.kind() != io::ErrorKind::NotFound).then_some(FileId::UNKNOWN),
        };
        Fault { cause: Cause::Error(error, damaged), is_at_open: false }
    }

    /// Makes it an error that somebody has to hear of.
    fn blame(self, blame: Blame) -> Self {
        let Cause::Error(error, damaged) = self.cause else { return self };
        Fault { cause: Cause::Failure(blame.fail(error, damaged)), ..self }
    }

    fn into_error(self) -> io::Error {
        match self.cause {
            Cause::Error(error, _) => error,
            Cause::Failure(failure) => failure.into_error(),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Fault { cause: Cause::Error(error, None), is_at_open: false }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Fault { cause: Cause::Failure(failure), is_at_open: false }
    }
}

/// A pool job, or its result if that is known already.
type Job<T> = Either<Blocking<T>, Ready<T>>;

/// The future of a file operation. Dropping it cancels nothing: see [the module](crate::fs).
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("notes.txt");
/// use nodeloop::fs;
///
/// nodeloop::block_on(async {
///     let saving = fs::write(&path, "state"); // It has begun.
///     nodeloop::immediate().await;
///     saving.await?;
///     std::io::Result::Ok(())
/// })?;
/// # std::io::Result::Ok(())
/// ```
#[must_use = "await it to get its result; to let it run unwatched, `drop` it"]
pub struct Operation<T> {
    job: Job<Result<T, Fault>>,
    /// For a change, until the first poll.
    polled: Option<Polled>,
}

impl<T: Send + 'static> Operation<T> {
    /// An operation that changes nothing, so that its failure matters only to whoever waits.
    pub(super) fn query<E: Into<Fault>>(
        label: Label,
        access: Access,
        f: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Self {
        Operation::start(label, access, || attempt(f))
    }

    fn start(
        label: Label,
        access: Access,
        f: impl FnOnce() -> Result<T, Fault> + Send + 'static,
    ) -> Self {
        let is_cut_short =
            |result: &Result<T, Fault>| result.as_ref().is_err_and(|it| it.is_at_open);
        let job = job::start_in_steps(label, access, f, is_cut_short);
        Operation { job: Either::Left(job), polled: None }
    }

    /// An operation whose result an earlier job has brought.
    pub(super) fn done(value: T) -> Self {
        Operation { job: Either::Right(ready(Ok(value))), polled: None }
    }

    /// An operation whose failure has to be heard, unless its future is polled and then given up.
    pub(super) fn change<E: Into<Fault>>(
        label: Label,
        access: Access,
        f: impl FnOnce() -> Result<T, E> + Send + 'static,
    ) -> Self {
        let polled = Polled::default();
        let blame = Blame::new(label, Some(polled.clone()));
        let f = || attempt(f).map_err(|fault| fault.blame(blame));
        Operation { polled: Some(polled), ..Operation::start(label, access, f) }
    }
}

/// Calls `f`, unless the explorer has made this job fail.
fn attempt<T, E: Into<Fault>>(f: impl FnOnce() -> Result<T, E>) -> Result<T, Fault> {
    disk::check()?;
    f().map_err(E::into)
}

impl<T> Future for Operation<T> {
    type Output = io::Result<T>;

    #[track_caller]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        if let Some(polled) = self.polled.take() {
            polled.set();
        }
        // `Either`'s own `poll` would hide the caller's line.
        let result = match &mut self.job {
            Either::Left(job) => Pin::new(job).poll(cx),
            Either::Right(known) => Pin::new(known).poll(cx),
        };
        result.map_err(Fault::into_error)
    }
}

impl<T> fmt::Debug for Operation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation").finish_non_exhaustive()
    }
}

impl<T> FusedFuture for Operation<T> {
    fn is_terminated(&self) -> bool {
        self.job.is_terminated()
    }
}
