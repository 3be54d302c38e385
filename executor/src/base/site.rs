//! Where in a program something was made.

use std::borrow::Cow;
use std::fmt;

/// A line of Rust, as `#[track_caller]` gives it.
pub(crate) type Caller = &'static std::panic::Location<'static>;

/// A line of Rust, or of a hosted script.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Site {
    /// The file's path.
    pub file: Cow<'static, str>,
    /// The line, counted from 1.
    pub line: u32,
}

impl Site {
    /// The line `line` of `file`.
    ///
    /// ```
    /// assert_eq!(nodeloop::observe::Site::new("app.js", 7).to_string(), "app.js:7");
    /// ```
    pub fn new(file: impl Into<Cow<'static, str>>, line: u32) -> Self {
        Site { file: file.into(), line }
    }
}

impl From<Caller> for Site {
    fn from(location: Caller) -> Self {
        Site { file: location.file().into(), line: location.line() }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Something that lives on the loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Resource {
    /// What it is, such as `sleep`, `fs::read`, `task` or `background task`.
    pub kind: &'static str,
    /// The line that made it.
    pub site: Site,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.kind, self.site)
    }
}
