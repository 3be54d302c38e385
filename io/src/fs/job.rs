//! Starting a job of `fs`. From here it goes to `journal.rs`, to its `lane.rs`, and to the pool.

use nodeloop_executor::source::{Completer, Completion, LoopId};

use super::access::Access;
use super::effects::Effects;
use super::journal;
use crate::chance;
use crate::op::Label;
use crate::pool::{self, Blocking};

/// Runs `f` on the pool, after the jobs that `access` says it needs.
pub fn start<T, F>(label: Label, access: Access, f: F) -> Blocking<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    start_in_steps(label, access, f, |_| false)
}

/// As [`start`]. `is_cut_short` tells from a result that the first of several steps has failed.
pub fn start_in_steps<T, F>(
    Label(kind, site): Label,
    access: Access,
    f: F,
    is_cut_short: fn(&T) -> bool,
) -> Blocking<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    Blocking::new(move || {
        if LoopId::current().is_none() {
            access.lane.inspect(|lane| lane.run_through(u64::MAX));
            drop(f());
            return None;
        }
        Some(Completion::start(kind, site, access.steps, move |completer: Completer<T>| {
            if let Some(lane) = &access.lane {
                completer.set_sequence(lane.number());
            }
            let (number, job) = (completer.job_number(), pool::job(f, completer, is_cut_short));
            match chance::luck().zip(number) {
                Some((luck, number)) => {
                    Effects::submit(&*luck, Label(kind, site), number, access, job)
                }
                None => journal::submit(access, job),
            }
        }))
    })
}
