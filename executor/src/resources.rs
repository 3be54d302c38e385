//! Listing what holds the loop.

use std::fmt;

use crate::observe::Site;
use crate::state::{Core, loop_for};

/// Something that lives on the loop.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// What it is, such as `sleep`, `fs::read` or `task`.
    pub kind: &'static str,
    /// The line that made it.
    pub site: Site,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.kind, self.site)
    }
}

/// The answer of [`active_resources`]. Its `Display` is one line for each item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ActiveResources {
    /// What holds the loop.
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
/// # Panics
/// On a thread with no loop.
#[doc(alias = "getActiveResourcesInfo")]
#[track_caller]
pub fn active_resources() -> ActiveResources {
    let core = loop_for("active_resources");
    let (mut holding, tasks) = (core.list_tasks(true), core.list_tasks(false));
    let ops = core.ops.borrow();
    let held = ops.records.iter().filter(|record| record.holds_loop());
    holding.extend(held.map(|op| Resource { kind: op.kind.name, site: op.site.into() }));
    ActiveResources { holding, tasks }
}

impl Core {
    pub fn list_tasks(&self, referenced: bool) -> Vec<Resource> {
        let slots = self.tasks.slots.borrow();
        let tasks = slots.iter().filter(|slot| slot.is_live() && slot.referenced == referenced);
        let kind = |is_main| if is_main { "main" } else { "task" };
        tasks.map(|slot| Resource { kind: kind(slot.is_main), site: slot.site.into() }).collect()
    }
}
