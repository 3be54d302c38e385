//! A record of each turn, phase and callback: who scheduled it, how long it waited and ran.
//!
//! Turn it on with [`Builder::trace`](crate::Builder::trace), or with a variable:
//!
//! | `NODELOOP_TRACE` | Gives |
//! |---|---|
//! | `1` | an account on stderr, between the program's own lines |
//! | `run.json` | the Trace Event format, which Perfetto opens |
//! | `run.html` | one page that needs nothing else, to step through |
//!
//! ```
//! use nodeloop::trace::{Trace, note};
//!
//! let path = std::env::temp_dir().join(format!("example-{}.html", std::process::id()));
//! nodeloop::Builder::new().trace(Trace::file(&path)?).block_on(async {
//!     nodeloop::set_immediate(|| note("in the check phase"));
//! });
//! assert!(std::fs::read_to_string(&path)?.contains("in the check phase"));
//! # std::fs::remove_file(path)?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod events;
mod export;
mod file;
mod listener;
mod recorder;
mod stderr;
mod timeline;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::observe::{Moment, Site, moment};
use crate::trace_setting::{TRACE_VARIABLE, trace_setting};
use crate::{Clock, Compat};
use export::{Export, Format};
use file::{TraceFile, cannot_write};
use listener::{Fact, listen, tell};
use recorder::Recorder;
use stderr::StderrTrace;

/// Where a trace goes, for [`Builder::trace`](crate::Builder::trace).
///
/// A file is written when the loop ends, and brought up to date several times a second before that, so
/// a program that is killed leaves one too. If several loops of a process are given `run.html`, the
/// later ones write `run.2.html`, `run.3.html` and so on. If another process is writing it, such as a
/// parent with the same `NODELOOP_TRACE`, this one writes `run.pid123.html`.
#[derive(Clone, Debug)]
#[must_use = "a trace does nothing until it is given to `Builder::trace`"]
pub struct Trace {
    /// `None` for stderr.
    file: Option<(PathBuf, Format)>,
    keep: usize,
}

impl Trace {
    /// An account on stderr, written as things happen.
    pub fn stderr() -> Self {
        Trace { file: None, keep: 100_000 }
    }

    /// A page if `path` ends in `.html`, or Trace Events if it ends in `.json`.
    ///
    /// A page quotes the lines of source that it names, if their files can be read.
    ///
    /// # Errors
    /// If `path` ends in neither, or cannot be written. The message names it.
    pub fn file(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let unknown =
            || io::Error::new(io::ErrorKind::InvalidInput, "its name must end in .html or .json");
        let check = || {
            let format = Format::of(path).ok_or_else(unknown)?;
            // It is not emptied yet, because it may be the trace of an earlier loop.
            File::options().append(true).create(true).open(path)?;
            Ok(Trace { file: Some((std::path::absolute(path)?, format)), ..Trace::stderr() })
        };
        check().map_err(|error| cannot_write(path, &error))
    }

    /// The trace that `NODELOOP_TRACE` asks for; none if it is unset, empty or `0`.
    ///
    /// # Errors
    /// As [`file`](Self::file). A loop panics with the same message, so a program calls this only
    /// to report it in its own way.
    pub fn from_env() -> io::Result<Option<Self>> {
        let trace = trace_setting()
            .map(|value| if value == "1" { Ok(Trace::stderr()) } else { Trace::file(value) });
        trace.transpose().map_err(|error| {
            let cure = format!("set {TRACE_VARIABLE} to 1, or to a file that can be written");
            io::Error::new(error.kind(), format!("{error}; {cure}"))
        })
    }

    /// Sets how many of the latest events a file keeps: 100,000 by default, and at least 1. Each
    /// turn, phase, sleep, callback and note is one. The 20 slowest callbacks, and one that is still
    /// running, are kept besides.
    pub fn keep(mut self, events: usize) -> Self {
        self.keep = events.max(1);
        self
    }

    /// Makes the file, and returns what begins to trace this thread's loop.
    pub(crate) fn open(self, clock: Clock, compat: Compat) -> io::Result<Box<dyn FnOnce()>> {
        let ordinal = count_loop(self.file.as_ref().map(|(path, _)| path.clone()));
        let Some((mut path, format)) = self.file else {
            return Ok(Box::new(move || listen(StderrTrace::new(ordinal))));
        };
        if ordinal > 1 {
            path.set_extension(format!("{ordinal}.{}", format.extension()));
        }
        let file = TraceFile::claim(&path).map_err(|error| cannot_write(&path, &error))?;
        let thread = std::thread::current().name().map(String::from);
        let recorder = Recorder::start(self.keep, Export { format, clock, compat, thread }, file)?;
        Ok(Box::new(move || listen(recorder)))
    }
}

/// Counts, from 1, the loops of this process that have been traced to one place.
fn count_loop(path: Option<PathBuf>) -> u64 {
    static LOOPS: Mutex<BTreeMap<Option<PathBuf>, u64>> = Mutex::new(BTreeMap::new());
    let mut loops = LOOPS.lock().unwrap_or_else(PoisonError::into_inner);
    *loops.entry(path).and_modify(|count| *count += 1).or_insert(1)
}

/// Shows a line that the program has printed in this loop's trace file, under the callback that is
/// running. It keeps 1,000 characters and marks a cut, and does nothing if there is no such file.
///
/// ```
/// #[track_caller]
/// fn say(line: &str) {
///     println!("{line}");
///     nodeloop::trace::note(line);
/// }
/// nodeloop::block_on(async { say("ready") });
/// ```
#[track_caller]
pub fn note(line: impl Display) {
    if let Some(moment) = moment() {
        note_from(line, Some(Location::caller().into()), moment);
    }
}

/// As [`note`], for a host. It gives the line of its script that printed, and a [`moment`] of the
/// callback that the text is about: for an unhandled rejection, the one that rejected.
///
/// ```
/// use nodeloop::observe::{Site, moment};
///
/// nodeloop::block_on(async {
///     if let Some(rejected) = moment() {
///         nodeloop::immediate().await;
///         let site = Site::new("app.js", 7);
///         nodeloop::trace::note_from("Uncaught Error", Some(site), rejected);
///     }
/// });
/// ```
pub fn note_from(line: impl Display, site: Option<Site>, moment: Moment) {
    tell(Fact::Printed(site, moment), &line);
}

/// Names the program in this loop's trace file, in place of the executable. A host names its script.
///
/// ```
/// nodeloop::block_on(async { nodeloop::trace::set_program("app.js") });
/// ```
pub fn set_program(name: impl Display) {
    tell(Fact::Program, &name);
}

/// Has this loop's trace file show the token that repeats the run. An explorer's replay sets its own,
/// so this is for a host whose tokens have more in them.
///
/// ```
/// nodeloop::block_on(async { nodeloop::trace::set_token("fast-s5") });
/// ```
pub fn set_token(token: impl Display) {
    tell(Fact::Token, &token);
}

/// As [`note`], for a line that nobody has printed, and so one that stderr shows too.
pub(crate) fn logged(line: &str) {
    tell(Fact::Logged, &line);
}
