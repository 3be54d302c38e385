//! What the journal and the explorer have to know of a job.

use std::path::PathBuf;

use nodeloop_executor::source::Steps;

use super::lane::Lane;
use crate::sys::file::FileId;

/// What a job of `fs` touches.
pub struct Access {
    /// The lane of its `File`.
    pub lane: Option<Lane>,
    /// The only file that it can see; `None` for a job that takes a path.
    pub file: Option<FileId>,
    pub effect: Effect,
    /// How many steps Node takes for it, which decides the first poll phase that it can report in.
    pub steps: Steps,
    pub course: Course,
}

pub enum Effect {
    /// It need not be finished: a read, or a write to a pipe, which could take for ever.
    None,
    /// A change, and the paths that it opens.
    Change(Vec<PathBuf>),
    /// A write whose bytes were accepted.
    Accepted,
}

/// How a job goes, which decides where the explorer can pause it or make it fail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// One step, which fails before it has any effect.
    Plain,
    /// The same, for a change that a full disk does not stop.
    NeedsNoSpace,
    /// It reports nothing of its own, and so cannot fail.
    Infallible,
    /// It writes through `disk::write_all`, and a failure may leave a part of the bytes.
    Writes,
    /// It opens a file first, and another job can come between the two steps.
    OpensAndWrites,
    /// The same, for a read.
    OpensAndReads,
}

impl Access {
    /// A job that only looks at paths.
    pub fn query() -> Self {
        Access {
            lane: None,
            file: None,
            effect: Effect::None,
            steps: Steps::One,
            course: Course::Plain,
        }
    }

    /// A change that opens no file, such as removing one.
    pub fn change() -> Self {
        Access::opening([])
    }

    /// A change that opens these paths.
    pub fn opening<const N: usize>(paths: [&PathBuf; N]) -> Self {
        Access { effect: Effect::Change(paths.into_iter().cloned().collect()), ..Access::query() }
    }

    pub fn going(self, course: Course) -> Self {
        Access { course, ..self }
    }

    pub fn in_steps(self, steps: Steps) -> Self {
        Access { steps, ..self }
    }
}
