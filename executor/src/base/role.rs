//! Who runs a loop, which decides how its ending reaches the world.

use std::thread;

use crate::base::platform::IN_BROWSER;

/// Who runs the loop.
///
/// | Role | A stuck main | `exit` | `set_exit_code` |
/// |---|---|---|---|
/// | `Library` | Ends the process on its main thread, and panics on any other | Ends the process | Only the hooks hear it |
/// | `Program` | Ends the process | Ends the process | Ends the process |
/// | `Test` | Panics | Ends the loop | Panics |
/// | `Recorded`, `Explored` | Panics | Ends the loop | Only the hooks hear it |
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// `block_on`, or a host.
    #[default]
    Library,
    /// `#[nodeloop::main]`.
    Program,
    /// `#[nodeloop::test]`.
    Test,
    /// `Log::record`.
    Recorded,
    /// The explorer.
    Explored,
}

impl Role {
    /// Whether the process has other tests to run, and so must outlive this loop.
    pub(crate) fn is_test(self) -> bool {
        matches!(self, Role::Test | Role::Recorded | Role::Explored)
    }

    /// Whether a stuck main on the calling thread ends the process.
    pub(crate) fn owns_the_process(self) -> bool {
        let on_main_thread = || thread::current().name() == Some("main");
        !IN_BROWSER && (self == Role::Program || (self == Role::Library && on_main_thread()))
    }
}
