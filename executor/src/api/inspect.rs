//! Asking the loop where it is, and what holds it.

use std::fmt;

use crate::base::phase::Phase;
use crate::base::site::Resource;
use crate::run::hold;
use crate::state::loop_for;

/// The phase in which the calling code runs. Node has no way to ask.
///
/// ```
/// use nodeloop::{Phase, immediate, phase};
///
/// nodeloop::block_on(async {
///     assert_eq!(phase(), Phase::Main);
///     immediate().await;
///     assert_eq!(phase(), Phase::Check);
/// });
/// ```
///
/// # Panics
/// On a thread with no loop.
#[inline]
#[track_caller]
pub fn phase() -> Phase {
    loop_for("phase").phase.get()
}

/// The answer of [`active_resources`]. Its `Display` is one line for each item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ActiveResources {
    /// What holds the loop. A task is here if it is referenced, or if something outside may wake it.
    pub holding: Vec<Resource>,
    /// The tasks that do not hold it themselves, and would be dropped unfinished if it ended now.
    pub tasks: Vec<Resource>,
}

impl fmt::Display for ActiveResources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.holding.is_empty() {
            writeln!(f, "nothing holds the loop")?;
        }
        self.holding.iter().try_for_each(|item| writeln!(f, "holds the loop: {item}"))?;
        self.tasks.iter().try_for_each(|item| writeln!(f, "unfinished: {item}"))
    }
}

/// Lists what holds the loop, and the line that made each: `process.getActiveResourcesInfo()`.
///
/// ```
/// nodeloop::block_on(async {
///     nodeloop::set_immediate(|| {});
///     let resources = nodeloop::active_resources();
///     assert!(resources.holding.iter().any(|it| it.kind == "set_immediate"));
///     println!("{resources}");
/// });
/// ```
///
/// # Panics
/// On a thread with no loop.
#[doc(alias = "getActiveResourcesInfo")]
#[must_use]
#[track_caller]
pub fn active_resources() -> ActiveResources {
    let (holding, tasks) = hold::list_resources(loop_for("active_resources"));
    ActiveResources { holding, tasks }
}
